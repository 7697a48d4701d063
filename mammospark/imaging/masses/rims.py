"""A smooth outline for every candidate at once, as one radius for each direction.

Each radius is a weighted mean and never a choice, so an outline moves only a little when the image changes a little.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mammospark.imaging.masses.relief import Relief
from mammospark.imaging.rays import directions
from mammospark.records import Grey

RAYS = 48
ACROSS, DOWN = directions(RAYS)
_REACH = np.linspace(np.log(0.45), np.log(3.0), 24, dtype=np.float32)
"""Logarithms of the radii that are tried, in units of the first guess."""
_TRUST = 8.0
"""The log odds that a steep slope, pointing straight inwards, gives to a radius."""


@dataclass(frozen=True, eq=False)
class Rims:
    """In millimetres: `centres` is candidates x 2, as x and y, and `radii` is candidates x `RAYS`."""

    centres: Grey
    radii: Grey

    @property
    def size(self) -> Grey:
        """The radius of a disc with the same area."""
        return np.asarray(np.sqrt(np.mean(self.radii**2, axis=1)), np.float32)

    def points(self, shares: Grey) -> tuple[Grey, Grey]:
        """The x and y at these multiples of each radius, as candidates x rays x shares."""
        reach = self.radii[:, :, None] * shares
        x, y = self.centres.T[:, :, None, None]
        return x + reach * ACROSS[:, None], y + reach * DOWN[:, None]

    def bounds(self) -> Grey:
        """Rows of left, top, right and bottom."""
        x, y = (part[:, :, 0] for part in self.points(np.ones(1, np.float32)))
        return np.c_[x.min(axis=1), y.min(axis=1), x.max(axis=1), y.max(axis=1)]


def sampled(values: Grey, step_mm: float, points: tuple[Grey, Grey], border: int = cv2.BORDER_REPLICATE) -> Grey:
    """A map with pixels of `step_mm`, read at points given in millimetres from its top left corner."""
    x, y = (part.reshape(len(part), -1) / np.float32(step_mm) - np.float32(0.5) for part in points)
    return np.asarray(cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=border), np.float32).reshape(points[0].shape)


def fitted_rims(relief: Relief, blobs: Grey) -> Rims:
    """From each blob's centre, then once more from the middle of the outline that this gave."""
    x, y, length = relief.slopes(1, 0.8)
    weight = relief.covers[1] / (length + 2.5)
    field = x * weight, y * weight
    rims = Rims(blobs[:, :2], np.repeat(1.2 * blobs[:, 2:3], RAYS, axis=1))
    rims = _traced(field, relief.step(1), rims, 0.5)
    # A circle's centre lies off by twice the mean of its radii as vectors.
    centres = rims.centres + 2 * rims.radii @ np.c_[ACROSS, DOWN] / RAYS
    return _traced(field, relief.step(1), Rims(centres, np.repeat(rims.size[:, None], RAYS, axis=1)), 0.35)


def _traced(field: tuple[Grey, Grey], step_mm: float, guess: Rims, doubt: float) -> Rims:
    """First one radius for all rays, then for ever narrower fans of them, each near the radius found before."""
    points = guess.points(np.exp(_REACH))
    x, y = (sampled(part, step_mm, points) for part in field)
    inward = -(x * ACROSS[:, None] + y * DOWN[:, None])
    reach = np.zeros((len(inward), RAYS, 1), np.float32)
    for fan, leeway in ((RAYS, doubt), (4.0, 0.25), (1.5, 0.13)):
        odds = _TRUST * (_round_the_circle(fan) @ inward) - (_REACH - reach) ** 2 / np.float32(2 * leeway**2)
        chance = np.exp(odds - odds.max(axis=2, keepdims=True))
        reach = _round_the_circle(1.5) @ (chance @ _REACH / chance.sum(axis=2))[:, :, None]
    return Rims(guess.centres, guess.radii * np.exp(reach[:, :, 0]))


def _round_the_circle(sigma: float) -> Grey:
    """The matrix that smooths over neighbouring rays."""
    apart = np.abs((np.arange(RAYS)[:, None] - np.arange(RAYS) + RAYS // 2) % RAYS - RAYS // 2)
    weights = np.exp(-0.5 * np.minimum(apart / sigma, 6) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
