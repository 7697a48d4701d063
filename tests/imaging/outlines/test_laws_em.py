from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mammospark.imaging import laws
from mammospark.imaging.outlines.laws_em import REACH, Variant, outline, pixel_features
from mammospark.learning.metrics import dice
from mammospark.records import Box, Patch

Y, X = np.mgrid[-100:100, -100:100]
CLOVER = np.hypot(X, Y) < 45 + 16 * np.cos(3 * np.arctan2(Y, X))
NOISE = np.random.default_rng(0).normal(size=CLOVER.shape)


def patch_of(pixels):
    return Patch(pixels.astype(np.float32), Box.around(CLOVER), "MG")


@pytest.mark.parametrize("contrast", [0.2, -0.2])
@pytest.mark.parametrize("variant", ["intensity", "laws-intensity", "ripple", "wave"])
def test_a_mass_brighter_or_darker_than_its_surround_is_outlined(variant, contrast):
    found = outline(patch_of(0.5 + contrast * CLOVER + 0.03 * NOISE), variant=variant)
    assert found[CLOVER].mean() > 0.99
    # The step at the mass's edge is texture too, as far out as an energy map looks.
    spill = ndimage.distance_transform_cdt(~CLOVER)[found].max()
    assert spill <= (2 if variant == "intensity" else REACH)


@pytest.mark.parametrize("variant", ["laws", "laws-intensity", "ripple", "wave"])
def test_a_mass_that_differs_in_texture_alone_is_outlined(variant):
    assert dice(outline(patch_of(0.5 + np.where(CLOVER, 0.06, 0.03) * NOISE), variant=variant), CLOVER) > 0.87


def test_a_hole_is_filled_and_a_strand_and_its_neighbour_are_cut_off():
    bright = CLOVER & (np.hypot(X, Y) > 8) | (np.hypot(X - 50, Y - 55) < 9) | (np.abs(X - 50) < 1) & (Y > 0) & (Y < 55)
    found = outline(patch_of(0.4 + 0.3 * bright + 0.01 * NOISE), variant="intensity")
    assert found[100, 100]
    assert not (found & ~ndimage.binary_dilation(CLOVER, iterations=3)).any()


def test_the_variants_have_the_thesiss_features_and_see_past_the_region():
    pixels, region = NOISE.astype(np.float32), Box(40, 50, 30, 20)
    assert [len(pixel_features(pixels, region, variant)) for variant in get_args(Variant)] == [1, 21, 22, 2, 2]
    ripple = laws.energy_map(pixels, "R7R7")[region.slices].ravel()
    np.testing.assert_allclose(
        pixel_features(pixels, region, "ripple")[0], (ripple - ripple.mean()) / ripple.std(), atol=1e-4
    )


@pytest.mark.filterwarnings("error")
@given(st.sampled_from(get_args(Variant)), st.integers(1, 24), st.integers(1, 24), st.integers(0, 6), st.integers(1, 4))
def test_any_box_gets_an_outline(variant, width, height, context, levels):
    shape = height + context, width + 2 * context
    pixels = (np.random.default_rng(width).integers(levels, size=shape) / 4 + 0.1).astype(np.float32)
    mask = outline(Patch(pixels, Box(context, 0, width, height), "MG"), variant=variant)
    assert mask.shape == shape and mask.dtype == bool
    assert mask[:height, context : context + width].any()
