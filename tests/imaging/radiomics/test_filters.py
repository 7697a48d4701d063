import numpy as np
import pytest
from scipy import ndimage

from mammospark.imaging.features import statistics
from mammospark.imaging.radiomics.filters import LOW_PASS, named_filter, wavelet_kernel
from mammospark.imaging.radiomics.regions import region
from mammospark.records import Box, InputError, Patch, Spacing

PIXELS = np.random.default_rng(0).integers(0, 256, (90, 100)).astype(np.float64)


def test_the_laplacian_is_scipys():
    expected = ndimage.gaussian_laplace(PIXELS, 1.5, mode="reflect")
    np.testing.assert_allclose(named_filter("log-1.5px", None).apply(PIXELS), expected, atol=1e-9)


def test_the_laplacian_in_millimetres_allows_for_oblong_pixels():
    y, x = np.indices((81, 81)) - 40
    bowl = (0.3 * y) ** 2 + (0.15 * x) ** 2
    assert named_filter("log-1mm", Spacing(0.3, 0.15)).apply(bowl)[40, 40] == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize(("wavelet", "vanishing_moments"), [("haar", 1), ("db2", 2), ("coif1", 2)])
def test_wavelets_are_orthonormal_and_blind_to_polynomials(wavelet, vanishing_moments):
    low, high = LOW_PASS[wavelet], wavelet_kernel(wavelet, "h", 1)
    at_even_shifts = np.correlate(low, low, "full")[len(low) - 1 :: 2]
    np.testing.assert_allclose(at_even_shifts, np.eye(len(at_even_shifts))[0], atol=1e-12)
    moments = [high @ np.arange(len(high)) ** power for power in range(vanishing_moments + 1)]
    assert np.isclose(moments, 0).tolist() == [True] * vanishing_moments + [False]


def test_a_second_level_band_is_taken_from_the_first_levels_approximation():
    a, b, c, d = LOW_PASS["db2"]
    expected = PIXELS
    for axis, taps in [
        (0, [a, b, c, d]),
        (1, [a, b, c, d]),
        (1, [a, 0, b, 0, c, 0, d, 0]),
        (0, [-d, 0, c, 0, -b, 0, a, 0]),
    ]:
        expected = ndimage.convolve1d(expected, taps, axis)
    ours = named_filter("wavelet-db2-lh2", None).apply(PIXELS)
    np.testing.assert_allclose(ours[8:-8, 8:-8], expected[8:-8, 8:-8], atol=1e-9)


@pytest.mark.parametrize("corner", [(35, 40), (0, 2)])
@pytest.mark.parametrize("name", ["log-2px", "log-0.7mm", "wavelet-coif1-hl3", "laws-e5s5", "laws-l3r7-energy"])
def test_filtering_round_the_lesion_equals_filtering_the_whole_patch(name, corner):
    box, mask = Box(*corner, 12, 9), np.zeros(PIXELS.shape, bool)
    mask[box.slices] = True
    patch = Patch((PIXELS / 255).astype(np.float32), box, spacing=Spacing(0.2, 0.3))
    chosen = named_filter(name, patch.spacing)
    np.testing.assert_allclose(
        region(patch, mask).image(chosen).intensities, chosen.apply(PIXELS)[box.slices], atol=1e-6
    )


def test_a_filter_in_millimetres_gives_nan_without_a_spacing():
    patch = Patch((PIXELS / 255).astype(np.float32), Box(0, 0, 100, 90))
    values = statistics.measure(patch, PIXELS > 9, filters=("original", "log-0.5mm"))
    assert [name for name in values if np.isnan(values[name])] == [f"log_0p5mm_{f.name}" for f in statistics.FEATURES]


@pytest.mark.parametrize("name", ["log-0px", "log-2", "laws-l5x5", "wavelet-haar-hh", "sobel"])
def test_an_unknown_filter_is_named(name):
    with pytest.raises(InputError, match=name):
        named_filter(name, None)
