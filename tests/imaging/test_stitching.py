import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.imaging.stitching import stitch
from mammospark.records import Box, Frame, Greyscale, InputError, Spacing

EIGHT_BIT = Greyscale((0, 255), (0, 1))
SPACING = Spacing(0.23, 0.23)
# The paper's scanner: three 6 cm sweeps that overlap by 1 cm.
WHOLE = np.random.default_rng(0).integers(0, 256, (40, 694), np.uint8)
STARTS, WIDTH = [0, 217, 434], 260


def sweep(pixels, greyscale=EIGHT_BIT, spacing=SPACING):
    return Frame(pixels, greyscale, "US", spacing, "L")


def sweeps():
    return [(sweep(WHOLE[:, start : start + WIDTH]), start * 0.23 - 80) for start in STARTS]


@given(st.permutations(range(3)))
def test_a_stitched_phantom_equals_the_uncut_one_in_any_order(order):
    frame, starts = stitch([sweeps()[index] for index in order])
    assert starts == [STARTS[index] for index in order]
    assert (frame.modality, frame.spacing, frame.laterality, frame.greyscale.span) == ("US", SPACING, "L", 255)
    np.testing.assert_array_equal(frame.grey(), EIGHT_BIT(WHOLE))


@given(st.integers(0, 693), st.integers(0, 39), st.integers(0, 700), st.integers(0, 50))
def test_any_window_equals_that_of_the_uncut_phantom(x, y, width, height):
    box = Box(x, y, width, height)
    np.testing.assert_array_equal(stitch(sweeps())[0].grey(box), EIGHT_BIT(WHOLE[box.slices]))


def test_sweeps_may_be_stored_inverted_deeper_or_in_colour():
    (first, a), (second, b), (third, c) = sweeps()
    inverted = sweep(4080 - second.pixels.astype(np.uint16) * 16, Greyscale((0, 4080), (1, 0)))
    frame, _ = stitch([(first, a), (inverted, b), (sweep(np.dstack([third.pixels] * 3)), c)])
    np.testing.assert_allclose(frame.grey(), EIGHT_BIT(WHOLE), atol=1e-6)


def test_a_difference_in_gain_leaves_no_seam():
    frame, _ = stitch([(sweep(np.full((2, 100), 100)), 0), (sweep(np.full((2, 100), 141)), 60 * 0.23)])
    np.testing.assert_allclose(np.diff(frame.grey()[0] * 255)[59:100], 1, atol=1e-3)


def test_only_the_windows_asked_for_are_read():
    reads = []

    class Watched:
        shape = (40, WIDTH)

        def __init__(self, start):
            self.start = start

        def __getitem__(self, window):
            reads.append((self.start, window))
            return WHOLE[:, self.start : self.start + WIDTH][window]

    frame, _ = stitch([(sweep(Watched(start)), start * 0.23) for start in STARTS])
    assert not reads
    frame.grey(Box(300, 5, 10, 4))
    assert reads == [(217, (slice(5, 9), slice(83, 93)))]


@pytest.mark.parametrize(
    ("second", "offset", "message"),
    [
        (sweep(WHOLE[:, :50], spacing=None), 5, "pixel spacing"),
        (sweep(WHOLE[:, :50], spacing=Spacing(0.23, 0.25)), 5, "unequal spacing"),
        (sweep(WHOLE[:30, :50]), 5, "40, 30 rows"),
        (sweep(WHOLE[:, :50]), 60 * 0.23, "gap of 2.3 mm"),
        (sweep(WHOLE[:, :50]), float("nan"), "no offset"),
    ],
)
def test_sweeps_that_do_not_fit_together_are_refused(second, offset, message):
    with pytest.raises(InputError, match=message):
        stitch([(sweep(WHOLE[:, :50]), 0), (second, offset)])
