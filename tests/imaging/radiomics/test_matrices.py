"""Each matrix against scikit-image or a slow count."""

from collections import Counter
from itertools import groupby, product

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.feature import graycomatrix
from skimage.measure import label, regionprops

from mammospark.imaging.radiomics import matrices
from mammospark.imaging.radiomics.regions import Discretised

LEVELS = 3
distances = st.integers(1, 3)
level_maps = arrays(
    np.int32, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, LEVELS), fill=st.nothing()
)


def entries(matrix, first_column):
    return {(i + 1, j + first_column): matrix[i, j] for i, j in zip(*np.nonzero(matrix), strict=True)}


def neighbourhoods(grey, distance):
    for y, x in zip(*np.nonzero(grey), strict=True):
        near = product(range(y - distance, y + distance + 1), range(x - distance, x + distance + 1))
        others = [grey[p] for p in near if p != (y, x) and 0 <= p[0] < grey.shape[0] and 0 <= p[1] < grey.shape[1]]
        yield grey[y, x], [other for other in others if other]


@given(level_maps, distances)
def test_cooccurrence_is_scikit_images_without_the_background(grey, distance):
    for direction, counts in enumerate(matrices.cooccurrence(grey, LEVELS, distance)):
        length = distance * np.hypot(*matrices.DIRECTIONS[direction])
        expected = graycomatrix(grey, [length], [direction * np.pi / 4], LEVELS + 1, symmetric=True)
        np.testing.assert_array_equal(counts, expected[1:, 1:, 0, 0])


@given(level_maps)
@example(np.ones((70, 45), np.int32))
def test_runs_are_those_of_each_line(grey):
    offsets = range(-grey.shape[0], grey.shape[1])
    lines = (grey, map(grey.diagonal, offsets), grey.T, map(np.fliplr(grey).diagonal, offsets))
    for counts, direction in zip(matrices.run_lengths(grey, LEVELS), lines, strict=True):
        expected = Counter((level, len(list(run))) for line in direction for level, run in groupby(line) if level)
        assert entries(counts, 1) == expected


@given(level_maps)
@example(np.random.default_rng(0).choice(np.int32([1, 2, 3]), (80, 90), p=[0.42, 0.42, 0.16]))
@example(np.pad(np.full((3, 3), 2, np.int32), 4, constant_values=1))
def test_zones_are_connected_components_at_their_least_depth(grey):
    depth = ndimage.distance_transform_cdt(np.pad(grey > 0, 1), "taxicab")[1:-1, 1:-1]
    expected = [
        (grey[tuple(zone.coords[0])], zone.area, zone.intensity_min)
        for zone in regionprops(label(grey, connectivity=2), depth)
    ]
    zones = Discretised(grey, LEVELS, (grey > 0).sum()).zones
    assert sorted(zip(zones.level, zones.size, zones.distance, strict=True)) == sorted(expected)

    counts, sizes = matrices.zone_matrix(zones.level, zones.size, LEVELS)
    tallied = {(level, sizes[column]): count for (level, column), count in entries(counts, 0).items()}
    assert tallied == Counter((level, size) for level, size, _ in expected)


@given(level_maps, distances)
def test_tone_differences_leave_out_pixels_with_no_neighbour(grey, distance):
    counts, gaps = np.zeros(LEVELS), np.zeros(LEVELS)
    for level, others in neighbourhoods(grey, distance):
        if others:
            counts[level - 1] += 1
            gaps[level - 1] += abs(level - np.mean(others))
    np.testing.assert_allclose(matrices.tone_differences(grey, LEVELS, distance), (counts, gaps))


@given(level_maps, distances, st.integers(0, 2))
def test_dependences_count_alike_neighbours(grey, distance, coarseness):
    expected = Counter(
        (level, sum(abs(level - other) <= coarseness for other in others))
        for level, others in neighbourhoods(grey, distance)
    )
    assert entries(matrices.dependences(grey, LEVELS, distance, coarseness), 0) == expected
