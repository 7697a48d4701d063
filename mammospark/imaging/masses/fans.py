"""What lies in each sector and ring round a candidate, with radii counted in its own outline's."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.closeup import blurred
from mammospark.imaging.masses.relief import Relief, gradient
from mammospark.imaging.masses.rims import ACROSS, DOWN, RAYS, Rims, sampled
from mammospark.records import Grey

SECTORS = 12
RINGS = np.array([0.0, 0.4, 0.7, 0.9, 1.1, 1.4, 1.9, 2.6], np.float32)
"""Their limits; the outline is at 1."""
SCALES = ((0, 0.35), (0, 0.8), (1, 1.7))
"""The relief's level and the width in millimetres of the Gaussian at which slopes and lines are taken."""
AT_EACH_SCALE = ("inward", "steepness", "radial_lines", "oblique_lines", "line_strength", "crest")
CHANNELS = ("seen", "brightness", "brightness_squared", *(f"{name}_{n}" for n in range(3) for name in AT_EACH_SCALE))
_PER_RING = 4
_SHARES = np.interp((np.arange((len(RINGS) - 1) * _PER_RING) + 0.5) / _PER_RING, range(len(RINGS)), RINGS)


def fans(relief: Relief, rims: Rims) -> Grey:
    """Candidates x `CHANNELS` x `SECTORS` x rings. Every channel is 0 outside the breast, and `seen` is 1 inside.

    Brightness is counted from the candidate's mean, and everything in units of what is typical of this breast.
    """
    points = rims.points(_SHARES.astype(np.float32))
    seen = sampled(relief.covers[0], relief.step(0), points, cv2.BORDER_CONSTANT)
    brightness = sampled(relief.pictures[1], relief.step(1), points)
    brightness -= brightness.mean(axis=(1, 2), keepdims=True)
    brightness /= relief.typical(np.abs(relief.pictures[2] - blurred(relief.pictures[2], 8 / relief.step(2))), 2)
    channels = [np.ones_like(seen), brightness, brightness**2]
    for level, sigma_mm in SCALES:
        channels += _slopes_and_lines(relief, level, sigma_mm, points)
    over_rays, over_radii = _pooling(SECTORS, RAYS // SECTORS).T, _pooling(len(RINGS) - 1, _PER_RING)
    return np.stack([over_rays @ ((channel * seen) @ over_radii) for channel in channels], axis=1)


def _slopes_and_lines(relief: Relief, level: int, sigma_mm: float, points: tuple[Grey, Grey]) -> list[Grey]:
    slope_x, slope_y, _ = relief.slopes(level, sigma_mm)
    (xx, xy), yy = gradient(slope_x), gradient(slope_y)[1]
    # A line's direction as the cosine and sine of twice its angle, so that its two ends agree.
    straight, slanted = xx - yy, 2 * xy
    unit = relief.typical(np.sqrt(straight**2 + slanted**2), level)
    x, y, straight, slanted, crest = (
        sampled(part, relief.step(level), points) for part in (slope_x, slope_y, straight, slanted, -(xx + yy))
    )
    steepness, strength, crest = np.sqrt(x * x + y * y), np.sqrt(straight**2 + slanted**2) / unit, crest / unit
    # A dark line curves the other way; near 0 it is an edge's flank, and counts for neither.
    weight = crest / (np.abs(crest) + 0.3) / (unit * (strength + 1))
    cosine, sine = (ACROSS**2 - DOWN**2)[:, None], (2 * ACROSS * DOWN)[:, None]
    return [
        -(x * ACROSS[:, None] + y * DOWN[:, None]) / (steepness + 0.7),
        np.log(steepness + 0.5),
        (straight * cosine + slanted * sine) * weight,
        (slanted * cosine - straight * sine) * weight,
        np.log(strength + 0.5),
        crest / (np.abs(crest) + 1),
    ]


def _pooling(groups: int, size: int) -> Grey:
    return np.asarray(np.repeat(np.eye(groups), size, axis=0) / size, np.float32)
