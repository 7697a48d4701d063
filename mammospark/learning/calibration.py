"""From a classifier's scores to probabilities, a threshold, and one probability for several views."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

Values = NDArray[np.float64]


def log_odds(p: ArrayLike) -> Values:
    return logit(np.clip(np.asarray(p, float), 1e-6, 1 - 1e-6))


def logistic_fit(scores: Values, targets: Values, weights: Values) -> tuple[float, float]:
    """Slope and intercept of a logistic regression on one score, by Newton's method.

    The bootstrap calls this thousands of times, which scikit-learn's set-up cost would not allow.
    """
    design = np.stack([scores, np.ones_like(scores)])
    line = np.zeros(2)
    for _ in range(50):
        p = expit(line @ design)
        curvature = (design * (weights * p * (1 - p))) @ design.T + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, design @ (weights * (targets - p)))
        line += step
        if np.abs(step).max() < 1e-7:
            break
    return float(line[0]), float(line[1])


@dataclass(frozen=True)
class Calibration:
    """Platt's sigmoid, and the threshold on its probabilities."""

    slope: float
    intercept: float
    threshold: float

    @classmethod
    def fit(cls, scores: Values, malignant: NDArray[np.bool_], sensitivity: float) -> Calibration:
        """`scores` must come from rows that the classifier did not train on."""
        positives, negatives = malignant.sum(), (~malignant).sum()
        # Platt's targets stay clear of 0 and 1, so that a small, separable sample gives no certainty.
        targets = np.where(malignant, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        slope, intercept = logistic_fit(scores, targets, np.ones(len(scores)))
        if slope <= 0:
            # The scores are noise. Answer with the prevalence, and never turn the ranking round.
            slope = 1e-3 / max(float(scores.std()), 1e-9)
            intercept = float(logit(targets.mean())) - slope * float(scores.mean())
        return cls(slope, intercept, threshold_for(expit(slope * scores + intercept)[malignant], sensitivity))

    def log_odds(self, scores: Values) -> Values:
        return self.slope * scores + self.intercept

    def __call__(self, scores: Values) -> Values:
        return expit(self.log_odds(scores))


def threshold_for(malignant_scores: Values, sensitivity: float) -> float:
    """The highest threshold that a new cancer reaches with this chance, or the lowest score if there are too few.

    A new cancer is equally likely to take each of the n + 1 ranks among n known ones.

    >>> threshold_for(np.arange(1.0, 20.0), 0.9)
    2.0
    """
    missed = int((1 - sensitivity) * (len(malignant_scores) + 1) + 1e-9)
    return float(np.sort(malignant_scores)[max(missed - 1, 0)])


@dataclass(frozen=True)
class ViewPooling:
    """Adds up the evidence of a lesion's views, discounted by how much they repeat each other.

    One view gives back its own probability; any number of them count for at most 1 / `correlation` independent ones.

    >>> ViewPooling(prior=0.0, correlation=1.0)(np.array([2.0, 2.0]), views=np.array([1, 5])).round(3)
    array([0.881, 0.881])
    """

    prior: float
    correlation: float

    @classmethod
    def fit(cls, mean_log_odds: Values, views: NDArray[np.int64], malignant: NDArray[np.bool_]) -> ViewPooling:
        def loss(pooling: ViewPooling) -> float:
            p = pooling(mean_log_odds, views)
            return -float(np.log(np.where(malignant, p, 1 - p) + 1e-12).sum())

        # With single views all candidates tie, and the first, the plain mean, wins.
        prior = float(log_odds(malignant.mean()))
        return min((cls(prior, float(correlation)) for correlation in np.linspace(1, 0.4, 13)), key=loss)

    def __call__(self, mean_log_odds: Values, views: NDArray[np.int64]) -> Values:
        return expit(self.prior + (mean_log_odds - self.prior) * views / (1 + (views - 1) * self.correlation))
