"""The closed path round the box's centre that best follows the lesion's edge. Needs no training."""

from __future__ import annotations

import numba
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.closeup import blurred
from mammospark.imaging.rays import directions, enclosed, lesion_picture, unrolled
from mammospark.records import Grey, Mask, Patch

VERSION = 1

RAYS = 64
RADII = np.linspace(0.03, 1.5, 50, dtype=np.float32)
LONGEST_STEP = 4
STIFFNESS = 0.2
USUAL_RADIUS = {"US": 0.88, "MG": 0.82}
"""Where the border mostly lies in a drawn box. People leave more room round a mass whose edge fades out."""


def outline(patch: Patch) -> Mask:
    """Polar dynamic programming, with costs for the edge, the brightness and the expected size."""
    return enclosed(radii(patch), patch)


def radii(patch: Patch, count: int = RAYS) -> Grey:
    """The outline as `count` radii from the box's centre."""
    rays = unrolled(blurred(lesion_picture(patch, patch.box), 1.0), RAYS, RADII)
    across, down = directions(RAYS)
    outside = (RADII > 1.0) & (RADII < 1.3)
    if patch.modality == "MG":
        # The breast thins towards the skin, and that slope would pass for one side of the mass.
        ring = rays[:, outside].mean(axis=1)
        slope = 2 * (across * np.mean(ring * across) + down * np.mean(ring * down)) / RADII[outside].mean()
        rays = rays - np.outer(slope, RADII)

    edge = -np.gradient(rays, axis=1)
    edge /= np.abs(edge).mean() + 1e-6
    lesion, tissue = rays[:, RADII < 0.6].mean(), rays[:, outside].mean()
    belonging = np.tanh((2 * rays - lesion - tissue) / (abs(lesion - tissue) + 0.2 * rays.std() + 1e-6))
    beyond_box = np.maximum(RADII - 1 / np.maximum(np.abs(across), np.abs(down))[:, None], 0)
    expected = 10 * (RADII - USUAL_RADIUS[str(patch.modality)]) ** 2 + 120 * beyond_box**2
    cost = (expected - edge - 0.15 * np.cumsum(belonging, axis=1)).astype(np.float32)

    path = RADII[cheapest_loop(cost, STIFFNESS)]
    smooth = (np.roll(path, 1) + 2 * path + np.roll(path, -1)) / 4
    wanted, known = ((np.arange(n) + 0.5) / n for n in (count, RAYS))
    return np.interp(wanted, known, smooth, period=1).astype(np.float32)


def cheapest_loop(cost: Grey, stiffness: float) -> NDArray[np.int64]:
    """One column for each row of `cost`, where rows wrap round and a step of n columns costs `stiffness` n^2.

    The path runs three laps and the middle one is kept, which has forgotten both free ends and so closes on itself.
    """
    rays = len(cost)
    totals, came_from = np.zeros((3 * rays + 1, cost.shape[1])), np.zeros((3 * rays, cost.shape[1]), np.int64)
    # Whatever is quick in numpy stays out of the kernel, where it would be slow to compile.
    _accumulate(cost, stiffness, totals, came_from)
    path = [totals[-1].argmin()]
    for choices in came_from[:rays:-1]:
        path.append(choices[path[-1]])
    return np.array(path[: -rays - 1 : -1])


@numba.njit(cache=True)
def _accumulate(cost: Grey, stiffness: float, totals: NDArray[np.float64], came_from: NDArray[np.int64]) -> None:
    rays, radii = cost.shape
    for row in range(len(came_from)):
        for here in range(radii):
            best = np.inf
            for there in range(max(here - LONGEST_STEP, 0), min(here + LONGEST_STEP + 1, radii)):
                offer = totals[row, there] + stiffness * ((here - there) * (here - there))
                if offer < best:
                    best, came_from[row, here] = offer, there
            totals[row + 1, here] = best + cost[row % rays, here]
