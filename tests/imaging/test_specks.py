from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label, regionprops

from benchmarks.speed import plain
from mammospark.imaging.specks import clusters, find_specks, line_top_hat, pixel_features


def test_the_four_maps_are_scipys():
    pixels = np.random.default_rng(0).random((40, 50), np.float32)
    np.testing.assert_allclose(pixel_features(pixels, 9, 5), plain.pixel_features(pixels, 9, 5), atol=1e-5)
    np.testing.assert_array_equal(line_top_hat(pixels, 9), plain.line_top_hat(pixels, 9))


@given(st.integers(0, 1000), st.sampled_from([0, 0.1, 0.4, 1]))
def test_specks_are_scikit_images_regions(seed, cover):
    heights, chance = np.random.default_rng(seed).random((2, 12, 15), np.float32)
    specks, regions = find_specks(chance < cover, heights), regionprops(label(chance < cover), heights)
    found = np.column_stack([specks.peaks, specks.areas, specks.centres, specks.boxes]).tolist()
    expected = [
        [one.intensity_max, one.area, *one.centroid[::-1], *one.bbox[1::-1], *one.image.shape[::-1]] for one in regions
    ]
    np.testing.assert_allclose(sorted(found), sorted(expected))


def test_the_line_top_hat_keeps_a_spot_and_drops_fibres():
    spot = np.zeros((60, 60), np.float32)
    spot[40:43, 10:13] = 0.5
    fibres = np.eye(60, dtype=np.float32)
    fibres[:, 50] = fibres[5] = 1
    np.testing.assert_array_equal(line_top_hat(spot + fibres, 9), spot)


@given(st.integers(0, 1000), st.integers(0, 14))
def test_the_first_cluster_is_the_strongest_three_that_fit_one_square_centimetre(seed, count):
    random = np.random.default_rng(seed)
    centres, strengths = random.uniform(0, 35, (count, 2)), random.random(count)
    fitting = [list(three) for three in combinations(range(count), 3) if np.ptp(centres[list(three)], 0).max() <= 10]
    found = clusters(centres, strengths, most=9)
    assert [strength for _, strength in found[:1]] == sorted(strengths[three].min() for three in fitting)[-1:]
    members = [index for indices, _ in found for index in indices]
    assert len(members) == len(set(members))
    assert all(any(index in three for three in fitting) for index in members)
