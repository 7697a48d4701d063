import io
from dataclasses import replace

import numpy as np
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st

from mammospark.analysis.detectors import mass
from mammospark.imaging.phantoms import mammogram
from mammospark.records import Box, Frame, Greyscale, InputError, Mark, Spacing


def framed(phantom, bits=12):
    top = 2**bits - 1
    pixels = np.round(phantom.pixels * (top / 4095)).astype(np.uint8 if bits == 8 else np.uint16)
    return Frame(pixels, Greyscale((0, top), (0, 1)), "MG", phantom.spacing)


def case(seed, **options):
    settings = {"malignant": seed % 2 == 0, "view": ("CC", "MLO")[seed // 2 % 2], "laterality": "LR"[seed % 3 == 0]}
    phantom = mammogram(seed, **settings | options)
    return framed(phantom), [] if phantom.mask is None else [Mark(Box.around(phantom.mask))]


def overlap(one, other):
    shared = one.moved(-other.x, -other.y).clipped((other.height, other.width)).area
    return shared / (one.area + other.area - shared)


@pytest.fixture(scope="module")
def samples():
    return [mass.sample(*case(seed)) for seed in range(30)]


@pytest.fixture(scope="module")
def fitted(samples):
    return mass.fit(samples)


def test_the_mass_in_a_new_phantom_comes_first_in_a_box_that_fits_it(fitted):
    for seed in range(100, 112):
        frame, (mark,) = case(seed)
        best, *others = mass.detect(frame, fitted)
        assert best.confidence > 0.5 > max((other.confidence for other in others), default=0)
        assert overlap(best.box, mark.box) > 0.6


def test_the_best_candidate_of_a_clear_breast_is_not_taken_for_a_mass(fitted):
    for seed in range(200, 208):
        assert all(found.confidence < 0.2 for found in mass.detect(case(seed, malignant=None)[0], fitted))


def test_both_of_two_masses_are_found(fitted):
    (frame, (one,)), (clear, _) = case(101), case(101, malignant=None)
    lesion = frame.pixels.astype(int) - clear.pixels
    shift = 90 if one.box.centre[1] < 256 else -90
    pixels = (frame.pixels + np.roll(lesion * (lesion > 100), shift, axis=0)).astype(np.uint16)
    found = [each for each in mass.detect(replace(frame, pixels=pixels), fitted) if each.confidence > 0.5]
    for box in (one.box, one.box.moved(0, shift)):
        assert sum(box.contains(*each.box.centre) for each in found) == 1


@pytest.mark.parametrize("seed", [300, 303])
def test_mirroring_a_mammogram_mirrors_its_detections(fitted, seed):
    frame, _ = case(seed, shape=(509, 397), spacing_mm=Spacing(0.3, 0.27))
    found, mirrored = (mass.detect(each, fitted) for each in (frame, replace(frame, pixels=frame.pixels[:, ::-1])))
    assert found
    assert [(replace(one.box, x=397 - one.box.x - one.box.width), one.confidence) for one in found] == [
        (one.box, one.confidence) for one in mirrored
    ]


@pytest.mark.parametrize("seed", [400, 403])
def test_detections_hold_across_pixel_size_and_bit_depth(fitted, seed):
    results = []
    for pixel_mm, bits in ((0.1, 8), (0.07, 16), (0.05, 12)):
        shape = round(119 / pixel_mm), round(91 / pixel_mm)
        phantom = mammogram(seed, malignant=seed % 2 == 0, shape=shape, spacing_mm=pixel_mm)
        best, *others = mass.detect(framed(phantom, bits), fitted)
        assert all(other.confidence < 0.05 for other in others)
        results.append([*(np.array(best.box.centre) + 0.5) * pixel_mm, best.confidence])
    assert (np.ptp(results, axis=0) < [0.7, 0.7, 0.05]).all()


def test_a_stored_sample_and_model_rank_as_detect_does_whatever_the_marks(fitted):
    frame, marks = case(104)
    file = io.BytesIO()
    np.save(file, mass.sample(frame, [Mark(Box(20, 200, 60, 60)), *marks]))
    assert file.tell() < 200_000
    stored = skops.io.dumps(fitted)
    restored = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
    ranked = mass.rank(np.load(io.BytesIO(file.getvalue())), restored)
    assert [(one.box, one.confidence) for one in ranked] == [
        (one.box, one.confidence) for one in mass.detect(frame, fitted)
    ]


@pytest.mark.parametrize(
    ("kind", "label"), [(None, mass.LESION), ("distortion", mass.LESION), ("calcification", mass.NEITHER)]
)
def test_only_marks_of_soft_tissue_teach(kind, label):
    frame, (mark,) = case(105)
    labels = mass.sample(frame, [Mark(mark.box, lesion_type=kind)])["label"]
    assert label in labels
    assert (mass.LESION in labels) == (label == mass.LESION)
    assert np.mean(labels == mass.OTHER) > 0.7


def test_a_blank_frame_has_no_detections_and_does_not_disturb_training(samples, fitted):
    blank = Frame(np.zeros((300, 200), np.uint8), Greyscale((0, 255), (0, 1)), "MG", Spacing(0.3, 0.3))
    assert mass.detect(blank, fitted) == []
    assert np.array_equal(mass.fit([mass.sample(blank, []), *samples]).growth, fitted.growth)


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(st.integers(1, 160), st.integers(1, 160), st.sampled_from([0.1, 0.4, 1.5]), st.integers(0, 9))
def test_any_crop_gives_boxes_inside_it(fitted, rows, columns, pixel_mm, seed):
    frame, _ = case(seed)
    crop = replace(frame, pixels=frame.pixels[180:, 120:][:rows, :columns], spacing=Spacing(pixel_mm, pixel_mm))
    for found in mass.detect(crop, fitted):
        assert found.box.area > 0
        assert found.box.clipped(crop.shape) == found.box
        assert 0 < found.confidence <= 1


def test_the_encoder_changes_the_confidence_of_the_few_that_it_sees_and_mirrors_too(tmp_path):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("torch").manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=3, num_attention_heads=2, patch_size=14)
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    options = {"rerank": 3, "weights": tmp_path}
    fitted = mass.fit([mass.sample(*case(seed), **options) for seed in range(10)])

    frame, (mark,) = case(106)
    taken = mass.sample(frame, [mark], **options)
    assert taken["encoded"].sum() == 3
    assert mass.LESION in taken["label"][taken["encoded"]]
    assert np.array_equal(taken["embedding"].any(axis=1), taken["encoded"])
    best = mass.detect(frame, fitted, **options)[0]
    assert mark.box.contains(*best.box.centre)
    assert best.confidence == mass.rank(taken, fitted)[0].confidence != mass.detect(frame, fitted)[0].confidence
    mirrored = mass.detect(replace(frame, pixels=frame.pixels[:, ::-1]), fitted, **options)[0]
    assert mirrored.confidence == best.confidence


def test_what_is_missing_is_named(samples, fitted):
    frame, _ = case(1)
    with pytest.raises(InputError, match="has not been trained"):
        mass.detect(frame, None)
    with pytest.raises(InputError, match="spacing"):
        mass.detect(replace(frame, spacing=None), fitted)
    with pytest.raises(InputError, match="needs the encoder"):
        mass.detect(frame, fitted, rerank=6)
    for few in ([], samples[:1]):
        with pytest.raises(InputError, match="train on more"):
            mass.fit(few)
