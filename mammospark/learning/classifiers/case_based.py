"""Case-based reasoning: a lesion gets the diagnosis of the most similar solved case (Raman et al.).

The four phases are `cases` (retrieve), `predict` (reuse), a person's correction of that answer (revise), and `retain`.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Ge
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mammospark.learning.rough_sets import discretise, reduct_weights

VERSION = 1

Distance = Literal["minkowski", "clark", "cosine"]
Weights = Literal["rough-set", "correlation", "equal"]
Table = NDArray[np.float64]

# Features are scaled to a range of 1, so anything nearer than this is the same case, but for rounding.
SAME_CASE = 1e-9


def classifier(
    *,
    distance: Distance = "minkowski",
    r: Literal[1, 2, 3] = 2,
    weights: Weights = "rough-set",
    neighbours: Annotated[int, Ge(1)] = 1,
    bins: Annotated[int, Ge(2)] = 4,
) -> CaseBasedClassifier:
    """The paper's Hamming, Euclidean and cubic distances are Minkowski's with `r` = 1, 2 and 3."""
    return CaseBasedClassifier(distance=distance, r=r, weights=weights, neighbours=neighbours, bins=bins)


def distances(new: Table, solved: Table, weights: NDArray[np.float64], distance: Distance, r: float = 2) -> Table:
    """From each new case to each solved one. The paper only names Clark's and the cosine distance; these are standard.

    Minkowski: (sum w |x - y|^r)^(1/r). Clark: sqrt(sum w ((x - y) / (|x| + |y|))^2). Cosine: one minus the cosine of
    the angle under the inner product sum w x y.

    >>> distances(np.array([[1.0, 0]]), np.array([[3.0, 0], [1, 5]]), np.array([1, 0.09]), "clark").round(6)
    array([[0.5, 0.3]])
    """
    if distance == "minkowski":
        return np.asarray(cdist(new, solved, "minkowski", p=r, w=weights))
    if distance == "cosine":
        # Half the squared chord equals one minus the cosine, and is also defined for a case at the origin.
        units = [cases * np.sqrt(weights) for cases in (new, solved)]
        units = [cases / np.maximum(np.linalg.norm(cases, axis=1, keepdims=True), SAME_CASE) for cases in units]
        return np.asarray(cdist(*units, "sqeuclidean") / 2)
    if distance == "clark":
        total = np.zeros((len(new), len(solved)))
        for x, y, weight in zip(new.T, solved.T, weights, strict=True):
            total += weight * ((x[:, None] - y) / np.maximum(np.abs(x[:, None]) + np.abs(y), SAME_CASE)) ** 2
        return np.sqrt(total)
    raise ValueError(f"distance must be minkowski, clark or cosine, not {distance!r}")


class CaseBasedClassifier(ClassifierMixin, BaseEstimator):
    """A memory of solved cases, searched by a weighted distance between features scaled to their training range.

    The paper reuses the class of the single nearest case, which gives no score to rank by. Here the `neighbours`
    nearest cases of each class vote with the inverse of their distance. With one neighbour the answer is the paper's,
    and its probability says how much nearer that case is than the nearest one which disagrees.

    Rough-set weights are found on features cut into `bins` equally filled intervals. Correlation weights are the
    absolute Pearson correlation with the class (with several classes, the largest of each against the rest). Where a
    method finds no feature useful, all weigh the same.

    >>> memory = CaseBasedClassifier().fit([[0.0], [1.0], [4.0]], ["benign", "benign", "malignant"])
    >>> memory.cases([[2.0]]).tolist(), memory.predict_proba([[2.0]]).round(2).tolist()
    ([[1, 2]], [[0.67, 0.33]])
    >>> memory.retain([[2.0]], ["malignant"]).predict([[2.0]]).tolist()
    ['malignant']
    """

    def __init__(
        self,
        distance: Distance = "minkowski",
        r: float = 2,
        weights: Weights = "rough-set",
        neighbours: int = 1,
        bins: int = 4,
    ) -> None:
        self.distance = distance
        self.r = r
        self.weights = weights
        self.neighbours = neighbours
        self.bins = bins

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, self.solutions_ = np.unique(labels, return_inverse=True)
        self.lowest_, extent = values.min(axis=0), np.ptp(values, axis=0)
        self.range_ = np.where(extent > 0, extent, 1.0)
        self.memory_ = (values - self.lowest_) / self.range_
        self.n_fitted_cases_ = len(values)
        weights = self._relevance()
        self.weights_ = weights if weights.any() else np.ones_like(weights)
        return self

    def retain(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Append corrected cases. Scaling, weights and earlier indices stay as they are.

        A retained case is from then on answered with its correction, even if the memory also holds it with another
        label; of several corrections the latest counts.
        """
        check_is_fitted(self)
        values, labels = validate_data(self, X, y, dtype=np.float64, reset=False)
        if not np.isin(labels, self.classes_).all():
            raise ValueError(f"a retained case must have one of the classes {self.classes_.tolist()}")
        self.memory_ = np.vstack([self.memory_, (values - self.lowest_) / self.range_])
        self.solutions_ = np.concatenate([self.solutions_, np.searchsorted(self.classes_, labels)])
        return self

    def cases(self, X: ArrayLike) -> NDArray[np.intp]:
        """For each row, the indices of the cases that voted (`neighbours` of each class), nearest first."""
        return self._retrieve(X)[0]

    def predict_proba(self, X: ArrayLike) -> Table:
        used, distance = self._retrieve(X)
        same = distance == 0
        votes = np.where(same.any(axis=1, keepdims=True), same, 1 / np.maximum(distance, SAME_CASE))
        votes[same[:, 0] & (used[:, 0] >= self.n_fitted_cases_), 1:] = 0
        shares = np.einsum("nk,nkc->nc", votes, np.eye(len(self.classes_))[self.solutions_[used]])
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _relevance(self) -> NDArray[np.float64]:
        if self.weights == "rough-set":
            return reduct_weights(discretise(self.memory_, self.bins), self.solutions_)
        if self.weights == "correlation":
            members = np.eye(len(self.classes_))[self.solutions_]
            x, z = self.memory_ - self.memory_.mean(axis=0), members - members.mean(axis=0)
            spread = np.outer(np.linalg.norm(x, axis=0), np.linalg.norm(z, axis=0))
            return np.asarray(np.abs(x.T @ z / np.where(spread > 0, spread, 1)).max(axis=1))
        if self.weights == "equal":
            return np.ones(self.memory_.shape[1])
        raise ValueError(f"weights must be rough-set, correlation or equal, not {self.weights!r}")

    def _retrieve(self, X: ArrayLike) -> tuple[NDArray[np.intp], Table]:
        check_is_fitted(self)
        new = (validate_data(self, X, dtype=np.float64, reset=False) - self.lowest_) / self.range_
        # Newest first, so that a stable sort lets a correction win a tie.
        by_class = [np.flatnonzero(self.solutions_ == index)[::-1] for index in range(len(self.classes_))]
        used, found = [], []
        for batch in gen_batches(len(new), max(2**22 // len(self.memory_), 1)):
            table = distances(new[batch], self.memory_, self.weights_, self.distance, self.r)
            table[table < SAME_CASE] = 0
            nearest = np.hstack([own[table[:, own].argsort(kind="stable")[:, : self.neighbours]] for own in by_class])
            order = np.lexsort((-nearest, np.take_along_axis(table, nearest, axis=1)))
            used.append(np.take_along_axis(nearest, order, axis=1))
            found.append(np.take_along_axis(table, used[-1], axis=1))
        return np.vstack(used), np.vstack(found)
