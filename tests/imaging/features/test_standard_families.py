"""Each measured family answers to the sign that it is named for."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops

from mammospark.imaging.closeup import RADIUS, closeup
from mammospark.imaging.features import echo, intensity, margin, shape, size, spiculation, texture
from mammospark.records import Box, Patch, Spacing

Y, X = np.indices((200, 200)) - 99.5
R, ANGLE = np.hypot(X, Y), np.arctan2(Y, X)
DISC = R < 30
NOISE = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 0.03, R.shape), 1)


def measured(family, mask=DISC, modality="MG", added=0.0, blur=1.0, spacing=None):
    lesion = ndimage.gaussian_filter(mask * (0.25 if modality == "MG" else -0.25), blur)
    patch = Patch((0.45 + lesion + NOISE + added).astype(np.float32), Box.around(mask), modality, spacing)
    return family.measure(patch, mask)


def test_size_agrees_with_scikit_image():
    mask = np.hypot((X + Y) / 60, (X - Y) / 30) < 1
    (region,) = regionprops(mask.astype(int), spacing=(0.2, 0.2))
    values = measured(size, mask, spacing=Spacing(0.2, 0.2))
    assert values["diameter_mm"] == pytest.approx(region.equivalent_diameter_area)
    assert values["length_mm"] == pytest.approx(region.feret_diameter_max, rel=0.02)


def test_millimetres_are_never_invented():
    values = measured(size, modality="US")
    assert np.isnan([values["diameter_mm"], values["length_mm"], values["log_area"]]).all()
    assert measured(size, R < 15, "US")["grains_down"] < values["grains_down"] - 0.4


def test_an_upright_oval_is_taller_than_wide_and_regular():
    values = measured(shape, np.hypot(X / 20, Y / 40) < 1, "US")
    assert [values[key] for key in ("depth_to_width", "roundness", "tilt")] == pytest.approx([2, 0.5, 1], rel=0.03)
    assert values["irregularity"] < 0.02


@pytest.mark.parametrize(("lobes", "band"), [(3, "few"), (6, "several"), (12, "many")])
def test_lobulation_gives_the_height_of_the_lobes(lobes, band):
    values = measured(shape, 40 * (1 + 0.08 * np.cos(lobes * ANGLE)) > R)
    heights = {name: values[f"lobulation_{name}"] for name in ("few", "several", "many")}
    assert heights.pop(band) == pytest.approx(0.08, rel=0.15)
    assert max(heights.values()) < 0.02


def test_a_blurred_margin_is_less_sharp_and_a_clean_one_faces_outwards():
    sharp, blurred = measured(margin), measured(margin, blur=8)
    assert sharp["sharpness"] > blurred["sharpness"] + 0.3
    assert sharp["facing_fine_margin"] > 0.95
    assert measured(margin, modality="US")["facing_fine_margin"] > 0.95


def test_spicules_radiate_and_a_capsule_wraps():
    spicules = measured(spiculation, added=0.08 * np.cos(24 * ANGLE) * ~DISC)
    capsule = measured(spiculation, added=0.08 * np.cos(R / 2) * ~DISC)
    for key in ("bright_fine_far", "dark_fine_far", "faint_fine_far", "bundles_fine_far"):
        assert spicules[key] > 0.3
        assert capsule[key] < -0.3


def test_a_bright_rind_is_a_halo():
    plain, haloed = (measured(intensity, modality="US", added=level * (R < 44) * ~DISC) for level in (0, 0.2))
    assert plain["contrast"] < 0
    assert abs(plain["halo"]) < 0.05 < haloed["halo"]


def test_a_mottled_lesion_has_more_texture_than_its_surroundings():
    assert measured(texture, added=3 * NOISE * DISC)["contrast_fine_core"] > 0.8
    assert abs(measured(texture)["contrast_fine_core"]) < 0.5


def test_echo_tells_a_shadow_from_enhancement():
    behind = (np.abs(X) < 30) & (Y > 0) & ~DISC
    shadow, none, lit = (measured(echo, modality="US", added=level * behind)["posterior"] for level in (-0.2, 0, 0.2))
    assert shadow < -0.2 < none < 0.2 < lit


def test_level_stripes_are_planes_parallel_to_the_skin():
    assert measured(echo, modality="US", added=0.1 * np.cos(Y / 2))["planes_fine_far"] > 0.9
    assert measured(echo, modality="US", added=0.1 * np.cos(X / 2))["planes_fine_far"] < -0.9


def test_a_mammogram_has_no_echo():
    assert np.isnan(list(measured(echo).values())).all()


def test_the_close_ups_distance_and_slope_agree_with_scipy():
    view = closeup(Patch((0.3 + 0.3 * DISC + NOISE).astype(np.float32), Box.around(DISC), "MG"), DISC)
    inside = view.cover >= 0.5
    distance = ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside) + inside - 0.5
    np.testing.assert_allclose(view.distance * RADIUS, distance, rtol=0.03, atol=0.1)
    slope = 5.6 * ndimage.gaussian_gradient_magnitude(view.pixels, 5.6, mode="mirror")
    np.testing.assert_allclose(view.details["coarse"].slope, slope, atol=0.03 * slope.max())
