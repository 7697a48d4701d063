import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.imaging.averaging import area_means
from mammospark.imaging.patches import resampled, resized
from mammospark.records import Box, Frame, Greyscale

SIDES = st.tuples(st.integers(1, 24), st.integers(1, 24)).map(sorted)
TABLE = np.random.default_rng(0).random(2**16, np.float32)


@given(SIDES, SIDES)
def test_each_new_pixel_is_the_mean_of_the_area_that_it_covers(down, across):
    (rows, height), (columns, width) = down, across
    stored = np.random.default_rng(down).integers(2**16, size=(height, width), dtype=np.uint16)
    common_grid = TABLE[stored].astype(float).repeat(rows, axis=0).repeat(columns, axis=1)
    means = area_means(stored, TABLE, (rows, columns))
    assert means == pytest.approx(common_grid.reshape(rows, height, columns, width).mean(axis=(1, 3)), abs=1e-6)
    assert np.array_equal(area_means(stored[:, ::-1].copy(), TABLE, (rows, columns), mirrored=True), means)


def test_a_large_frame_of_signed_values_is_displayed_and_turned_as_a_small_one():
    pixels = np.random.default_rng(0).integers(-2000, 2000, (1500, 1500), np.int16)
    frame, window = Frame(pixels, Greyscale((-1000, 0, 1500), (1, 0.3, 0))), Box(0, 20, 1500, 90)
    expected = resized(frame.grey(window)[:, ::-1].copy(), (60, 1000))
    np.testing.assert_allclose(resampled(frame, window, (60, 1000), mirrored=True), expected, atol=1e-6)
