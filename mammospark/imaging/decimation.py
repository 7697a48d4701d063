"""A whole frame on a coarser grid of square pixels, and the way from one grid to the other."""

from __future__ import annotations

import math

from mammospark.imaging.patches import resampled
from mammospark.records import Box, Frame, Grey, InputError


def decimate(frame: Frame, pixel_mm: float) -> tuple[Grey, float]:
    """The frame averaged into pixels of `pixel_mm`, and their size: larger, where the frame has none so fine."""
    if frame.spacing is None:
        raise InputError(
            "detection works in millimetres and the pixel spacing is unknown: ingest again with --spacing-mm, or with "
            "row_spacing_mm and column_spacing_mm columns"
        )
    steps = frame.spacing.row_mm, frame.spacing.column_mm
    pixel_mm = max(pixel_mm, min(steps))
    rows, columns = (max(round(size * step / pixel_mm), 1) for size, step in zip(frame.shape, steps, strict=True))
    return resampled(frame, Box(0, 0, *frame.shape[::-1]), (rows, columns)), pixel_mm


def regridded(box: Box, source: tuple[int, ...], target: tuple[int, ...]) -> Box:
    """The least box that covers the same tissue, when an image of shape `source` is resampled to `target`.

    >>> regridded(Box(1, 2, 3, 4), (10, 10), (40, 25))
    Box(x=2, y=8, width=8, height=16)
    """
    left, top = box.x * target[1] // source[1], box.y * target[0] // source[0]
    right = math.ceil((box.x + box.width) * target[1] / source[1])
    bottom = math.ceil((box.y + box.height) * target[0] / source[0])
    return Box(left, top, right - left, bottom - top)
