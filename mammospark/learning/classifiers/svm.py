"""A least-squares support vector machine, in which every family of features has its say, whatever its size."""

from __future__ import annotations

from typing import Annotated

import cv2
import numpy as np
import pandas as pd
from annotated_types import Gt
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigh, solve
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin

VERSION = 1

Matrix = NDArray[np.float64]
ENCODER_SHARE = 0.75
"""Of the distance between two cases, when an encoder's features stand beside measured ones."""
LIMIT = 3.0
"""Standard deviations beyond which a feature counts no more, so that one odd value cannot decide a case."""


def classifier(*, width: Annotated[float, Gt(0)] = 5.0, penalty: Annotated[float, Gt(0)] = 0.4) -> FamilySVM:
    """`width` is the Gaussian kernel's, in mean squared distance per feature; `penalty` is the ridge."""
    return FamilySVM(width, penalty)


class FamilySVM(ClassifierMixin, BaseEstimator):
    """Kernel ridge regression on the labels (Suykens and Vandewalle 1999), with one Gaussian kernel over all features.

    A column's family is its name up to the first underscore. With more than `most_vectors` cases, all are fitted but
    only that many carry the kernel (Nystrom), which bounds memory, the model's size and the time to score.
    """

    def __init__(self, width: float = 5.0, penalty: float = 0.4, most_vectors: int = 2000) -> None:
        self.width = width
        self.penalty = penalty
        self.most_vectors = most_vectors

    def fit(self, features: pd.DataFrame, labels: ArrayLike) -> FamilySVM:
        self.classes_ = np.array([0, 1])
        target = 2 * np.asarray(labels, float) - 1
        self.intercept_ = float(target.mean())
        target -= self.intercept_
        self.scales_ = np.sqrt(_shares(features.columns) / self.width)
        cases = self._scaled(features)

        if len(cases) <= self.most_vectors:
            self.vectors_ = cases.astype(np.float32)
            self.coefficients_ = solve(self._kernel(cases) + self.penalty * np.eye(len(cases)), target, assume_a="pos")
            return self
        chosen = np.random.default_rng(0).choice(len(cases), self.most_vectors, replace=False)
        self.vectors_ = cases[chosen].astype(np.float32)
        values, axes = eigh(self._kernel(cases[chosen]))
        basis = axes[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
        normal, right = self.penalty * np.eye(basis.shape[1]), np.zeros(basis.shape[1])
        for start in range(0, len(cases), self.most_vectors):
            rows = slice(start, start + self.most_vectors)
            mapped = self._kernel(cases[rows]) @ basis
            normal += mapped.T @ mapped
            right += mapped.T @ target[rows]
        self.coefficients_ = basis @ solve(normal, right, assume_a="pos")
        return self

    def decision_function(self, features: pd.DataFrame) -> Matrix:
        return self._kernel(self._scaled(features)) @ self.coefficients_ + self.intercept_

    def falls_replacing(self, cases: Matrix, others: Matrix, groups: NDArray[np.intp]) -> Matrix:
        """How far each case's decision falls with each group of its features in turn taken from `others`.

        Only that group's share of each distance changes, so this is far cheaper than as many decisions.
        """
        vectors, coefficients = np.ascontiguousarray(self.vectors_.T), self.coefficients_.astype(np.float32)
        owns, other = self._scaled(cases), self._scaled(others)
        membership = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
        order, falls = membership.indices, []
        for own, exponents in zip(owns, self._exponents(owns).astype(np.float32), strict=True):
            membership.data[:] = 2 * (other - own)[order]
            kernel = membership @ vectors
            kernel -= np.bincount(groups, other**2 - own**2).astype(np.float32)[:, None]
            kernel += exponents
            # OpenCV's exponential is as exact in float32 as numpy's, and four times as fast.
            cv2.exp(kernel, kernel)
            kernel -= cv2.exp(exponents[None])
            falls.append(-(kernel @ coefficients))
        # A group that changes nothing falls by exactly 0, however the exponentials were rounded.
        return np.array(falls, float) * (np.array([np.bincount(groups, own != other) for own in owns]) > 0)

    def predict(self, features: pd.DataFrame) -> NDArray[np.int64]:
        return (self.decision_function(features) > 0).astype(np.int64)

    def _scaled(self, features: ArrayLike) -> Matrix:
        return np.clip(np.asarray(features, float), -LIMIT, LIMIT) * self.scales_

    def _kernel(self, cases: Matrix) -> Matrix:
        return np.exp(self._exponents(cases))

    def _exponents(self, cases: Matrix) -> Matrix:
        vectors = self.vectors_.astype(float)
        return 2 * cases @ vectors.T - np.sum(cases**2, axis=1)[:, None] - np.einsum("ij,ij->i", vectors, vectors)


def _shares(columns: pd.Index) -> Matrix:
    """Each column's share of the distance. A family's grows with the root of its size, as its features overlap.

    >>> _shares(pd.Index(["a_1", "b_1", "b_2", "b_3", "b_4"])).round(2).tolist()
    [0.33, 0.17, 0.17, 0.17, 0.17]
    """
    families, index, sizes = np.unique([str(c).split("_")[0] for c in columns], return_inverse=True, return_counts=True)
    shares = sizes[index] ** -0.5
    encoded = families[index] == "encoder"
    if encoded.any() and not encoded.all():
        shares[encoded] *= ENCODER_SHARE / (1 - ENCODER_SHARE) * shares[~encoded].sum() / shares[encoded].sum()
    return shares / shares.sum()
