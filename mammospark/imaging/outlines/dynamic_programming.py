"""The closed path round the box's centre that best follows the lesion's edge. Needs no training."""

from __future__ import annotations

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.rays import enclosed, lesion_picture, unrolled
from mammospark.records import Grey, Mask, Patch

VERSION = 1

RAYS = 64
RADII = np.linspace(0.03, 1.5, 50, dtype=np.float32)
LONGEST_STEP = 4


def outline(patch: Patch) -> Mask:
    """Polar dynamic programming, after Timp and Karssemeijer (2004)."""
    rays = unrolled(cv2.GaussianBlur(lesion_picture(patch, patch.box), (0, 0), 1.0), RAYS, RADII)
    rays /= rays.std() + 1e-6
    edge = -np.gradient(rays, axis=1) * 3
    cost = -edge + 4 * (RADII - 0.88) ** 2
    return enclosed(RADII[cheapest_loop(cost.astype(np.float32), 0.1)], patch)


@numba.njit(cache=True)
def cheapest_loop(cost: Grey, stiffness: float) -> NDArray[np.int64]:
    """One column for each row of `cost`, where rows wrap round and a step of n columns costs `stiffness` n^2."""
    rays, radii = cost.shape
    total = np.zeros(radii)
    came_from = np.zeros((3 * rays, radii), np.int64)
    for row in range(3 * rays):
        before = total.copy()
        for here in range(radii):
            best = np.inf
            for there in range(max(here - LONGEST_STEP, 0), min(here + LONGEST_STEP + 1, radii)):
                offer = before[there] + stiffness * (here - there) ** 2
                if offer < best:
                    best, came_from[row, here] = offer, there
            total[here] = best + cost[row % rays, here]
    path = np.zeros(3 * rays, np.int64)
    path[-1] = np.argmin(total)
    for row in range(3 * rays - 1, 0, -1):
        path[row - 1] = came_from[row, path[row]]
    return path[rays : 2 * rays]
