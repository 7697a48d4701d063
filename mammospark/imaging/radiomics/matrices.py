"""The texture matrices of a level map: an int32 image that holds 1 to `levels` in the lesion and 0 outside it."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

LevelMap = NDArray[np.int32]
Counts = NDArray[np.int64]

DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
"""Steps in rows and columns: across, down the diagonal, down, and down the other diagonal."""


@njit(cache=True)
def cooccurrence(grey: LevelMap, levels: int, distance: int) -> Counts:
    """Symmetric counts of pairs of lesion pixels `distance` steps apart, as direction x level x level.

    >>> cooccurrence(np.array([[1, 1, 2, 0]], np.int32), 2, 1)[0]
    array([[2, 1],
           [1, 0]])
    """
    rows, columns = grey.shape
    counts = np.zeros((4, levels, levels), np.int64)
    for direction in range(4):
        down, across = DIRECTIONS[direction][0] * distance, DIRECTIONS[direction][1] * distance
        for y in range(rows - down):
            for x in range(max(-across, 0), columns - max(across, 0)):
                first, second = grey[y, x], grey[y + down, x + across]
                if first > 0 and second > 0:
                    counts[direction, first - 1, second - 1] += 1
                    counts[direction, second - 1, first - 1] += 1
    return counts
