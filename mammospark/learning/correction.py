"""Improving a fixed score with few labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Before any label, one standard deviation of a feature is expected to move the log odds by about this much.
_PRIOR = 0.3


@dataclass(frozen=True, eq=False)
class Correction:
    """What to add to log odds: a logistic regression with the fixed score as its offset, and a prior of no change.

    It is 0 for the average row. The intercept is left out, so the score keeps its scale whatever share of the training
    rows was positive.
    """

    centre: NDArray[np.float64]
    spread: NDArray[np.float64]
    weights: NDArray[np.float64]

    @classmethod
    def fit(cls, scores: NDArray[np.floating], features: NDArray[np.floating], hits: NDArray[np.bool_]) -> Correction:
        from scipy.optimize import minimize

        # Sorted, so that the order in which frames arrive does not change the result.
        order = np.lexsort([hits, scores, *features.T])
        offset, values, sign = scores[order].astype(float), features[order].astype(float), 2.0 * hits[order] - 1
        centre, spread = values.mean(axis=0), np.maximum(values.std(axis=0), 0.05)
        design = np.column_stack([_standardised(values, centre, spread), np.ones(len(values))])
        precision = np.append(np.full(len(centre), _PRIOR**-2), 0.01)

        def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            surprise = np.logaddexp(0, -sign * (offset + design @ weights))
            slope = (sign * np.expm1(-surprise)) @ design + precision * weights
            return float(surprise.sum() + precision @ weights**2 / 2), slope

        return cls(centre, spread, minimize(loss, np.zeros(len(precision)), jac=True, method="L-BFGS-B").x[:-1])

    def __call__(self, features: NDArray[np.floating]) -> NDArray[np.float64]:
        return _standardised(features, self.centre, self.spread) @ self.weights


def _standardised(
    features: NDArray[np.floating], centre: NDArray[np.float64], spread: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Bounded, so that nothing unlike the training rows can overturn the fixed score."""
    return np.asarray(np.clip((features - centre) / spread, -3, 3))
