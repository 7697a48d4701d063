from dataclasses import replace

import numpy as np
import pytest
import skops.io

from mammospark.analysis.detectors.top_hat import detect, fit, sample
from mammospark.records import Box, Frame, Greyscale, InputError, Mark, Spacing

GREY = Greyscale((0, 1), (0, 1))
CLUSTER = [(20, 20), (23, 21), (21, 25), (26, 24), (24, 27)]
MARK = Mark(Box(95, 95, 42, 47), lesion_type="calcification")


def mammogram(specks, seed=0, pitch=0.2, fibres=()):
    y, x = np.mgrid[0:70:pitch, 0:70:pitch]
    pixels = 0.5 + x / 1000 + np.random.default_rng(seed).normal(0, 0.001 / pitch, x.shape)
    for column, row in specks:
        pixels += 0.15 * np.exp(-((x - column) ** 2 + (y - row) ** 2) / 0.2)
    for column in fibres:
        pixels += 0.2 * np.exp(-((x - column) ** 2) / 0.2) * (abs(y - 50) < 4)
    return Frame(pixels, GREY, "MG", Spacing(pitch, pitch))


@pytest.fixture(scope="module")
def samples():
    return [sample(mammogram(CLUSTER, seed), [MARK], region=100, most_groups=5) for seed in range(2)]


@pytest.fixture(scope="module")
def network(samples):
    return fit([*samples, sample(mammogram([]), [])])


def test_a_sample_holds_five_normal_pixels_to_each_calcified_one(samples):
    rows = samples[0]
    assert rows[:, 4].mean() == pytest.approx(1 / 6)
    assert rows[rows[:, 4] == 1, 1].min() > np.quantile(rows[rows[:, 4] == 0, 1], 0.95)


@pytest.mark.parametrize("pitch", [0.2, 0.07])
def test_a_cluster_is_found_and_scattered_specks_and_pairs_are_not(network, pitch):
    specks = [(x + 25, y) for x, y in CLUSTER] + [(10, 10), (10, 50), (12, 52), (30, 60), (55, 55)]
    (found,) = detect(mammogram(specks, seed=5, pitch=pitch), network)
    assert found.lesion_type == "calcification"
    box = found.box
    assert np.multiply([box.x, box.y, box.width, box.height], pitch) == pytest.approx([44.6, 19.6, 7, 8], abs=0.7)


def test_three_fibres_are_a_cluster_only_the_papers_way(network):
    frame = mammogram([], fibres=[40, 43, 46])
    assert (len(detect(frame, network, fibres="keep")), len(detect(frame, network))) == (1, 0)


def test_the_network_is_the_same_in_any_order_of_frames_and_after_storing(samples, network):
    stored = skops.io.loads(skops.io.dumps(fit(samples[::-1])))
    np.testing.assert_array_equal(stored.predict_proba(samples[0][:, :4]), network.predict_proba(samples[0][:, :4]))


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (200, 200)])
def test_a_blank_frame_teaches_nothing_and_has_no_clusters(network, shape):
    frame = Frame(np.full(shape, 0.5), GREY, "MG", Spacing(0.2, 0.2))
    assert sample(frame, [Mark(Box(0, 0, 1, 1))]).shape == (0, 5)
    assert detect(frame, network) == []


def test_it_needs_a_marked_calcification_and_a_spacing(network):
    with pytest.raises(InputError, match="lesion_type is calcification"):
        fit([sample(mammogram(CLUSTER), [])])
    with pytest.raises(InputError, match="--spacing-mm"):
        detect(replace(mammogram(CLUSTER), spacing=None), network)
