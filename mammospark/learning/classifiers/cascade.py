"""AdaBoost on a few features settles the easy cases, and a kernel SVM on all of them settles the rest.

The paper (Biomedical Research) gives neither its subset nor its thresholds. Here the subset is the features most
correlated with the class, and each threshold is as near to zero as the wanted confidence allows in the inner folds.
"""

from __future__ import annotations

from typing import Annotated, Literal, Self

import numpy as np
from annotated_types import Ge, Gt, Le
from numpy.typing import ArrayLike, NDArray
from sklearn.svm import SVC

from mammospark.learning.binary import BinaryClassifier
from mammospark.learning.stumps import TINY, Floats, boost, support

VERSION = 1

Flags = NDArray[np.bool_]
Kernel = Literal["rbf", "poly", "linear"]


def classifier(
    *,
    subset: Annotated[int, Ge(1)] = 8,
    rounds: Annotated[int, Ge(1)] = 50,
    confidence: Annotated[float, Ge(0.5), Le(1)] = 0.9,
    kernel: Kernel = "rbf",
    C: Annotated[float, Gt(0)] = 1.0,
    folds: Annotated[int, Ge(2)] = 10,
) -> CascadeClassifier:
    return CascadeClassifier(subset=subset, rounds=rounds, confidence=confidence, kernel=kernel, C=C, folds=folds)


class CascadeClassifier(BinaryClassifier):
    """Two stages, for standardised features. The second class is the one that must not be missed.

    An inner run of `folds` folds gives each training case the support of `rounds` stumps, on `subset` features, that
    never saw it. `bounds_` are the two supports beyond which a share `confidence` of those cases is called rightly.
    Cases between them, and cases called wrongly, are `hard_`: the SVM learns from these alone.

    Scores are below -1 and above 1 for the cases that the stumps settle, and in between for the SVM's. A case is
    positive above `threshold`, which may be set after fitting. If it is None, `threshold_` is used: the highest at
    which the inner run misses a smaller share of the positives than it raises false alarms among the negatives.
    """

    def __init__(
        self,
        subset: int = 8,
        rounds: int = 50,
        confidence: float = 0.9,
        kernel: Kernel = "rbf",
        C: float = 1.0,
        folds: int = 10,
        threshold: float | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.subset = subset
        self.rounds = rounds
        self.confidence = confidence
        self.kernel = kernel
        self.C = C
        self.folds = folds
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """With `groups`, the inner folds keep each patient's cases together."""
        features, positive = self._training_set(X, y)
        splits = self._inner_splits(positive, groups)
        supports = np.zeros(len(features))
        for train, test in splits:
            supports[test] = support(self._boost(features[train], positive[train]), features[test])
        self.bounds_ = np.array(
            [-_bound(-supports, ~positive, self.confidence), _bound(supports, positive, self.confidence)]
        )
        self.hard_ = self._unsettled(supports) | ((supports > 0) != positive)
        self.stumps_ = self._boost(features, positive)
        self.svm_ = self._svm(features, positive, self.hard_)

        scores = np.zeros(len(features))
        for train, test in splits:
            svm = self._svm(features[train], positive[train], self.hard_[train])
            scores[test] = self._scores(supports[test], svm, features[test])
        self.threshold_ = fewer_misses_than_alarms(scores, positive)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """How far each case's score lies above the threshold."""
        features = self._cases(X)
        threshold = self.threshold_ if self.threshold is None else self.threshold
        return self._scores(support(self.stumps_, features), self.svm_, features) - threshold

    def is_easy(self, X: ArrayLike) -> Flags:
        """Which cases the stumps settle without the SVM."""
        features = self._cases(X)
        return ~self._unsettled(support(self.stumps_, features))

    def _inner_splits(self, positive: Flags, groups: ArrayLike | None) -> list[tuple[Flags, Flags]]:
        """Patients are shuffled, sorted by class and dealt round the folds, which works however few there are."""
        patient = np.arange(len(positive)) if groups is None else np.unique(groups, return_inverse=True)[1]
        if len(patient) != len(positive):
            raise ValueError(f"groups has {len(patient)} entries for {len(positive)} cases")
        has_positive = np.bincount(patient, positive) > 0
        order = np.lexsort([np.random.default_rng(self.random_state).random(len(has_positive)), has_positive])
        fold = (np.argsort(order) % self.folds)[patient]
        splits = [(fold != each, fold == each) for each in np.unique(fold)]
        return [(train, test) for train, test in splits if _both_classes(positive[train])]

    def _boost(self, features: Floats, positive: Flags) -> Floats:
        centred = features - features.mean(axis=0)
        correlation = np.abs(centred[positive].sum(axis=0)) / np.maximum(np.linalg.norm(centred, axis=0), TINY)
        columns = np.argsort(-correlation, kind="stable")[: self.subset]
        stumps = boost(features[:, columns], positive, self.rounds)
        stumps[:, 0] = columns[stumps[:, 0].astype(int)]
        return stumps

    def _svm(self, features: Floats, positive: Flags, hard: Flags) -> SVC:
        # With a class missing from the hard cases, they draw no border.
        rows = hard if _both_classes(positive[hard]) else slice(None)
        return SVC(C=self.C, kernel=self.kernel, coef0=1, class_weight="balanced").fit(features[rows], positive[rows])

    def _unsettled(self, supports: Floats) -> Flags:
        return (self.bounds_[0] <= supports) & (supports <= self.bounds_[1])

    def _scores(self, supports: Floats, svm: SVC, features: Floats) -> Floats:
        beyond = supports - np.clip(supports, *self.bounds_)
        scores = np.sign(beyond) + beyond
        if (unsettled := self._unsettled(supports)).any():
            scores[unsettled] = np.tanh(svm.decision_function(features[unsettled]))
        return scores


def fewer_misses_than_alarms(scores: Floats, positive: Flags) -> float:
    """The highest threshold at which the false negative rate is below the false positive rate, or is zero.

    >>> fewer_misses_than_alarms(np.array([0.0, 1, 2, 3]), np.array([False, True, False, True]))
    0.5
    """
    cuts = _cuts(scores, scores.min() - 1)
    misses = np.searchsorted(np.sort(scores[positive]), cuts, side="right") / positive.sum()
    alarms = 1 - np.searchsorted(np.sort(scores[~positive]), cuts, side="right") / (~positive).sum()
    return float(cuts[(misses < alarms - TINY) | (misses == 0)].max())


def _bound(supports: Floats, right: Flags, confidence: float) -> float:
    """The least support, from 0 up, above which a share `confidence` of the cases is right; else 1, the most."""
    cuts = _cuts(supports[supports > 0], 0.0)
    cases, hits = (
        len(each) - np.searchsorted(np.sort(each), cuts, side="right") for each in (supports, supports[right])
    )
    return float(cuts[(hits >= confidence * cases) & (cases > 0)].min(initial=1 + TINY))


def _cuts(values: Floats, lowest: float) -> Floats:
    levels = np.unique(values)
    return np.append(lowest, (levels[1:] + levels[:-1]) / 2)


def _both_classes(positive: Flags) -> bool:
    return bool(positive.any() and not positive.all())
