import numpy as np
import pytest
from pytest import approx
from scipy.special import ellipe

from mammospark.analysis.measuring import measure
from mammospark.analysis.recipe import load_recipe
from mammospark.imaging.features import section
from mammospark.imaging.stitching import stitch
from mammospark.records import Box, Frame, Greyscale, Mark, Patch, Spacing

Y, X = np.mgrid[:300, :240] - np.array([100, 120])[:, None, None]


def ellipse(long, short, degrees=0):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return ((X * cos + Y * sin) / long) ** 2 + ((Y * cos - X * sin) / short) ** 2 <= 1


def measured(mask, pixels=None, spacing=None, modality="US"):
    pixels = np.zeros(mask.shape) if pixels is None else pixels
    return section.measure(Patch(pixels.astype(np.float32), Box.around(mask), modality, spacing), mask)


@pytest.mark.parametrize("degrees", [0, 30, -60, 90])
def test_an_ellipse_has_its_known_measures(degrees):
    values = measured(ellipse(60, 30, degrees))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    assert values["compactness"] == approx(4 * np.pi**2 * 60 * 30 / (4 * 60 * ellipe(0.75)) ** 2, rel=0.02)
    assert values["orientation"] == approx(abs(degrees), abs=0.5)
    assert values["depth_to_width"] == approx(np.hypot(60 * sin, 30 * cos) / np.hypot(60 * cos, 30 * sin), rel=0.02)
    assert values["shape"] < 0.01


def test_the_corners_of_a_rectangle_are_its_departure_from_an_oval():
    # A disc with the area of a unit square leaves it by four segments.
    angle = 2 * np.arccos(np.sqrt(np.pi) / 2)
    assert measured((abs(X) < 70) & (abs(Y) < 40))["shape"] == approx(2 * (angle - np.sin(angle)) / np.pi, abs=0.003)


def test_measures_are_of_tissue_and_not_of_pixels():
    values = measured(ellipse(60, 30), spacing=Spacing(row_mm=0.2, column_mm=0.1))
    assert (values["depth_to_width"], values["compactness"]) == approx((1, 1), abs=0.06)


@pytest.mark.parametrize("echo", [-0.2, 0, 0.1])
def test_posterior_echo_is_the_shadow_or_enhancement_whatever_the_fall_with_depth(echo):
    pixels = 0.6 - Y / 1000 + echo * ((abs(X) <= 40) & (Y > 0))
    assert measured(ellipse(40, 30), pixels)["posterior_echo"] == approx(echo, abs=1e-6)


def test_homogeneity_is_the_variance_inside_the_mass():
    assert measured(ellipse(40, 30), 0.2 + 0.4 * (X % 2))["homogeneity"] == approx(0.04, rel=1e-3)


def test_a_mammogram_has_no_depth_and_no_echo():
    undefined = {name for name, value in measured(ellipse(40, 30), modality="MG").items() if np.isnan(value)}
    assert undefined == {"orientation", "depth_to_width", "posterior_echo"}


def test_a_mass_across_two_sweeps_measures_as_in_the_uncut_slice():
    mask = ellipse(40, 25, 20)
    pixels = (np.random.default_rng(0).integers(80, 200, mask.shape) // (1 + 3 * mask)).astype(np.uint8)
    whole, left, right = (
        Frame(part, Greyscale((0, 255), (0, 1)), "US", Spacing(0.23, 0.23))
        for part in (pixels, pixels[:, :140], pixels[:, 100:])
    )
    box, recipe = Box.around(mask), load_recipe("ultrasound-2.5d")
    uncut, stitched = (
        measure(frame, [Mark(box, mask[box.slices])], recipe)[0].features
        for frame in (whole, stitch([(left, 0), (right, 23)])[0])
    )
    assert stitched == uncut
    assert recipe.strongest().keys() == uncut.keys()
