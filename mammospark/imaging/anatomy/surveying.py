"""A mammogram brought to one grid, one orientation and one scale of brightness."""

from __future__ import annotations

import weakref
from dataclasses import dataclass

import cv2
import numpy as np

from mammospark.imaging.anatomy import doubts, muscle, silhouette, thickness
from mammospark.imaging.anatomy.silhouette import COARSE, PIXEL_MM
from mammospark.imaging.overview import overview
from mammospark.imaging.patches import resized
from mammospark.records import Box, Frame, Grey, InputError, Mask


@dataclass(frozen=True, eq=False)
class Breast:
    """The whole frame on square pixels, turned so that the chest wall is on the left. The arrays are read-only."""

    grey: Grey
    """As displayed."""
    flat: Grey
    """Corrected for thickness, with air at 0 and fat at 0.5 whatever the gain. It has no step at the mask's edge."""
    mask: Mask
    """The breast with its muscle. It need not start at column 0: a film may be padded."""
    pectoral: Mask
    depth: Grey
    """Millimetres from the skin line; 0 outside the mask."""
    pixel_mm: float
    mirrored: bool
    """Whether the frame has its chest wall on the right."""
    flags: tuple[str, ...]
    frame_shape: tuple[int, int]

    def to_frame(self, box: Box) -> Box:
        """A box on this grid, in the frame's pixels."""
        return self._turned(_scaled(box, self.mask.shape, self.frame_shape))

    def from_frame(self, box: Box) -> Box:
        """A box in the frame's pixels, on this grid."""
        return _scaled(self._turned(box), self.frame_shape, self.mask.shape)

    def _turned(self, box: Box) -> Box:
        return Box(self.frame_shape[1] - box.x - box.width, box.y, box.width, box.height) if self.mirrored else box


_last: tuple[weakref.ref[Frame], Breast] | None = None


def survey(frame: Frame) -> Breast:
    """The anatomy of a mammogram, from its overview alone. Asking again about the same frame costs nothing."""
    global _last
    last = _last
    if last is None or last[0]() is not frame:
        _last = last = weakref.ref(frame), _surveyed(frame)
    return last[1]


def _surveyed(frame: Frame) -> Breast:
    if frame.spacing is None:
        raise InputError("screening needs the pixel spacing: ingest again with --spacing-mm, or with spacing columns")
    height_mm, width_mm = frame.shape[0] * frame.spacing.row_mm, frame.shape[1] * frame.spacing.column_mm
    shape = max(round(height_mm / PIXEL_MM), 1), max(round(width_mm / PIXEL_MM), 1)
    picture = overview(frame)
    thumbnail = resized(picture, (max(shape[0] // COARSE, 1), max(shape[1] // COARSE, 1)))
    blank = doubts.is_blank(thumbnail)
    inverted = not blank and doubts.is_inverted(thumbnail)
    mirrored = not blank and silhouette.faces_left(thumbnail.max() - thumbnail if inverted else thumbnail)
    # Turned before it is resampled, so that a mirror image goes through the very same arithmetic.
    grey = resized(np.ascontiguousarray(picture[:, ::-1]) if mirrored else picture, shape)
    found = None if blank else silhouette.trace(grey.max() - grey if inverted else grey)

    mask, pectoral, depth = np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, np.float32)
    if found is None:
        flat, signs = np.full(shape, thickness.FAT, np.float32), {"blank": True}
    else:
        window = found.window
        levelled = thickness.flattened(found)
        wedge = muscle.pectoral(levelled, found)
        mask[window.slices], pectoral[window.slices], depth[window.slices] = found.mask, wedge, found.depth
        below, beyond = shape[0] - window.y - window.height, shape[1] - window.x - window.width
        flat = np.asarray(
            cv2.copyMakeBorder(levelled, window.y, below, window.x, beyond, cv2.BORDER_REPLICATE), np.float32
        )
        implant = doubts.has_implant(found)
        # The edge of an implant is as sharp as that of a paddle.
        paddle = not implant and doubts.has_paddle(found, levelled, wedge)
        signs = {
            "cut-off": doubts.is_cut_off(found),
            "inverted": inverted,
            "implant": implant,
            "spot-or-magnified": paddle or doubts.fills_field(found),
            # A film can go into the scanner either way up, so the way that it faces says nothing of its side.
            "side-contradicted": not found.film and frame.laterality == ("L" if mirrored else "R"),
        }
    for array in (grey, flat, mask, pectoral, depth):
        array.flags.writeable = False
    flags = tuple(word for word, seen in signs.items() if seen)
    return Breast(grey, flat, mask, pectoral, depth, PIXEL_MM, mirrored, flags, frame.shape)


def _scaled(box: Box, old: tuple[int, ...], new: tuple[int, ...]) -> Box:
    """At least one pixel each way, and inside the new grid if it was inside the old one."""

    def span(start: int, length: int, axis: int) -> tuple[int, int]:
        first = round(start * new[axis] / old[axis])
        first = min(first, new[axis] - 1) if start < old[axis] else first
        return first, max(round((start + length) * new[axis] / old[axis]) - first, 1)

    (x, width), (y, height) = span(box.x, box.width, 1), span(box.y, box.height, 0)
    return Box(x, y, width, height)
