"""A frame at a size that suits whole-breast work."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.records import Frame, Grey

LONGEST_SIDE = 1024


def reduced(pixels: NDArray[Any]) -> NDArray[Any]:
    """Stored values, averaged by area until no side is over `LONGEST_SIDE`. It covers the whole frame, edge to edge.

    >>> reduced(np.zeros((4096, 3328), np.uint16)).shape
    (1024, 832)
    """
    step = -(-max(pixels.shape[:2]) // LONGEST_SIDE)
    if step == 1:
        return pixels
    rows, columns = (max(round(side / step), 1) for side in pixels.shape[:2])
    if pixels.dtype not in (np.uint8, np.uint16, np.int16):
        pixels = pixels.astype(np.float32)
    return np.asarray(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA))


def overview(frame: Frame) -> Grey:
    """The displayed brightness of `reduced`. A frame from a lake has it stored, and decodes no tile for it."""
    stored = getattr(frame.pixels, "overview", None)
    return frame.greyscale(reduced(frame.pixels[:, :]) if stored is None else stored)
