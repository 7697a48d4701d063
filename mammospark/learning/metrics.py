"""Figures of merit, each with a 95% interval from a bootstrap over patients.

A statistic takes one weight for each row: how often its patient was drawn. No resample is ever copied or sorted again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from mammospark.learning.calibration import log_odds, logistic_fit

Weights = NDArray[np.float64]
Statistic = Callable[[Weights], float]
RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        """
        >>> f"{Estimate(0.9, 0.85, 0.951)}"
        '0.900 (0.850 to 0.951)'
        """
        spec = spec or ".3f"
        return "undefined" if np.isnan(self.value) else f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def __str__(self) -> str:
        return format(self)


def bootstrap(statistic: Statistic, patients: ArrayLike, trials: int = 0) -> Estimate:
    """The percentile interval. A patient's rows are drawn together, since they are not independent.

    Resampling a share of 0 or 1, or of one patient, gives no width at all. Given the number of patients that the share
    rests on as `trials`, the exact binomial interval takes its place.

    >>> f"{bootstrap(mean_of([1] * 10), range(10), trials=10)}"
    '1.000 (0.692 to 1.000)'
    """
    names, patient = np.unique(np.asarray(patients), return_inverse=True)
    value = statistic(np.ones(len(patient)))
    if np.isnan(value):
        return Estimate(np.nan, np.nan, np.nan)
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(len(names), size=len(names)), minlength=len(names)) for _ in range(RESAMPLES))
    low, high = np.nanpercentile([statistic(drawn[patient].astype(float)) for drawn in draws], [2.5, 97.5])
    if trials and high - low < 1e-12:
        right, wrong = value * trials, (1 - value) * trials
        low = betaincinv(right, wrong + 1, 0.025) if right > 0 else 0
        high = betaincinv(right + 1, wrong, 0.975) if wrong > 0 else 1
    return Estimate(float(value), float(low), float(high))


def ratio(above: Any, below: Any) -> float:
    return float(above / below) if below > 0 else np.nan


def mean_of(values: ArrayLike, among: ArrayLike = True) -> Statistic:
    counted = np.broadcast_to(np.asarray(among, float), np.shape(values))
    summed = np.asarray(values, float) * counted
    return lambda weights: ratio(weights @ summed, weights @ counted)


def tally_of(malignant: ArrayLike, scores: ArrayLike) -> Callable[[Weights], tuple[NDArray[Any], NDArray[Any]]]:
    """The weight of malignant and of benign rows at each distinct score, lowest first."""
    positive = np.asarray(malignant, float)
    rank = np.unique(np.asarray(scores, float), return_inverse=True)[1]
    return lambda weights: (np.bincount(rank, weights * positive), np.bincount(rank, weights * (1 - positive)))


def auc_of(malignant: ArrayLike, scores: ArrayLike) -> Statistic:
    """The chance that a malignant row outscores a benign one; ties count half.

    >>> auc_of([0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9])(np.ones(4))
    0.875
    """
    tally = tally_of(malignant, scores)

    def statistic(weights: Weights) -> float:
        positive, negative = tally(weights)
        return ratio(positive @ (np.cumsum(negative) - negative / 2), positive.sum() * negative.sum())

    return statistic


def specificity_at(sensitivity: float, malignant: ArrayLike, scores: ArrayLike) -> Statistic:
    """The share of benign rows below the highest threshold that keeps this sensitivity on these same rows."""
    tally = tally_of(malignant, scores)

    def statistic(weights: Weights) -> float:
        positive, negative = tally(weights)
        cleared = np.cumsum(positive) <= (1 - sensitivity) * positive.sum() + 1e-9
        return ratio(negative[cleared].sum(), negative.sum()) if positive.any() else np.nan

    return statistic


def auc(malignant: ArrayLike, scores: ArrayLike, patients: ArrayLike) -> Estimate:
    truth = np.asarray(malignant, bool)
    return bootstrap(auc_of(truth, scores), patients, min(_counted(patients, truth), _counted(patients, ~truth)))


def share(holds: ArrayLike, patients: ArrayLike, among: ArrayLike = True) -> Estimate:
    return bootstrap(mean_of(holds, among), patients, _counted(patients, among))


def _counted(patients: ArrayLike, among: ArrayLike) -> int:
    return len(np.unique(np.asarray(patients)[np.broadcast_to(np.asarray(among, bool), np.shape(patients))]))


def auc_difference(malignant: ArrayLike, first: ArrayLike, second: ArrayLike, patients: ArrayLike) -> Estimate:
    """First minus second, paired: both are judged on each resample."""
    one, other = auc_of(malignant, first), auc_of(malignant, second)
    return bootstrap(lambda weights: one(weights) - other(weights), patients)


def diagnostic_metrics(
    malignant: ArrayLike, p_malignant: ArrayLike, flagged: ArrayLike, patients: ArrayLike
) -> dict[str, Estimate]:
    """Ranking, calibration, and the results at a threshold that was set beforehand (`flagged`)."""
    truth, p, called = np.asarray(malignant, bool), np.asarray(p_malignant, float), np.asarray(flagged, bool)
    odds = log_odds(p)
    return {
        "auc": auc(truth, p, patients),
        "sensitivity": share(called, patients, among=truth),
        "specificity": share(~called, patients, among=~truth),
        "ppv": share(truth, patients, among=called),
        "npv": share(~truth, patients, among=~called),
        "biopsies_avoided_at_98": bootstrap(specificity_at(0.98, truth, p), patients, _counted(patients, ~truth)),
        "brier": bootstrap(mean_of((p - truth) ** 2), patients),
        "calibration_slope": bootstrap(lambda weights: _calibration_slope(odds, truth, weights), patients),
        "observed_to_expected": bootstrap(lambda weights: ratio(weights @ truth, weights @ p), patients),
    }


def _calibration_slope(odds: Weights, truth: NDArray[np.bool_], weights: Weights) -> float:
    """1 when probabilities are as bold as they should be. It does not exist unless the classes overlap."""
    positive, negative = odds[truth & (weights > 0)], odds[~truth & (weights > 0)]
    if not len(positive) or not len(negative) or positive.min() >= negative.max() or negative.min() >= positive.max():
        return np.nan
    return logistic_fit(odds, truth.astype(float), weights)[0]


def kappa_of(first: ArrayLike, second: ArrayLike) -> Statistic:
    """Cohen's kappa for two readings in classes 1 to 4, weighted by how many classes apart they are."""
    pair = 4 * (np.asarray(first, int) - 1) + np.asarray(second, int) - 1
    apart = np.abs(np.subtract.outer(np.arange(4), np.arange(4)))

    def statistic(weights: Weights) -> float:
        seen = np.bincount(pair, weights, 16).reshape(4, 4)
        by_chance = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
        return 1 - ratio((seen * apart).sum(), (by_chance * apart).sum())

    return statistic


def dice(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    """
    >>> dice(np.array([1, 1, 0], bool), np.array([0, 1, 1], bool))
    0.5
    """
    return ratio(2 * np.count_nonzero(first & second), np.count_nonzero(first) + np.count_nonzero(second))
