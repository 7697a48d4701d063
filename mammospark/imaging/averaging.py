"""Stored values to displayed brightness on a coarser grid, in one pass with no full-size copy."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from mammospark.records import Grey

Places = NDArray[np.uint32]


def area_means(stored: NDArray[Any], table: Grey, shape: tuple[int, int], mirrored: bool = False) -> Grey:
    """`table[stored]` averaged by area to a shape that is no larger. The table must cover every value of the type.

    A mirror image that is `mirrored` back goes through the very same arithmetic.

    >>> area_means(np.array([[0, 1, 2]], np.uint8), np.arange(256, dtype=np.float32) * 3, (1, 2)).round(5).tolist()
    [[1.0, 5.0]]
    """
    columns, shares = _taps(stored.shape[1], shape[1])
    means = np.empty(shape, np.float32)
    rows, weights = _taps(len(stored), shape[0])
    _average(stored, table, rows, weights, stored.shape[1] - 1 - columns if mirrored else columns, shares, means)
    return means


def _taps(old: int, new: int) -> tuple[Places, Grey]:
    """The old pixels under each new one, and their shares of it, as taps x new pixels. Taps come in threes."""
    edges = np.arange(new + 1) * old
    taps = int((-(-edges[1:] // new) - edges[:-1] // new).max())
    pixels = edges[:-1] // new + np.arange(taps + -taps % 3)[:, None]
    overlaps = np.maximum(np.minimum((pixels + 1) * new, edges[1:]) - np.maximum(pixels * new, edges[:-1]), 0)
    return np.minimum(pixels, old - 1).astype(np.uint32), (overlaps / old).astype(np.float32)


@numba.njit(cache=True)
def _average(
    stored: NDArray[Any], table: Grey, rows: Places, weights: Grey, columns: Places, shares: Grey, means: Grey
) -> None:
    """Rows are mixed first, as that runs on vectors and leaves fewer rows for the scalar work across."""
    line, mixed = np.empty(stored.shape[1], np.float32), np.empty(stored.shape[1], np.float32)
    looked_up = -1
    for y in range(len(means)):
        for tap in range(len(rows)):
            row, weight = rows[tap, y], weights[tap, y]
            if weight == 0:
                break
            if row != looked_up:
                looked_up, values = row, stored[row]
                for x in range(len(line)):
                    line[x] = table[values[x]]
            for x in range(len(line)):
                mixed[x] = weight * line[x] + (mixed[x] if tap else np.float32(0))
        result = means[y]
        for tap in range(0, len(columns), 3):
            for x in range(len(result)):
                total = shares[tap, x] * mixed[columns[tap, x]] + shares[tap + 1, x] * mixed[columns[tap + 1, x]]
                total += shares[tap + 2, x] * mixed[columns[tap + 2, x]]
                result[x] = result[x] + total if tap else total
