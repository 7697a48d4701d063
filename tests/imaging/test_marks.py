import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.imaging.marks import loosened, on_background, placed, united
from mammospark.imaging.patches import cut
from mammospark.records import Box, Frame, Greyscale, InputError, Mark, Spacing

EIGHT_BITS = Greyscale((0, 255), (0, 1))


def test_a_box_picks_its_own_lesion_from_a_mask_of_several():
    mask = np.zeros((50, 50), bool)
    mask[5:15, 5:15] = mask[30:40, 28:45] = True
    mark = placed(Box(30, 31, 10, 12), mask, mask.shape)
    assert (mark.box, mark.mask_box) == (Box(30, 31, 10, 12), Box(28, 30, 17, 10))
    with pytest.raises(InputError, match="do not overlap"):
        placed(Box(20, 0, 5, 5), mask, mask.shape)


def test_swapped_coordinates_are_suspected():
    with pytest.raises(InputError, match="swapped"):
        placed(Box(250, 20, 30, 30), None, (300, 100))


def test_a_black_cyst_is_not_background_and_the_film_beside_the_breast_is():
    pixels = np.full((100, 200), 120, np.uint8)
    pixels[40:60, 40:60] = 0
    pixels[:, 120:] = np.random.default_rng(0).integers(0, 4, (100, 80))
    frame = Frame(pixels, EIGHT_BITS)
    assert not on_background(frame, Box(40, 40, 20, 20), frame.grey())
    assert on_background(frame, Box(150, 40, 20, 20), frame.grey())


@given(st.integers(0, 2**32))
def test_each_side_of_a_loose_box_moves_by_minus_5_to_20_percent(seed):
    box = loosened(Box(100, 100, 200, 100), (999, 999), seed)
    assert 60 <= box.x <= 110
    assert 290 <= box.x + box.width <= 340
    assert 80 <= box.y <= 105
    assert 195 <= box.y + box.height <= 220


def test_overlapping_pieces_are_counted_once():
    whole = united([Mark(Box(x, 0, 6, 2), np.ones((2, 6), bool)) for x in (0, 4)])
    assert (whole.box, whole.mask.sum()) == (Box(0, 0, 10, 2), 20)


@given(st.floats(0.05, 0.4), st.floats(0.05, 0.4), st.integers(0, 300))
def test_a_patch_has_square_pixels_and_its_outline_returns_to_the_frame(row_mm, column_mm, x):
    box = Box(x, 150, 100, 120)
    frame = Frame(np.zeros((400, 400), np.uint8), EIGHT_BITS, "MG", Spacing(row_mm, column_mm))
    piece = cut(frame, Mark(box, np.ones((120, 100), bool)))
    spacing = piece.patch.spacing
    assert spacing.row_mm == pytest.approx(spacing.column_mm, rel=0.02)
    assert max(piece.patch.box.width, piece.patch.box.height) <= 161
    assert piece.mask.sum() * spacing.row_mm * spacing.column_mm == pytest.approx(
        box.area * row_mm * column_mm, rel=0.07
    )
    outline = piece.contour(piece.mask)
    pitch = np.array([spacing.column_mm / column_mm, spacing.row_mm / row_mm])
    assert (abs((outline.min(axis=0) + outline.max(axis=0)) / 2 - box.centre) <= pitch).all()
