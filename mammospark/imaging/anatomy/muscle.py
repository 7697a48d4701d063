"""The pectoral muscle: a bright wedge in the top corner at the chest wall, behind a long smooth edge."""

from __future__ import annotations

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.anatomy.silhouette import COARSE, Silhouette, pixels, shrunk
from mammospark.records import Grey, Mask

_CLEAR = 3.3
_BENDS = (-0.4, -0.2, 0.0, 0.2, 0.4, 0.6, 0.8)


def pectoral(flat: Grey, found: Silhouette) -> Mask:
    """Empty unless the body fills the top corner and an edge crosses it, which neither does on a craniocaudal view."""
    score, width, height, bend = _edge(flat, found)
    if score < _CLEAR:
        return np.zeros(flat.shape, bool)
    down = np.minimum((np.arange(flat.shape[0]) + 0.5) / (COARSE * height), 1)
    reach = COARSE * width * (1 - down) * (1 + bend * down)
    return np.asarray((np.arange(flat.shape[1]) + 0.5 < reach[:, None]) & found.mask)


def _edge(flat: Grey, found: Silhouette) -> tuple[float, float, float, float]:
    small = cv2.GaussianBlur(shrunk(flat), (0, 0), 0.7)
    inside = shrunk(found.depth) > 3
    across, down = (-cv2.Sobel(small, cv2.CV_32F, *order) / 8 * inside for order in ((1, 0), (0, 1)))
    # Direction counts for more than strength, so that a faint long edge beats a bright short one.
    size = np.hypot(across, down) + np.float32(0.008)
    shoulder = int(inside[: pixels(8, COARSE)].sum(axis=1).max())
    widest = min(shoulder + 3, inside.shape[1]) if shoulder >= pixels(12, COARSE) else 0
    return _clearest_edge(across / size, down / size, widest)


@numba.njit(cache=True)
def _clearest_edge(
    across: NDArray[np.floating], down: NDArray[np.floating], widest: int
) -> tuple[float, float, float, float]:
    """The parabola from the top to the left side with the most gradient across it, for the root of its length.

    Returns that score, where it meets the top, where it meets the side, and its bend.
    """
    rows, columns = across.shape
    best = (0.0, 1.0, 1.0, 0.0)
    places, slopes = np.empty(rows), np.empty(rows)
    for height in range(16, int(0.9 * rows), 2):
        for bend in _BENDS:
            for row in range(height):
                share = (row + 0.5) / height
                places[row], slopes[row] = (1 - share) * (1 + bend * share), (1 - bend + 2 * bend * share) / height
            for width in range(max(5, height // 8), min(widest, int(1.1 * height))):
                total = 0.0
                for row in range(height):
                    column = min(int(width * places[row]), columns - 1)
                    total += across[row, column] + down[row, column] * width * slopes[row]
                score = total / np.sqrt(np.hypot(width, height))
                if score > best[0]:
                    best = (score, float(width), float(height), bend)
    return best
