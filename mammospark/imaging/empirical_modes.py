"""Two-dimensional empirical mode decomposition, for small pictures.

Envelopes are thin-plate splines through the extrema, the usual choice where a paper says only "surface interpolation".
"""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Picture = NDArray[np.float64]
MOST_SIFTS = 10
_EARLIER = np.array([[1, 1, 1], [1, 0, 0], [0, 0, 0]], np.uint8)
_LATER = _EARLIER[::-1, ::-1].copy()


def decompose(picture: Picture, modes: int, stop: float = 0.25) -> tuple[list[Picture], Picture]:
    """Up to `modes` modes, finest first, and the residue; they sum to the picture.

    Sifting takes away the mean of the upper and lower envelopes, until what it takes has less than the share `stop`
    of the energy. There are fewer modes when the residue has no waves left: under two maxima or two minima.
    """
    found: list[Picture] = []
    residue = picture
    while len(found) < modes:
        mode = residue
        for _ in range(MOST_SIFTS):
            peaks, pits = maxima(mode), maxima(-mode)
            if min(len(peaks), len(pits)) < 2:
                break
            trend = (envelope(mode, peaks) + envelope(mode, pits)) / 2
            settled = np.vdot(trend, trend) < stop * np.vdot(mode, mode)
            mode = mode - trend
            if settled:
                break
        if mode is residue:
            break
        found.append(mode)
        residue = residue - mode
    return found, residue


def maxima(picture: Picture) -> NDArray[np.intp]:
    """As rows of (row, column), the pixels above their eight neighbours. A flat top counts by its first pixel.

    >>> maxima(np.array([[0.0, 0, 0, 0], [0, 2, 2, 0], [0, 0, 0, 0], [0, 0, 0, 1]])).tolist()
    [[1, 1], [3, 3]]
    """
    # Rounding error must not make hills on flat ground.
    level = picture.round(6)
    earlier, later = cv2.dilate(level, _EARLIER), cv2.dilate(level, _LATER)
    return np.argwhere((level > earlier) & (level >= later) & (level > cv2.erode(level, _EARLIER | _LATER)))


def envelope(picture: Picture, points: NDArray[np.intp]) -> Picture:
    """The thin-plate spline through the picture's values at these points.

    Each corner is held at the value of the point nearest to it, as a free spline swings wide beyond its last points.
    """
    height, width = picture.shape
    corners = np.array([[0, 0], [0, width - 1], [height - 1, 0], [height - 1, width - 1]])
    distances = np.linalg.norm(corners[:, None] - points, axis=2)
    free = distances.min(axis=1) > 0
    values = picture[tuple(np.vstack([points, points[distances.argmin(axis=1)[free]]]).T)]
    rows, columns = np.vstack([points, corners[free]]).T

    splines = _splines(height, width)[rows, columns]
    plane = np.array([np.ones(len(rows)), rows, columns])
    system = np.block([[splines[:, rows, columns], plane.T], [plane, np.zeros((3, 3))]])
    weights = np.linalg.solve(system, np.append(values, np.zeros(3)))
    level, down, across = weights[-3:]
    bending = np.tensordot(weights[:-3], splines, axes=1)
    return bending + level + down * np.arange(height)[:, None] + across * np.arange(width)


@cache
def _splines(height: int, width: int) -> Picture:
    """[row, column] is the picture of r² log r round that pixel: each a view of one table, computed once."""
    squared = np.arange(1 - height, height)[:, None] ** 2 + np.arange(1 - width, width) ** 2
    return sliding_window_view(squared * np.log(np.maximum(squared, 1)) / 2, (height, width))[::-1, ::-1]
