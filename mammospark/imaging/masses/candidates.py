"""A breast's candidates for a mass, outlined and measured."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.anatomy import Breast
from mammospark.imaging.masses.blobs import blobs
from mammospark.imaging.masses.description import described
from mammospark.imaging.masses.fans import fans
from mammospark.imaging.masses.relief import Relief
from mammospark.imaging.masses.rims import Rims, fitted_rims
from mammospark.imaging.masses.setting import setting
from mammospark.records import Grey

CANDIDATES = 36
_BORDER_MM = 1.2
"""Left out along the skin and the film's edge, both of which are often a bright line."""
_PROMISE = {
    "convergence": 9.0,
    "height_ring_3": 1.3,
    "line_strength_0_ring_1": -3.6,
    "radial_lines_2_ring_3": 4.6,
    "crest_2_ring_4": -3.6,
    "forward": -2.4,
}
"""Round, raised, smooth inside, with lines that run into it, a trough round it, and away from the nipple's ducts."""


@dataclass(frozen=True, eq=False)
class Candidates:
    rims: Rims
    features: dict[str, Grey]

    @property
    def promise(self) -> Grey:
        """A rough score that needs no training, for choosing the few candidates that are worth a costly look."""
        return np.asarray(sum(weight * self.features[name] for name, weight in _PROMISE.items()), np.float32)


def candidates(breast: Breast) -> Candidates | None:
    """None where there is no breast, or nothing in it that is brighter than its surroundings."""
    width = 2 * round(_BORDER_MM / breast.pixel_mm) + 1
    tissue = cv2.erode(breast.mask.astype(np.uint8), np.ones((width, width), np.uint8), borderValue=(0,)) > 0
    if not tissue.any():
        return None
    relief = Relief.of(breast.flat, tissue, breast.pixel_mm)
    peaks = blobs(relief, CANDIDATES)
    if not len(peaks):
        return None
    rims = fitted_rims(relief, peaks)
    return Candidates(rims, described(peaks, rims, fans(relief, rims)) | setting(breast, rims))


def groups(bounds: Grey, scores: Grey) -> Iterator[NDArray[np.intp]]:
    """The candidates that are one place, the best group first and its best member first. `bounds` are `Rims.bounds`.

    >>> bounds = np.array([[0, 0, 8, 8], [30, 0, 38, 8], [1, 1, 11, 11]], np.float32)
    >>> [group.tolist() for group in groups(bounds, np.array([1, 2, 3]))]
    [[2, 0], [1]]
    """
    centres, radii = (bounds[:, :2] + bounds[:, 2:]) / 2, (bounds[:, 2:] - bounds[:, :2]).mean(axis=1) / 2
    left = np.argsort(-scores, kind="stable")
    while len(left):
        near = np.hypot(*(centres[left] - centres[left[0]]).T) < 1.2 * np.maximum(radii[left], radii[left[0]]) + 1
        yield left[near]
        left = left[~near]
