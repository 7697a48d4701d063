import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from mammospark.imaging.outlines.region_growing import outline
from mammospark.records import Box, Patch

Y, X = np.mgrid[:120, :120] - 60
LOBED = np.hypot(X, Y) < 25 + 4 * np.cos(3 * np.arctan2(Y, X))


@pytest.mark.parametrize(("modality", "step"), [("MG", 0.2), ("US", -0.2)])
def test_a_lobed_mass_is_outlined_whether_bright_or_dark(modality, step):
    pixels = 0.5 + gaussian_filter(step * LOBED, 1) + np.random.default_rng(0).normal(0, 0.02, X.shape)
    mask = outline(Patch(pixels.astype(np.float32), Box.around(LOBED).grown(2, 2), modality))
    assert 2 * (mask & LOBED).sum() / (mask.sum() + LOBED.sum()) > 0.88


@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from([0, 1]))
def test_any_box_gets_an_outline_inside_it(width, height, noise):
    pixels = noise * np.random.default_rng(width).random((12, 12), np.float32)
    mask = outline(Patch(pixels, Box(0, 12 - height, width, height), "MG"))
    assert mask[12 - height :, :width].sum() == mask.sum() > 0
