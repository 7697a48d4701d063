"""From the detections on a breast's views to one number that ranks breasts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import expit

from mammospark.learning.calibration import Values

Index = NDArray[np.intp]
Sighting = tuple[float, float | None, str | None]
"""A detection's confidence, its `p_malignant` if it has one, and its lesion type."""

_UNSEEN = 0.003
"""The evidence of a view with no detection: a little less than that of the faintest one."""
_UNDIAGNOSED = 0.5


@dataclass(frozen=True)
class Sightings:
    """The detections of many breasts, as flat arrays. Every breast has a view, and a view may have no detection."""

    confidence: Values
    p_malignant: Values
    """NaN where there is no diagnosis."""
    calcification: NDArray[np.bool_]
    view: Index
    """For each detection."""
    breast: Index
    """For each view, ascending from 0."""

    @classmethod
    def of(cls, breasts: Sequence[Sequence[Sequence[Sighting]]]) -> Sightings:
        views = [view for breast in breasts for view in breast]
        found = [one for view in views for one in view]
        return cls(
            np.array([one[0] for one in found], float),
            np.array([one[1] for one in found], float),
            np.array([one[2] == "calcification" for one in found], bool),
            np.repeat(np.arange(len(views)), [len(view) for view in views]),
            np.repeat(np.arange(len(breasts)), [len(breast) for breast in breasts]),
        )


@dataclass(frozen=True)
class Suspicion:
    """A view's evidence is the sum, over its detections, of confidence x p_malignant, each to a learned power.

    The form is what lets it travel: whatever it was fitted on, more evidence never lowers a breast's rank. So a set
    with no normal breast, where confidence says little, still gives a score that ranks normal breasts last.

    >>> both, one, none = [[(0.9, 0.9, "mass")]] * 2, [[(0.9, 0.9, "mass")], []], [[], []]
    >>> Suspicion()(Sightings.of([both, one, none])).round(3)
    array([0.448, 0.167, 0.003])
    """

    confidence: float = 1.0
    malignancy: float = 1.0
    calcification: float = 0.0
    """The logarithm of a cluster's weight beside a mass."""
    agreement: float = 0.5
    """At 0 the most suspicious view decides; at 1 all count alike, so that what only one shows counts for less."""

    def log_odds(self, seen: Sightings) -> Values:
        p_malignant = np.nan_to_num(seen.p_malignant, nan=_UNDIAGNOSED)
        weights = np.exp(self.calcification * seen.calcification)
        evidence = weights * seen.confidence**self.confidence * p_malignant**self.malignancy
        views = np.log(_UNSEEN**self.confidence + np.bincount(seen.view, evidence, len(seen.breast)))
        mean = np.bincount(seen.breast, views) / np.bincount(seen.breast)
        most = np.maximum.reduceat(views, np.flatnonzero(np.diff(seen.breast, prepend=-1))) if len(views) else views
        return np.asarray(most + self.agreement * (mean - most))

    def __call__(self, seen: Sightings) -> Values:
        return expit(self.log_odds(seen))

    @classmethod
    def fit(cls, seen: Sightings, cases: Verdicts) -> Suspicion:
        """By maximum likelihood, held near the plain product until there are cancers enough to show better."""
        usual, leeway = np.array([*astuple(cls()), 1.0]), np.array([0.25, 0.25, 1.0, 0.25, 1.0])

        def loss(trial: Values) -> float:
            odds = trial[4] * cls(*trial[:4]).log_odds(seen) + trial[5]
            return cases.loss(odds) + float((((trial[:5] - usual) / leeway) ** 2).sum() / 2)

        bounds = [(0.5, 2), (0.5, 2), (-3, 3), (0, 1), (0.05, 5), (None, None)]
        return cls(*map(float, minimize(loss, [*usual, 0], bounds=bounds).x[:4]))


@dataclass(frozen=True)
class Verdicts:
    """What is known of some breasts. A case is one breast, or the breasts of a study whose cancer has no known side."""

    case: Index
    """For each breast, from 0; -1 for one that is left out."""
    cancer: NDArray[np.bool_]
    """For each case."""

    @classmethod
    def of(cls, cases: ArrayLike, cancer: ArrayLike, among: ArrayLike = True) -> Verdicts:
        kept = np.broadcast_to(np.asarray(among, bool), np.shape(cancer))
        case = np.full(len(kept), -1)
        _, first, case[kept] = np.unique(np.asarray(cases)[kept], return_index=True, return_inverse=True)
        return cls(case, np.asarray(cancer, bool)[kept][first])

    def chance(self, log_odds: Values) -> Values:
        """That a case holds a cancer, in any of its breasts."""
        return -np.expm1(-self._hazard(log_odds))

    def most(self, scores: Values) -> Values:
        most = np.full(len(self.cancer) + 1, -np.inf)
        np.maximum.at(most, self.case, scores)
        return most[:-1]

    def loss(self, log_odds: Values, weights: Values | float = 1.0) -> float:
        hazard = self._hazard(log_odds)
        return float((weights * np.where(self.cancer, -np.log(1e-300 - np.expm1(-hazard)), hazard)).sum())

    def _hazard(self, log_odds: Values) -> Values:
        return np.asarray(np.bincount(self.case + 1, np.logaddexp(0, log_odds), len(self.cancer) + 1)[1:], float)
