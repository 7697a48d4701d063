"""Cutting a lesion and its surroundings out of a frame, and taking its outline back."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.averaging import area_means
from mammospark.records import Box, Frame, Grey, Mark, Mask, Patch, Spacing

VERSION = 1
_MANY_PIXELS = 2_000_000


@dataclass(frozen=True, eq=False)
class Cut:
    """A patch, the given mask on its grid, and the window of the frame that it shows."""

    patch: Patch
    mask: Mask | None
    window: Box

    def contour(self, mask: Mask) -> NDArray[np.float64]:
        return contour(mask, self.window)


def contour(mask: Mask, window: Box) -> NDArray[np.float64]:
    """The border of the largest part of a mask that covers this window of a frame, as [x, y] in the frame's pixels.

    >>> contour(np.ones((2, 3), bool), Box(10, 20, 3, 2)).tolist()
    [[10.0, 20.0], [10.0, 21.0], [12.0, 21.0], [12.0, 20.0]]
    """
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    points = max(contours, key=cv2.contourArea)[:, 0, :]
    step = np.array([window.width / mask.shape[1], window.height / mask.shape[0]])
    return (points + 0.5) * step - 0.5 + (window.x, window.y)


def cut(frame: Frame, mark: Mark, *, context: float = 1.0, longest_side: int = 160, resample: bool = True) -> Cut:
    """The mark with `context` times its longest side round it, as far as the frame reaches.

    With `resample`, pixels are made square where the spacing is known, and shrunk until the box's longest side has at
    most `longest_side` of them, which bounds the cost of every later step.
    """
    box = mark.box
    row_mm, column_mm = (frame.spacing.row_mm, frame.spacing.column_mm) if frame.spacing else (1.0, 1.0)
    extent = max(box.width * column_mm, box.height * row_mm)
    window = box.grown(round(context * extent / column_mm), round(context * extent / row_mm)).clipped(frame.shape)
    inner = box.moved(-window.x, -window.y)
    mask = None if mark.mask is None else mark.mask_in(window)

    pitch = max(min(row_mm, column_mm), extent / longest_side)
    shape = max(round(window.height * row_mm / pitch), 1), max(round(window.width * column_mm / pitch), 1)
    pixels = resampled(frame, window, shape) if resample else frame.grey(window)
    if pixels.shape != (window.height, window.width):
        down, across = shape[0] / window.height, shape[1] / window.width
        left, top = min(round(inner.x * across), shape[1] - 1), min(round(inner.y * down), shape[0] - 1)
        right, bottom = round((inner.x + inner.width) * across), round((inner.y + inner.height) * down)
        inner = Box(left, top, max(right - left, 1), max(bottom - top, 1))
        if mask is not None:
            cover = resized(mask.astype(np.float32), shape)
            # A mask of a few specks must not vanish.
            mask = cover >= min(0.5, cover.max())
        row_mm, column_mm = row_mm / down, column_mm / across
    spacing = Spacing(row_mm, column_mm) if frame.spacing else None
    return Cut(Patch(pixels, inner, frame.modality, spacing, frame.greyscale.span), mask, window)


def resampled(frame: Frame, window: Box, shape: tuple[int, int], mirrored: bool = False) -> Grey:
    """A window's displayed brightness, `resized`. It is turned first, so that a mirror image gives the same bits."""
    stored = frame.pixels[window.slices]
    shrinks = shape[0] <= window.height and shape[1] <= window.width
    # On small frames, the kernel would never earn back its compilation.
    large = frame.shape[0] * frame.shape[1] > _MANY_PIXELS
    if large and shrinks and stored.ndim == 2 and stored.dtype in (np.uint8, np.uint16, np.int16):
        levels = np.arange(256**stored.itemsize, dtype=f"u{stored.itemsize}")
        return area_means(stored.view(levels.dtype), frame.greyscale(levels.view(stored.dtype)), shape, mirrored)
    return resized(frame.greyscale(stored[:, ::-1] if mirrored else stored), shape)


def resized(pixels: Grey, shape: tuple[int, int]) -> Grey:
    """Each axis on its own, by area where it shrinks and linearly where it grows, so that nothing aliases."""
    for rows, columns in ((pixels.shape[0], shape[1]), shape):
        if (rows, columns) != pixels.shape:
            method = cv2.INTER_AREA if rows * columns < pixels.size else cv2.INTER_LINEAR
            pixels = np.asarray(cv2.resize(pixels, (columns, rows), interpolation=method), np.float32)
    return pixels
