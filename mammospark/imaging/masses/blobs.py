"""Candidates: places on which the slopes of brightness converge from every side.

It is the idea of the iris filter (Kobatake and Murakami 1996). Slopes count nearly alike however steep they are, so a
faint mass ranks with a dense one. Convergence is the divergence of their smoothed field, which takes only separable
filters.
"""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.closeup import blurred
from mammospark.imaging.masses.relief import Relief, gradient
from mammospark.records import Grey

RADII_MM = 2.5 * 2 ** (np.arange(7) / 2)
_SATURATION = 1.5
"""The slope, in the breast's medians, that counts half."""
_ROUNDNESS = 0.6
"""At 0 a ridge scores half as much as a hill, and at 1 nothing."""
_DETAIL = 0.3


def convergence(relief: Relief, radius_mm: float) -> Grey:
    """On the relief's level 1: how well the slopes at about this distance point at each pixel."""
    level = 1 if radius_mm < 6 else 2 if radius_mm < 12 else 3
    x, y, length = relief.slopes(level, _DETAIL * radius_mm)
    weight = relief.covers[level] / (length + _SATURATION)
    sigma = 0.6 * radius_mm / relief.step(level)
    (xx, xy), (yx, yy) = (gradient(blurred(part * weight, sigma)) for part in (x, y))
    score = -(xx + yy + _ROUNDNESS * np.sqrt((xx - yy) ** 2 + (xy + yx) ** 2)) * np.float32(sigma)
    return np.asarray(cv2.resize(score, relief.pictures[1].shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def blobs(relief: Relief, most: int) -> Grey:
    """The strongest peaks over place and size, best first, as rows of x, y and radius in millimetres, and strength."""
    stack = np.stack([convergence(relief, radius) for radius in RADII_MM])
    near = np.stack([cv2.dilate(layer, np.ones((3, 3), np.uint8)) for layer in stack])
    peak = (stack >= near) & (stack > 1e-3) & (relief.covers[1] > 0.5)
    peak[1:] &= stack[1:] >= near[:-1]
    peak[:-1] &= stack[:-1] >= near[1:]
    places = np.array(np.unravel_index(np.flatnonzero(peak), peak.shape))
    places = places[:, np.argsort(-stack[tuple(places)], kind="stable")[:most]]
    size, row, column = (places[axis] + _between(stack, places, axis) for axis in range(3))
    radius = RADII_MM[0] * (RADII_MM[1] / RADII_MM[0]) ** size
    step = relief.step(1)
    return np.c_[(column + 0.5) * step, (row + 0.5) * step, radius, stack[tuple(places)]].astype(np.float32)


def _between(stack: Grey, places: np.ndarray, axis: int) -> Grey:
    """How far along an axis the top of a parabola lies from each peak; 0 at the stack's ends."""
    shift = np.eye(3, dtype=int)[:, [axis]] * ((places[axis] > 0) & (places[axis] < stack.shape[axis] - 1))
    before, at, after = (stack[tuple(places + way * shift)] for way in (-1, 0, 1))
    return np.asarray((after - before) / (2 * (2 * at - before - after) + 1e-9), np.float32)
