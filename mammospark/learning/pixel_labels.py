"""Pixels labelled as calcification by k-means, and a network that learns the labels (Quintanilla-Domínguez et al.)."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from mammospark.records import Mask

TOP_HAT = 1
"""The column of the top-hat among a pixel's features."""


def separability(rows: NDArray[Any], groups: NDArray[Any]) -> float:
    """tr(Sw^-1 Sb): the scatter between groups, in units of the scatter within them.

    >>> round(separability(np.array([[0.0], [2], [10], [12]]), np.array([0, 0, 1, 1])), 6)
    25.0
    """
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    sums = np.column_stack([np.bincount(groups, column) for column in centred.T])
    between = sums.T @ (sums / np.maximum(np.bincount(groups), 1)[:, None])
    return float(np.trace(np.linalg.pinv(centred.T @ centred - between, hermitian=True) @ between))


def most_separable(rows: NDArray[Any], most_groups: int) -> NDArray[np.intp]:
    """Each row's k-means group, for the k of greatest separability. The paper names no scaling; this standardises."""
    standard = scale(rows.astype(np.float64))
    with warnings.catch_warnings():
        # A region with fewer distinct pixels than groups simply yields fewer groups.
        warnings.simplefilter("ignore", ConvergenceWarning)
        tried = [KMeans(k, n_init=1, tol=1e-3, random_state=0).fit_predict(standard) for k in range(2, most_groups + 1)]
    return np.unique(max(tried, key=lambda groups: separability(standard, groups)), return_inverse=True)[1]


def smallest_brightest(rows: NDArray[Any], groups: NDArray[np.intp]) -> Mask:
    """The rows of the group with the best sum of its ranks by size and by top-hat; of the brighter one on a tie."""
    sizes = np.bincount(groups)
    brightest = np.argsort(-np.bincount(groups, rows[:, TOP_HAT]) / sizes)
    ranks = np.arange(len(sizes)) + sizes.argsort().argsort()[brightest]
    return np.asarray(groups == brightest[ranks.argmin()])


def calcified(rows: NDArray[Any], most_groups: int) -> Mask:
    """The paper's label for each pixel of one region. Some group is always chosen, unless the top-hat is flat."""
    if len(rows) < most_groups or not np.ptp(rows[:, TOP_HAT]):
        return np.zeros(len(rows), bool)
    return smallest_brightest(rows, most_separable(rows, most_groups))


def fit_network(rows: NDArray[Any], labels: NDArray[Any], hidden: int) -> Pipeline:
    """One layer of sigmoid units. The back-propagated gradient drives L-BFGS, which needs no learning rate."""
    network = MLPClassifier((hidden,), activation="logistic", solver="lbfgs", max_iter=200, random_state=0)
    with warnings.catch_warnings():
        # The iterations are a budget: labels from different regions disagree, so the loss has a long flat tail.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(StandardScaler(), network).fit(rows.astype(np.float64), labels.astype(int))
