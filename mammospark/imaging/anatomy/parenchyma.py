"""The pattern of the tissue: fat shows thin bright strands on a dark ground, and gland shows clouds."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.records import Grey, Mask

_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_UNIFORM = np.array(
    [code.bit_count() if (code ^ (code >> 1 | (code & 1) << 7)).bit_count() <= 2 else 9 for code in range(256)]
)


def binary_patterns(picture: Grey, region: Mask) -> NDArray[np.float64]:
    """Shares of pixels with an unbroken arc of 0 to 8 brighter neighbours, and then of all others (Ojala et al. 2002).

    No rising curve of brightness changes them.

    >>> ramp = np.tile(np.arange(5, dtype=np.float32), (5, 1))
    >>> int(binary_patterns(ramp, ramp >= 0).argmax())
    3
    """
    rows, columns = picture.shape
    padded = np.pad(picture, 1, mode="edge")
    codes = np.zeros(picture.shape, np.uint8)
    for bit, (row, column) in enumerate(_RING):
        codes |= (padded[row : row + rows, column : column + columns] > picture).view(np.uint8) << bit
    return np.bincount(_UNIFORM[codes[region]], minlength=10) / region.sum()


def granulometry(picture: Grey, region: Mask, sides: tuple[int, ...]) -> NDArray[np.float64]:
    """The mean brightness that each wider square takes away in an opening, and then what each adds in a closing."""
    means = [
        [picture[region].mean()]
        + [cv2.morphologyEx(picture, step, np.ones((side, side), np.uint8))[region].mean() for side in sides]
        for step in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE)
    ]
    return np.abs(np.diff(np.array(means, float))).ravel()
