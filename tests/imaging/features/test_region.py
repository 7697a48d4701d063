import numpy as np
from pytest import approx
from scipy import stats
from scipy.special import ellipe

from mammospark.imaging.features.region import measure
from mammospark.records import Box, Patch, Spacing

Y, X = np.mgrid[:240, :240] - 120
DISC = np.hypot(X, Y) < 50
SPACING = Spacing(0.2, 0.2)


def measured(mask, pixels=None, spacing=SPACING):
    pixels = 0.2 + 0.4 * mask if pixels is None else pixels
    return measure(Patch(pixels.astype(np.float32), Box.around(mask), "MG", spacing), mask)


def test_a_disc_has_its_known_measures():
    expected = {"area_mm2": 100 * np.pi, "length_mm": 20, "breadth_mm": 20, "convex_perimeter_mm": 20 * np.pi}
    expected |= {"circularity": 1, "compactness": 4 * np.pi, "roughness": 1, "contrast": 0.5, "intensity": 0.6}
    values = measured(DISC)
    assert {name: values[name] for name in expected} == approx(expected, rel=0.015)


def test_a_slanting_ellipse_has_its_known_measures():
    values = measured(((0.8 * X + 0.6 * Y) / 80) ** 2 + ((0.8 * Y - 0.6 * X) / 40) ** 2 < 1)
    expected = {"length_mm": 32, "breadth_mm": 16, "convex_perimeter_mm": 64 * ellipe(0.75)}
    expected["circularity"] = 4 / np.pi * np.arctan(np.sqrt(0.5))
    assert {name: values[name] for name in expected} == approx(expected, rel=0.015)


def test_a_disc_without_a_quarter_is_rougher_by_two_radii_against_their_chord():
    expected = (1.5 * np.pi + 2) / (1.5 * np.pi + np.sqrt(2))
    assert measured(DISC & ((X < 0) | (Y < 0)))["roughness"] == approx(expected, rel=0.03)


def test_the_moments_of_brightness_are_scipys():
    pixels = np.random.default_rng(0).beta(2, 6, X.shape)
    values, inside = measured(DISC, pixels), pixels[DISC]
    expected = [inside.mean(), inside.std(), stats.skew(inside), stats.kurtosis(inside, fisher=False)]
    assert [values[name] for name in ("intensity", "deviation", "skewness", "kurtosis")] == approx(expected, rel=1e-5)


def test_millimetres_are_not_invented():
    undefined = {name for name, value in measured(DISC, X / 500 + 0.5, None).items() if np.isnan(value)}
    assert undefined == {"area_mm2", "length_mm", "breadth_mm", "convex_perimeter_mm"}
