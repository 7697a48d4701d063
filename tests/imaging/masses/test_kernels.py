import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from mammospark.imaging.anatomy import survey
from mammospark.imaging.masses.appearance import SIDE, picture
from mammospark.imaging.masses.blobs import blobs, convergence
from mammospark.imaging.masses.description import described
from mammospark.imaging.masses.fans import fans
from mammospark.imaging.masses.relief import Relief
from mammospark.imaging.masses.rims import RAYS, Rims, fitted_rims, sampled
from mammospark.imaging.masses.setting import setting
from mammospark.imaging.phantoms import mammogram
from mammospark.records import Box, Frame, Greyscale, Spacing

Y, X = (np.indices((200, 200)) + 0.5) * 0.4
EVERYWHERE = np.ones(X.shape, bool)
TISSUE = 0.5 + 0.03 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=X.shape), 1.5)
MIDDLE = np.array([[40, 40, 6, 0.3]], np.float32)
CIRCLE = Rims(MIDDLE[:, :2], np.full((1, RAYS), 6, np.float32))


def relief(added, tissue=EVERYWHERE):
    return Relief.of((TISSUE + added).astype(np.float32), tissue, 0.4)


def oval(x, y, across, down):
    return 0.05 * (1 - np.tanh((np.hypot((X - x) / across, (Y - y) / down) - 1) * 6))


def description(added):
    return {name: value[0] for name, value in described(MIDDLE, CIRCLE, fans(relief(added), CIRCLE)).items()}


def test_the_relief_keeps_the_tissue_and_has_no_cliff_at_its_edge():
    inside = X < 50
    picture = relief(np.where(inside, 0, -0.5), inside).pictures[0]
    assert np.allclose(picture[:200, :125], TISSUE[:, :125], atol=1e-6)
    assert np.abs(picture - 0.5).max() < 0.04


def test_sampling_in_millimetres_agrees_with_scipy():
    x, y = np.random.default_rng(1).uniform(1, 79, (2, 3, 50)).astype(np.float32)
    expected = ndimage.map_coordinates(TISSUE, [y / 0.4 - 0.5, x / 0.4 - 0.5], order=1)
    assert np.allclose(sampled(TISSUE.astype(np.float32), 0.4, (x, y)), expected, atol=3e-4)


@settings(max_examples=20)
@given(st.floats(28, 52), st.floats(28, 52), st.floats(4, 14), st.floats(0.8, 1.25))
def test_an_oval_is_the_first_blob_and_its_rim_has_its_bounds(x, y, radius, aspect):
    across, down = radius * aspect, radius
    scene = relief(oval(x, y, across, down))
    bounds = fitted_rims(scene, blobs(scene, 1)).bounds()[0]
    assert bounds == pytest.approx([x - across, y - down, x + across, y + down], abs=0.6 + 0.1 * radius)


def test_slopes_converge_on_a_hill_less_on_a_ridge_and_not_on_a_hollow():
    hill, ridge, hollow = (
        convergence(relief(added), 7)[50, 50]
        for added in (oval(40, 40, 7, 7), oval(40, 40, 7, 500), -oval(40, 40, 7, 7))
    )
    assert hill > 3 * ridge > 0 > hollow


def test_spicules_are_radial_lines_and_ducts_are_grain():
    turn = np.arctan2(Y - 40, X - 40)
    star, rings, ducts = (
        description(0.06 * np.cos(phase / 2) ** 8)
        for phase in (18 * turn, 2 * np.hypot(X - 40, Y - 40), 1.2 * X + 1.6 * Y)
    )
    assert star["radial_lines_1_ring_5"] > 0.1 > abs(ducts["radial_lines_1_ring_5"])
    assert rings["radial_lines_1_ring_5"] < -0.1
    assert ducts["grain_1_outside"] > 3 * star["grain_1_outside"]


def test_a_description_does_not_depend_on_gain_or_offset():
    added = oval(40, 40, 6, 6)
    assert description(3 * (TISSUE + added) + 0.2 - TISSUE) == pytest.approx(description(added), abs=0.04)


def test_places_are_measured_from_the_muscle_skin_and_nipple():
    phantom = mammogram(3, malignant=None, view="MLO")
    breast = survey(Frame(phantom.pixels, Greyscale((0, 4095), (0, 1)), "MG", phantom.spacing))
    tip = breast.mask[200].sum() * breast.pixel_mm
    centres = np.array([[8, 20], [45, 80], [tip - 6, 80]], np.float32)
    places = setting(breast, Rims(centres, np.full((3, RAYS), 4, np.float32)))
    assert places["from_muscle"][0] < 0 < places["from_muscle"][1]
    assert places["depth"][1] > places["depth"][2]
    assert (np.diff(places["from_nipple"]) < 0).all()


@pytest.mark.parametrize("side", ["L", "R"])
def test_the_encoders_picture_is_centred_and_square_in_millimetres(side):
    phantom = mammogram(2, malignant=None, laterality=side, spacing_mm=Spacing(0.3, 0.2))
    pixels, spot = phantom.pixels.copy(), Box(170, 240, 30, 20)
    pixels[spot.slices] = 0
    frame = Frame(pixels, Greyscale((0, 4095), (0, 1)), "MG", phantom.spacing)
    view = picture(frame, survey(frame), 37 if side == "L" else 43, 75, 12)
    dark = Box.around(view < 0.01)
    assert dark.centre == pytest.approx([(SIDE - 1) / 2] * 2, abs=1)
    assert [dark.width, dark.height] == pytest.approx([SIDE / 4] * 2, abs=2.5)
