import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mammospark.imaging.enhancements import median
from mammospark.records import Box, Patch


@given(st.sampled_from([3, 5]), st.integers(1, 20), st.integers(1, 20))
def test_it_equals_scipys_median(size, rows, columns):
    pixels = np.random.default_rng(0).random((rows, columns), np.float32)
    filtered = median.enhance(Patch(pixels, Box(0, 0, 1, 1)), size=size).pixels
    assert np.array_equal(filtered, ndimage.median_filter(pixels, size, mode="nearest"))
