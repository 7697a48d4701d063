"""Frames as picture files that show the scan area alone."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mammospark.imaging.decimation import regridded
from mammospark.imaging.overview import LONGEST_SIDE, overview
from mammospark.imaging.patches import resized
from mammospark.imaging.scan_area import breast_of, scan_area, within
from mammospark.records import Box, Frame, Grey, InputError, Mask, Spacing
from mammospark.review.folder import File

FINE_SIDE = 2048
"""The most pixels along a side of a view, or of a crop."""
_THUMBNAIL_SIDE = 192
_CONTEXT_MM, _CONTEXT_PIXELS = 30, 128


@dataclass(frozen=True)
class Picture:
    """It covers `window` of the frame. The page flips it, and corrects for the pixels' shape."""

    file: File
    window: Box


@dataclass(frozen=True, eq=False)
class Film:
    """A frame that is ready to be shown."""

    frame: Frame
    area: Mask
    wall_right: bool
    """Whether it is a mammogram with the chest wall on the right."""

    @classmethod
    def of(cls, frame: Frame) -> Film:
        area = scan_area(frame)
        if not area.any():
            raise InputError("no scan area was found")
        if frame.modality != "MG":
            return cls(frame, area, False)
        breast = breast_of(frame)
        if "inverted" in breast.flags:  # shown as it was scored
            positive = tuple(1 - grey for grey in frame.greyscale.grey)
            frame = replace(frame, greyscale=replace(frame.greyscale, grey=positive))
        return cls(frame, area, breast.mirrored)

    def whole(self, fine: bool) -> Picture:
        """Unless it is to be `fine`, it comes from the overview, and no tile is decoded."""
        shape = self.frame.shape
        if fine or max(shape) <= LONGEST_SIDE:
            window = regridded(Box.around(self.area), self.area.shape, shape)
            grey = _at_most(self.frame.grey(window), FINE_SIDE)
        else:
            small = overview(self.frame)
            part = regridded(Box.around(self.area), self.area.shape, small.shape)
            window, grey = regridded(part, small.shape, shape), small[part.slices]
        return Picture(_encoded(grey * self._inside(window, grey), ".jpg"), window)

    def crop(self, box: Box) -> Picture:
        """Every pixel round a finding, losslessly."""
        window = surroundings(box, self.frame.spacing).clipped(self.frame.shape)
        return Picture(_encoded(self._windowed(window, FINE_SIDE), ".png"), window)

    def thumbnail(self, box: Box) -> File:
        """Small, and with square pixels."""
        window, step = surroundings(box, self.frame.spacing).clipped(self.frame.shape), steps(self.frame.spacing)
        extent = np.array([window.height * step.row_mm, window.width * step.column_mm])
        rows, columns = np.maximum(np.round(extent * _THUMBNAIL_SIDE / extent.max()), 1).astype(int).tolist()
        return _encoded(resized(self._windowed(window, FINE_SIDE), (rows, columns)), ".jpg")

    def _windowed(self, window: Box, longest: int) -> Grey:
        grey = _at_most(self.frame.grey(window), longest)
        inside = self._inside(window, grey)
        # A mammogram's crop spans few of its 4,096 levels, and gets all 256. An echo's own brightness is a sign.
        if self.frame.modality == "MG" and inside.any():
            low, high = np.quantile(grey[inside], (0.002, 1))
            grey = np.asarray((grey - low) / max(high - low, 0.05), np.float32)
        return np.asarray(grey * inside, np.float32)

    def _inside(self, window: Box, drawn: Grey) -> Mask:
        return within(self.area, self.frame.shape, window, drawn.shape)


def steps(spacing: Spacing | None) -> Spacing:
    """With no spacing, sizes are in pixels."""
    return spacing or Spacing(1, 1)


def surroundings(box: Box, spacing: Spacing | None) -> Box:
    """A square of tissue, twice as wide as the finding.

    >>> surroundings(Box(500, 500, 100, 50), Spacing(0.4, 0.2))
    Box(x=450, y=475, width=200, height=100)
    """
    step = steps(spacing)
    side = max(
        2 * box.width * step.column_mm, 2 * box.height * step.row_mm, _CONTEXT_MM if spacing else _CONTEXT_PIXELS
    )
    across, down = side / step.column_mm - box.width, side / step.row_mm - box.height
    return box.grown(math.ceil(across / 2), math.ceil(down / 2))


def _at_most(grey: Grey, longest: int) -> Grey:
    scale = min(longest / max(grey.shape), 1)
    return resized(grey, (max(round(grey.shape[0] * scale), 1), max(round(grey.shape[1] * scale), 1)))


def _encoded(grey: Grey, suffix: str) -> File:
    levels = np.round(np.clip(grey, 0, 1) * 255).astype(np.uint8)
    _, data = cv2.imencode(suffix, levels, [cv2.IMWRITE_JPEG_QUALITY, 92] if suffix == ".jpg" else [])
    return File.of(data.tobytes(), suffix)
