import numpy as np
import pytest
from skimage.exposure import rescale_intensity

from mammospark.imaging.enhancements import stretch
from mammospark.records import Box, Patch


@pytest.mark.parametrize("saturate", [0, 0.05])
def test_it_equals_scikit_images_stretch(saturate):
    pixels = np.random.default_rng(0).uniform(0.4, 0.6, (20, 30)).astype(np.float32)
    expected = rescale_intensity(pixels, tuple(np.quantile(pixels, [saturate, 1 - saturate])), (0, 1))
    stretched = stretch.enhance(Patch(pixels, Box(5, 5, 9, 9)), saturate=saturate).pixels
    assert stretched.dtype == np.float32
    np.testing.assert_allclose(stretched, expected, atol=1e-5)


def test_a_flat_patch_stays_as_it_is():
    assert (stretch.enhance(Patch(np.full((4, 4), 0.25, np.float32), Box(1, 1, 2, 2))).pixels == 0.25).all()
