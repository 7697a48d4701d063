import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import graycomatrix, graycoprops

from mammospark.imaging.features.surround import FEATURES, haar_powers, measure
from mammospark.records import Box, Patch

Y, X = np.mgrid[-100:100, -100:100]
RADIUS = np.hypot(X, Y)
DISC = RADIUS < 50
NOISE = np.random.default_rng(0).normal(size=DISC.shape)


def measured(pixels, mask=DISC):
    return measure(Patch(pixels.astype(np.float32), Box.around(mask)), mask)


def test_a_plain_disc_has_the_contrast_that_it_was_given():
    values = measured(np.select([DISC, RADIUS < 80], [0.6, 0.2], 1.0))
    expected = {"mean_mass": 0.6, "mean_excess": 0.4, "contrast": 0.5, "border_contrast": 0.5, "lucency": 0}
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_a_fatty_core_and_a_halo_are_lucent():
    values = measured(np.select([RADIUS < 25, DISC, RADIUS < 60], [0.1, 0.8, 0.3], 0.5))
    assert (values["lucency"], values["halo_lucency"]) == pytest.approx((0.25, 1), abs=0.01)


def test_a_mass_twice_as_noisy_has_twice_the_texture_at_every_scale():
    values = measured(0.5 + np.where(DISC, 0.08, 0.04) * NOISE)
    assert (values["deviation_mass"], values["deviation_excess"]) == pytest.approx((0.08, 0.04), abs=0.003)
    # Kernels of unit length pass white noise unchanged, and the mean of its size is sqrt(2 / pi) deviations.
    assert np.exp(values["texture_ripple_mass"]) == pytest.approx(0.08 * np.sqrt(2 / np.pi), rel=0.05)
    for name in ("texture_edge", "texture_spot", "texture_wave", "texture_ripple", "wavelet_1", "wavelet_3"):
        assert np.exp(values[f"{name}_excess"]) == pytest.approx(2, rel=0.12)


def test_homogeneity_is_that_of_the_co_occurrence_matrix():
    levels = np.clip(16 + 5 * NOISE, 0, 31).astype(np.uint8)
    expected = graycoprops(graycomatrix(levels, [1], [0, np.pi / 2], 32), "homogeneity").mean()
    assert measured(levels / 31, np.ones_like(DISC))["homogeneity_mass"] == pytest.approx(expected, abs=0.002)


def test_each_haar_level_takes_three_quarters_of_the_power_left_in_white_noise():
    powers = [power.mean() for power in haar_powers(NOISE.astype(np.float32), 3)]
    assert powers == pytest.approx([3 / 4, 3 / 16, 3 / 64], rel=0.08)


@pytest.mark.filterwarnings("error")
@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 3), st.integers(1, 4))
def test_any_mask_gives_every_key_and_a_contrast_needs_a_surround(rows, columns, context, levels):
    mask = np.pad(np.ones((rows, columns), bool), (0, context))
    values = measured((np.random.default_rng(rows).integers(levels, size=mask.shape) + 1) / 4, mask)
    assert list(values) == [feature.name for feature in FEATURES]
    assert not np.isinf(list(values.values())).any()
    assert np.isnan(values["contrast"]) == (context == 0)
