"""Discrete AdaBoost over decision stumps.

The cascade boosts once for each of its inner folds. Sorting each feature once, and not in every round, makes that
many times faster than scikit-learn's AdaBoostClassifier, whose stumps and votes these are.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
TINY = 1e-12


def boost(features: Floats, positive: NDArray[np.bool_], rounds: int) -> Floats:
    """One row for each stump: its column, its cut, and its weighted votes at or below the cut and above it."""
    order = np.argsort(features.T, axis=1, kind="stable")
    ranked = np.take_along_axis(features.T, order, axis=1)
    tied = ranked[:, 1:] == ranked[:, :-1]
    if tied.all():
        return np.empty((0, 4))
    signs = np.where(positive, 1.0, -1.0)
    weights = np.full(len(features), 1 / len(features))
    stumps = []
    for _ in range(rounds):
        mass = np.cumsum(weights[order], axis=1)[:, :-1]
        below = np.cumsum((weights * signs)[order], axis=1)[:, :-1]
        above = weights @ signs - below
        # Least Gini impurity, written with each side's sum of signed weights.
        purity = below**2 / np.maximum(mass, TINY) + above**2 / np.maximum(1 - mass, TINY)
        purity[tied] = -1
        column, rank = split = np.unravel_index(purity.argmax(), purity.shape)
        low, high = (1 if side[split] > 0 else -1 for side in (below, above))
        wrong = np.where(features[:, column] <= ranked[split], low, high) != signs
        error = max(weights @ wrong, TINY)
        if error >= 0.5:
            break
        say = np.log((1 - error) / error)
        stumps.append((column, ranked[column, rank : rank + 2].mean(), say * low, say * high))
        if not wrong.any():
            break
        weights = weights * np.exp(say * wrong)
        weights /= weights.sum()
    return np.array(stumps, np.float64).reshape(-1, 4)


def support(stumps: Floats, features: Floats) -> Floats:
    """The weighted vote, from -1 (every stump says negative) to 1; 0 where there are no stumps."""
    column, cut, low, high = stumps.T
    votes = np.where(features[:, column.astype(int)] <= cut, low, high)
    return votes.sum(axis=1) / max(np.abs(low).sum(), TINY)
