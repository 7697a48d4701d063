import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.feature import graycomatrix

from mammospark.imaging.outlines.adaptive_growing import grown, outline, seed, sum_averages
from mammospark.learning.metrics import dice
from mammospark.records import Box, Patch

Y, X = np.mgrid[-60:61, -60:61]


@pytest.mark.parametrize("side", [2, 5])
def test_the_sum_average_is_that_of_the_co_occurrence_matrix(side):
    pixels = np.random.default_rng(0).integers(16, size=(11, 17)).astype(np.uint8)
    sums = np.add.outer(np.arange(16), np.arange(16))
    for (row, column), average in np.ndenumerate(sum_averages(pixels.astype(np.float32), side)):
        block = pixels[row * side : (row + 1) * side, column * side : (column + 1) * side]
        matrix = graycomatrix(block, [1], np.arange(4) * np.pi / 4, 16, symmetric=True, normed=True)
        assert average == pytest.approx((matrix.mean(axis=3)[:, :, 0] * sums).sum())


def test_the_seed_is_in_the_brightest_marked_block_not_on_a_speck_or_outside_the_mark():
    pixels = np.zeros((32, 32), np.float32)
    pixels[8:16, 16:24], pixels[10, 20], pixels[25, 10], pixels[:, :8] = 0.5, 0.6, 1, 0.9
    assert seed(pixels, np.broadcast_to(np.arange(32) >= 8, (32, 32)), 8) == (10, 20)


@given(st.integers(0, 1000), st.integers(1, 400))
def test_bisection_finds_what_trying_every_threshold_does(number, area):
    pixels = np.random.default_rng(number).integers(30, size=(20, 20)).astype(np.float32)
    radii = []
    for threshold in range(int(pixels[9, 12]) + 1):
        pieces, _ = ndimage.label(pixels >= threshold)
        radii.append(ndimage.binary_fill_holes(pieces == pieces[9, 12]).sum() ** 0.5)
    assert grown(pixels, (9, 12), area).sum() ** 0.5 == min(radii, key=lambda radius: abs(radius - area**0.5))


@pytest.mark.parametrize("unit", ["across", "pixels"])
@pytest.mark.parametrize(("modality", "sign"), [("MG", 1), ("US", -1)])
@pytest.mark.parametrize("radius", [10, 35])
def test_a_soft_mass_grows_to_the_marked_radius(unit, modality, sign, radius):
    pixels = (0.5 + sign * 0.4 * np.exp(-((np.hypot(X, Y) / 30) ** 2))).astype(np.float32)
    disc = np.hypot(X, Y) < radius + 0.5
    assert dice(outline(Patch(pixels, Box.around(disc), modality), unit=unit), disc) > 0.98


@pytest.mark.filterwarnings("error")
@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 3), st.integers(1, 4))
def test_any_box_gets_an_outline(width, height, context, levels):
    shape = height + context, width + 2 * context
    pixels = (np.random.default_rng(width).integers(levels, size=shape) / 4).astype(np.float32)
    mask = outline(Patch(pixels, Box(context, 0, width, height), "MG"))
    assert mask.shape == shape and mask[:height, context : context + width].any()
