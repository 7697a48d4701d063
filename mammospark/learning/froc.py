"""Lesions found against false marks per image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mammospark.learning.metrics import Estimate, Weights, bootstrap, ratio
from mammospark.records import Box, Detection

RATES = (0.25, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True)
class Search:
    """One image's detections. Those in an `ignored` box, a lesion of another type, count for nothing."""

    patient: str
    marks: Sequence[Box]
    detections: Sequence[Detection]
    ignored: Sequence[Box] = ()


class Froc:
    """A detection is a hit when its centre lies in the marked box; further hits on one mark are not false marks."""

    def __init__(self, searches: Sequence[Search]) -> None:
        self.patients = [search.patient for search in searches]
        self.marks = np.array([len(search.marks) for search in searches], float)
        events = []
        for image, search in enumerate(searches):
            for mark in search.marks:
                hits = [found.confidence for found in search.detections if mark.contains(*found.box.centre)]
                events += [(max(hits), image, 1)] if hits else []
            for found in search.detections:
                if not any(box.contains(*found.box.centre) for box in (*search.marks, *search.ignored)):
                    events.append((found.confidence, image, 0))
        confidence, images, self.hit = np.array(events, float).reshape(-1, 3).T
        self.image = images.astype(int)
        levels, self.rank = np.unique(-confidence, return_inverse=True)
        self.thresholds = np.r_[np.inf, -levels]

    def curve(self, weights: Weights | None = None) -> tuple[Weights, Weights]:
        """False marks per image, and the share of marks found, as the threshold falls."""
        weights = np.ones(len(self.marks)) if weights is None else weights
        false, found = (np.bincount(self.rank + 1, weights[self.image] * kind, 1) for kind in (1 - self.hit, self.hit))
        return np.cumsum(false) / weights.sum(), np.cumsum(found, dtype=np.float64) * ratio(1, weights @ self.marks)

    def sensitivity(self, rate: float) -> Estimate:
        """The share found at the lowest threshold that gives no more than `rate` false marks per image."""
        marked = {patient for patient, marks in zip(self.patients, self.marks, strict=True) if marks}
        return bootstrap(partial(self._found, rate), self.patients, len(marked))

    def threshold(self, rate: float) -> float:
        """The least confidence that `sensitivity` counts at this rate."""
        return float(self.thresholds[self.curve()[0] <= rate][-1])

    def _found(self, rate: float, weights: Weights) -> float:
        false, found = self.curve(weights)
        return float(found[false <= rate][-1])
