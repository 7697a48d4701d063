from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mammospark.imaging.anatomy import survey
from mammospark.imaging.phantoms.xray import mammogram
from mammospark.records import Box, Frame, Greyscale, InputError, Spacing

VIEWS = ["CC", "MLO"]
ROWS, COLUMNS = np.mgrid[:400, :320] * 0.4


def picture(seed=0, view="CC"):
    """A left breast on the survey's own grid, so that masks compare pixel by pixel."""
    return mammogram(seed, malignant=None, shape=(400, 320), spacing_mm=0.4, view=view).pixels / 4095


def framed(grey, mm=0.4, bits=12, laterality=None):
    top = 2**bits - 1
    pixels = np.round(np.clip(grey, 0, 1) * top).astype(np.uint8 if bits == 8 else np.uint16)
    return Frame(pixels, Greyscale((0, top), (0, 1)), "MG", Spacing(mm, mm), laterality)


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("seed", range(6))
def test_a_clean_mammogram_has_its_silhouette_and_no_flags(seed, view):
    grey = picture(seed, view)
    breast = survey(framed(grey, laterality="L"))
    assert dice(breast.mask, grey > 0.01) > 0.98
    assert (breast.flags, breast.mirrored, breast.pectoral.any()) == ((), False, view == "MLO")


@pytest.mark.parametrize("view", VIEWS)
def test_depth_is_the_distance_from_the_skin_and_not_from_the_chest_wall(view):
    breast = survey(framed(picture(1, view)))
    assert np.allclose(breast.depth, ndimage.distance_transform_edt(breast.mask) * 0.4, rtol=0.03, atol=0.1)


def scanned(grey):
    film = grey + 0.06 + np.random.default_rng(0).normal(0, 0.003, grey.shape)
    film[:10], film[-8:], film[:, :6] = 0.95, 0.9, 1
    film[30:80, 270:310] = 0.9
    film[330:334, 150:] += 0.3
    return film


@pytest.mark.parametrize("view", VIEWS)
def test_fog_labels_tape_and_film_edges_stay_out_of_the_mask(view):
    grey = picture(2, view)
    mask = survey(framed(scanned(grey))).mask
    assert dice(mask[12:-10, 8:], grey[12:-10, 8:] > 0.01) > 0.98
    assert not (mask[:10].any() or mask[-8:].any() or mask[:, :6].any() or mask[30:80, 270:310].any())
    assert not mask[330:334, 280:].any()


def test_padding_behind_the_chest_wall_is_not_taken_for_skin():
    plain, padded = (survey(framed(np.pad(picture(3, "MLO"), ((0, 0), (side, side))))) for side in (0, 80))
    assert dice(plain.mask, padded.mask[:, 80:-80]) > 0.98
    assert dice(plain.pectoral, padded.pectoral[:, 80:-80]) > 0.9
    assert padded.depth[200, 86] == pytest.approx(plain.depth[200, 6], abs=1)


@pytest.mark.parametrize(("width", "height", "power"), [(30, 70, 1), (45, 100, 1), (40, 80, 1.6), (25, 110, 1.3)])
def test_the_muscle_is_found_where_it_was_drawn(width, height, power):
    grey = picture(4)
    oblique = np.vstack([grey[200:40:-1][::-1][np.linspace(70, 159, 160).astype(int)], grey[160:]])
    muscle = width * (1 - (ROWS / height) ** power) > COLUMNS
    assert dice(survey(framed(oblique + 0.12 * muscle * (oblique > 0))).pectoral, muscle) > 0.92


def test_a_breast_of_even_fat_comes_out_flat_and_a_mass_under_the_skin_keeps_its_contrast():
    under_skin = np.clip(75 - np.hypot(COLUMNS, ROWS - 80), 0, None)
    fat = 0.4 * np.sqrt(1 - (1 - np.minimum(under_skin / 20, 1)) ** 2)
    masses = 0.1 * ((np.hypot(COLUMNS - 66, ROWS - 80) < 3) | (np.hypot(COLUMNS - 25, ROWS - 80) < 3))
    breast = survey(framed(fat + masses))
    assert np.abs(breast.flat[(under_skin > 2) & (masses == 0)] - 0.5).max() < 0.04
    assert breast.flat[200, [62, 165]] == pytest.approx(0.5 * (0.4 + 0.1) / 0.4, abs=0.015)


@pytest.mark.parametrize(("gain", "fog"), [(0.3, 0), (1.2, 0), (0.7, 0.2)])
def test_gain_and_fog_do_not_change_the_corrected_picture(gain, fog):
    grey = picture(5, "MLO")
    plain, other = survey(framed(grey)), survey(framed(gain * grey + fog))
    assert dice(plain.mask, other.mask) > 0.998
    assert np.abs(plain.flat - other.flat).mean() < 0.002


@pytest.mark.parametrize("view", VIEWS)
def test_mirroring_changes_nothing_but_the_way_back_to_the_frame(view):
    grey = mammogram(6, malignant=True, shape=(701, 533), spacing_mm=0.23, view=view).pixels / 4095
    left, right = survey(framed(grey, 0.23)), survey(framed(grey[:, ::-1], 0.23))
    assert (left.mirrored, right.mirrored) == (False, True)
    for name in ("grey", "flat", "mask", "pectoral", "depth"):
        assert np.array_equal(getattr(left, name), getattr(right, name))
    box = left.to_frame(Box(41, 77, 13, 30))
    assert right.to_frame(Box(41, 77, 13, 30)) == replace(box, x=533 - box.x - box.width)


def test_pixel_size_and_bit_depth_do_not_matter():
    def surveyed(mm, bits):
        shape = round(140 / mm), round(105 / mm)
        return survey(
            framed(mammogram(7, malignant=True, shape=shape, spacing_mm=mm, view="MLO").pixels / 4095, mm, bits)
        )

    first = surveyed(0.1, 12)
    for other in (surveyed(0.07, 8), surveyed(0.05, 16)):
        assert dice(first.mask, other.mask) > 0.998
        assert dice(first.pectoral, other.pectoral) > 0.97
        assert np.abs(first.flat - other.flat).mean() < 0.01


STRETCHED = replace(framed(picture()[:, ::-1].repeat(3, axis=1)), spacing=Spacing(0.4, 0.4 / 3))


@given(st.integers(0, 300), st.integers(0, 380), st.integers(1, 20), st.integers(1, 20))
def test_a_box_shows_the_same_tissue_in_the_frame_and_comes_back_unchanged(x, y, width, height):
    breast, box = survey(STRETCHED), Box(x, y, width, height)
    assert STRETCHED.grey(breast.to_frame(box)).mean() == pytest.approx(breast.grey[box.slices].mean(), abs=1e-4)
    assert breast.from_frame(breast.to_frame(box)) == box


def test_the_last_frame_is_surveyed_once_and_its_arrays_cannot_be_spoilt():
    frame = framed(picture())
    assert survey(frame) is survey(frame)
    assert survey(framed(picture(1))).mask.sum() != survey(frame).mask.sum()
    with pytest.raises(ValueError, match="read-only"):
        survey(frame).flat[0, 0] = 0


def test_spacing_is_never_invented():
    with pytest.raises(InputError, match="spacing"):
        survey(replace(framed(picture()), spacing=None))


def lettered():
    return cv2.putText(np.zeros((400, 320), np.uint8), "L CC", (150, 60), 0, 1.5, 255, 4) / 255


@pytest.mark.parametrize(
    "grey",
    [
        np.zeros((400, 320)),
        np.ones((400, 320)),
        np.random.default_rng(0).normal(0.3, 0.05, (400, 320)),
        lettered(),
        np.pad(np.ones((60, 35)), ((20, 320), (250, 35))),
        np.ones((1, 1)),
    ],
    ids=["black", "white", "noise", "lettering", "label", "one pixel"],
)
def test_a_picture_without_a_breast_is_blank(grey):
    breast = survey(framed(grey))
    assert (breast.flags, breast.mask.any()) == (("blank",), False)


def implanted(grey):
    inside = np.clip(1 - (COLUMNS / 50) ** 2 - ((ROWS - 88) / 42) ** 2, 0, None)
    return np.where(inside > 0, 0.85 + 0.1 * np.sqrt(inside), grey)


ALTERATIONS = {
    "nipple off the film": (lambda grey: grey[:, :200], "cut-off"),
    "lower half off the film": (lambda grey: grey[:290], "cut-off"),
    "negative": (lambda grey: 1 - grey, "inverted"),
    "negative film": (lambda grey: 1 - scanned(grey), "inverted"),
    "implant": (implanted, "implant"),
    "round paddle": (lambda grey: grey + 0.2 * (abs(np.hypot(COLUMNS - 50, ROWS - 90) - 35) < 1), "spot-or-magnified"),
    "square paddle": (
        lambda grey: grey - 0.1 * (grey > 0.2) * (COLUMNS < 70) * (abs(ROWS - 90) < 30),
        "spot-or-magnified",
    ),
    "the other side": (lambda grey: grey[:, ::-1], "side-contradicted"),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_each_fault_raises_its_own_flag(alteration, view):
    alter, flag = ALTERATIONS[alteration]
    for seed in range(3):
        assert survey(framed(alter(picture(seed, view)), laterality="L")).flags == (flag,)


@pytest.mark.parametrize("view", VIEWS)
def test_a_breast_that_fills_the_field_is_magnified(view):
    assert "spot-or-magnified" in survey(framed(picture(0, view)[120:300, :160], mm=0.8)).flags


def test_a_scanner_hairline_is_not_a_paddle():
    grey = picture()
    grey[:, 120] *= 0.7
    assert survey(framed(grey)).flags == ()


def test_a_negative_has_the_anatomy_of_its_positive():
    grey = picture(1, "MLO")
    assert np.abs(survey(framed(grey)).flat - survey(framed(1 - grey)).flat).mean() < 0.002


def test_a_film_that_was_scanned_face_down_does_not_contradict_its_side():
    breast = survey(framed(scanned(picture())[:, ::-1], laterality="L"))
    assert (breast.mirrored, breast.flags) == (True, ())


@given(
    st.integers(1, 160), st.integers(1, 160), st.sampled_from([0.1, 0.4, 1.0]), st.integers(2, 12), st.integers(0, 99)
)
def test_any_picture_gives_a_consistent_breast(rows, columns, mm, blobs, seed):
    grey = cv2.resize(np.random.default_rng(seed).normal(0.3, 0.5, (blobs, blobs)), (columns, rows))
    breast = survey(framed(grey, mm))
    assert np.isfinite(breast.flat).all()
    assert breast.flat.shape == breast.grey.shape == breast.mask.shape
    assert not (breast.pectoral & ~breast.mask).any()
    assert np.array_equal(breast.depth > 0, breast.mask)
    assert ("blank" in breast.flags) != breast.mask.any()
