import numpy as np
from scipy.stats import rankdata
from skimage.measure import block_reduce
from skimage.transform import resize

from mammospark.imaging.enhancements.equalise import enhance, equalised
from mammospark.records import Box, Patch, Spacing

PIXELS = (np.random.default_rng(0).binomial(255, 0.3, (64, 48)) / 255).astype(np.float32)


def shares(pixels):
    return rankdata(pixels, "max").reshape(pixels.shape) / pixels.size


def test_without_a_spacing_each_pixel_becomes_its_rank():
    np.testing.assert_allclose(enhance(Patch(PIXELS, Box(8, 8, 8, 8))).pixels, shares(PIXELS), atol=1e-6)


def test_pixels_of_a_tenth_of_a_millimetre_are_averaged_four_by_four():
    result = enhance(Patch(PIXELS, Box(8, 8, 8, 8), "MG", Spacing(0.1, 0.1))).pixels
    coarse = resize(block_reduce(PIXELS, 4, np.mean), PIXELS.shape, order=1, mode="edge")
    np.testing.assert_allclose(result, shares(coarse), atol=0.03)


def test_what_lies_outside_the_region_does_not_count():
    within = np.zeros(PIXELS.shape, bool)
    within[:20] = True
    np.testing.assert_allclose(equalised(PIXELS * within, within)[:20], shares(PIXELS[:20]), atol=1e-6)
