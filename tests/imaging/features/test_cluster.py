import numpy as np
import pytest
from pytest import approx

from mammospark.analysis.measuring import measure
from mammospark.analysis.recipe import load_recipe
from mammospark.records import Box, Frame, Greyscale, Mark, Spacing


def measured(places_mm, pitch=0.1):
    """Square specks of 0.4 mm, on a slope, in a box from 10 to 30 mm."""
    size, side = round(40 / pitch), round(0.4 / pitch)
    pixels = 2000 + np.linspace(0, 500, size) + np.random.default_rng(0).uniform(-8, 8, (size, size))
    for x, y in np.round(np.reshape(places_mm, (-1, 2)) / pitch).astype(int):
        pixels[y : y + side, x : x + side] += 400
    frame = Frame(pixels.astype(np.uint16), Greyscale((0, 4000), (0, 1)), "MG", Spacing(pitch, pitch))
    mark = Mark(Box(size // 4, size // 4, size // 2, size // 2), lesion_type="calcification")
    features = measure(frame, [mark], load_recipe("top-hat"))[0].features
    return {name.removeprefix("cluster_"): value for name, value in features.items()}


@pytest.mark.parametrize("pitch", [0.1, 0.2])
def test_four_specks_at_the_corners_of_a_rectangle(pitch):
    values = measured([(14, 14), (22, 14), (14, 20), (22, 20), (6, 6)], pitch)
    expected = {"count": 4, "density": 1, "area_mm2": 0.16, "cover": 0.0016, "extent_mm": 10}
    expected |= {"neighbour_distance_mm": 6, "linearity": 0.25, "area_variation": 0}
    assert {name: values[name] for name in expected} == approx(expected)
    assert values["contrast"] == approx(0.1, abs=0.005)


def test_specks_along_a_duct_are_linear_on_fine_pixels_too():
    values = measured([(12, 12), (15, 16), (18, 20)], pitch=0.05)
    assert (values["count"], values["linearity"]) == approx((3, 1), abs=0.01)


def test_plain_tissue_has_none():
    values = measured([])
    assert values["count"] == 0
    assert np.isnan(values["contrast"])
