import shutil
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from mammospark.imaging.features import encoder
from mammospark.records import Box, InputError, Patch


def lesion(seed):
    pixels = cv2.resize(np.random.default_rng(seed).uniform(0.2, 0.8, (9, 10)).astype(np.float32), (100, 90))
    return Patch(pixels, Box(35, 30, 30, 24), "US")


def table(patches, weights):
    return np.array([list(values.values()) for values in encoder.measure_batch(patches, weights)])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A DINOv2 with a few random weights, so that no test needs a network."""
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("torch").manual_seed(0)
    folder = tmp_path_factory.mktemp("source")
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, patch_size=14)
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def weights(source, tmp_path_factory):
    """Fetched from a folder that is then gone, as it is for an executor."""
    copy, folder = tmp_path_factory.mktemp("user") / "copy", tmp_path_factory.mktemp("weights")
    encoder.fetch(folder, model=str(shutil.copytree(source, copy)), layers=3)
    shutil.rmtree(copy)
    return folder


def test_a_lesions_features_do_not_depend_on_its_batch(weights):
    patches = [lesion(seed) for seed in range(encoder.BATCH + 2)]
    together = table(patches, weights)
    np.testing.assert_allclose(together[-2:], table(patches[:-3:-1], weights)[::-1], atol=1e-4)
    assert np.abs(together[0] - together[1]).max() > 0.01


def test_gain_gamma_and_mirroring_change_nothing(weights):
    patch = lesion(0)
    changed = 0.7 * patch.pixels, patch.pixels**1.4, patch.pixels[:, ::-1].copy()
    plain, *others = table([patch, *(replace(patch, pixels=pixels) for pixels in changed)], weights)
    np.testing.assert_allclose(others, [plain] * 3, atol=0.02)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_black_pixel_gives_the_dictionarys_columns(weights):
    (values,) = encoder.measure_batch([Patch(np.zeros((1, 1), np.float32), Box(0, 0, 1, 1), "MG")], weights)
    assert list(values) == [feature.name for feature in encoder.FEATURES if int(feature.name[-3:]) < 16]
    assert np.isfinite(list(values.values())).all()


def test_wrong_weights_are_named(source, tmp_path):
    with pytest.raises(InputError, match="at least 8 layers"):
        encoder.fetch(tmp_path, model=str(source))
    with pytest.raises(InputError, match="`model` option"):
        encoder.fetch(tmp_path, model=str(tmp_path))
    with pytest.raises(InputError, match="holds no encoder"):
        encoder.measure_batch([lesion(0)], tmp_path)


def test_without_torch_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\[deep\]"):
        encoder.fetch(tmp_path)
