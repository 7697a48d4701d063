"""Features to a calibrated probability of malignancy, with everything fitted on the training cases alone."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import has_fit_parameter

from mammospark.learning.calibration import Calibration, Values, ViewPooling, log_odds
from mammospark.learning.folds import assign_folds
from mammospark.learning.metrics import auc_of
from mammospark.records import InputError


@dataclass(frozen=True)
class Cases:
    """One row for each labelled mark. `lesions` must not repeat between patients."""

    features: pd.DataFrame
    malignant: NDArray[np.bool_]
    patients: NDArray[Any]
    lesions: NDArray[Any]

    def __getitem__(self, rows: NDArray[Any]) -> Cases:
        features = self.features.iloc[rows].reset_index(drop=True)
        return Cases(features, self.malignant[rows], self.patients[rows], self.lesions[rows])


@dataclass(frozen=True)
class Scaler:
    """Leaves out features that are absent or constant in training, fills gaps with the median, and standardises."""

    columns: list[str]
    median: Values
    mean: Values
    deviation: Values

    @classmethod
    def fit(cls, features: pd.DataFrame) -> Scaler:
        varying = features.loc[:, features.max() > features.min()]
        if varying.empty:
            raise InputError("no feature varies between the training cases, so there is nothing to learn from")
        median = varying.median().to_numpy(float)
        filled = np.where(varying.isna(), median, varying.to_numpy(float))
        return cls(list(varying.columns), median, filled.mean(axis=0), filled.std(axis=0))

    def __call__(self, features: pd.DataFrame) -> pd.DataFrame:
        chosen = features.reindex(columns=self.columns)
        return pd.DataFrame(self.standardised(chosen.to_numpy(float)), columns=chosen.columns)

    def standardised(self, values: Values) -> Values:
        """Of rows that hold `columns`."""
        return (np.where(np.isnan(values), self.median, values) - self.mean) / self.deviation


@dataclass(frozen=True)
class Classifier:
    """A scaler and the estimator behind it. Its scores rank, and are no probabilities."""

    scaler: Scaler
    estimator: Any
    centre: float = 0.0
    spread: float = 1.0
    """Of its scores in training. They drift with the number of cases, which would spoil a calibration that was fitted
    on inner folds."""

    @classmethod
    def fit(cls, estimator: Any, cases: Cases) -> Classifier:
        scaler = Scaler.fit(cases.features)
        groups = {"groups": cases.patients} if has_fit_parameter(estimator, "groups") else {}
        fitted = cls(scaler, clone(estimator).fit(scaler(cases.features), cases.malignant.astype(int), **groups))
        scores = fitted(cases.features.sample(min(len(cases.features), 2000), random_state=0))
        return replace(fitted, centre=float(scores.mean()), spread=float(scores.std()) or 1.0)

    def __call__(self, features: pd.DataFrame) -> Values:
        return (self.raw(features) - self.centre) / self.spread

    def raw(self, features: pd.DataFrame) -> Values:
        """The estimator's own scores, whose sign is its own verdict."""
        scaled = self.scaler(features)
        if hasattr(self.estimator, "decision_function"):
            return np.asarray(self.estimator.decision_function(scaled), float)
        return log_odds(self.estimator.predict_proba(scaled)[:, 1])

    def effects(self, values: Values, groups: NDArray[np.intp]) -> Values:
        """How far each case's score falls when each group of its features in turn gets the training median."""
        scaler, count = self.scaler, int(groups.max()) + 1
        if hasattr(self.estimator, "falls_replacing"):
            cases, typical = scaler.standardised(values), scaler.standardised(scaler.median)
            return np.asarray(self.estimator.falls_replacing(cases, typical, groups)) / self.spread
        # The last row replaces nothing.
        replaced = groups == np.arange(count + 1)[:, None]
        trials = (pd.DataFrame(np.where(replaced, scaler.median, case), columns=scaler.columns) for case in values)
        scores = np.array([self(trial) for trial in trials])
        return np.asarray(scores[:, -1:] - scores[:, :-1])


def combined(features: pd.DataFrame, groups: ArrayLike, strongest: dict[str, str]) -> pd.DataFrame:
    """Each row's features replaced by its group's: the mean, or the "max" or "min" that `strongest` names.

    >>> combined(pd.DataFrame({"a": [1.0, 3.0], "b": [1.0, 3.0]}), [7, 7], {"b": "max"}).to_numpy().tolist()
    [[2.0, 3.0], [2.0, 3.0]]
    """
    grouped = features.groupby(np.asarray(groups))
    rules = {column: rule for column, rule in strongest.items() if column in features}
    return grouped.transform("mean").assign(**{column: grouped[column].transform(r) for column, r in rules.items()})


@dataclass(frozen=True)
class Diagnosis:
    """A fitted classifier with its calibration, for a mark alone and for a lesion in all its views."""

    classifier: Classifier
    calibration: Calibration
    pooling: ViewPooling
    strongest: dict[str, str] | None
    lesion_calibration: Calibration | None
    parameters: dict[str, Any]

    def p_malignant(self, features: pd.DataFrame) -> Values:
        return self.calibration(self.classifier(features))

    def lesion_p_malignant(
        self, p_malignant: ArrayLike, lesions: ArrayLike, features: pd.DataFrame, places: ArrayLike | None = None
    ) -> Values:
        """For each row, its lesion's probability. Only a classifier of whole lesions looks at `features`.

        Marks in one of the `places`, a frame or a stitched slice, are one view.
        """
        if self.strongest is not None and self.lesion_calibration is not None:
            return self.lesion_calibration(self.classifier(combined(features, lesions, self.strongest)))
        return self.pooling(*_views(log_odds(p_malignant), lesions, places))


def _views(odds: Values, lesions: ArrayLike, places: ArrayLike | None = None) -> tuple[Values, NDArray[np.int64]]:
    """For each row, the mean log odds of its lesion's views, and their number."""
    rows = pd.DataFrame({"lesion": np.asarray(lesions), "odds": odds})
    rows["place"] = rows.index if places is None else np.asarray(places)
    views = rows.groupby(["lesion", "place"])["odds"].mean().groupby("lesion")
    return rows["lesion"].map(views.mean()).to_numpy(), rows["lesion"].map(views.size()).to_numpy()


@dataclass(frozen=True)
class Learner:
    """How to fit a diagnosis. With `strongest`, it judges whole lesions, on features combined over their views."""

    estimator: Any
    grid: dict[str, list[Any]] = field(default_factory=dict)
    sensitivity: float = 0.95
    strongest: dict[str, str] | None = None

    def training_rows(self, cases: Cases) -> NDArray[np.intp]:
        """The marks that stand for the estimator's training rows, in its order."""
        return np.arange(len(cases.lesions)) if self.strongest is None else _first_views(cases)

    def fit(self, cases: Cases) -> Diagnosis:
        """Parameters, calibration and threshold all come from inner folds, split by patient."""
        folds = assign_folds(cases.patients, cases.malignant, seed=1)
        everyone = np.ones(len(folds))
        trials = [(parameters, self._inner_scores(parameters, cases, folds)) for parameters in ParameterGrid(self.grid)]
        parameters, (alone, together) = max(trials, key=lambda trial: auc_of(cases.malignant, trial[1][1])(everyone))

        calibration = Calibration.fit(alone, cases.malignant, self.sensitivity)
        first = _first_views(cases)
        mean_odds, views = _views(calibration.log_odds(alone), cases.lesions)
        pooling = ViewPooling.fit(mean_odds[first], views[first], cases.malignant[first])
        whole = None
        if self.strongest is not None:
            whole = Calibration.fit(together[first], cases.malignant[first], self.sensitivity)
        return Diagnosis(self._classifier(parameters, cases), calibration, pooling, self.strongest, whole, parameters)

    def judged(self, cases: Cases) -> Cases:
        """The cases as the estimator sees them."""
        if self.strongest is None:
            return cases
        features = combined(cases.features, cases.lesions, self.strongest)
        return Cases(features, cases.malignant, cases.patients, cases.lesions)

    def _classifier(self, parameters: dict[str, Any], cases: Cases) -> Classifier:
        estimator = clone(self.estimator).set_params(**parameters)
        return Classifier.fit(estimator, self.judged(cases)[self.training_rows(cases)])

    def _inner_scores(self, parameters: dict[str, Any], cases: Cases, folds: NDArray[np.int64]) -> NDArray[np.float64]:
        """Held-out scores of each mark alone, and as the estimator judges it."""
        scores = np.empty((2, len(folds)))
        for fold in np.unique(folds):
            held = folds == fold
            classifier = self._classifier(parameters, cases[~held])
            scores[:, held] = classifier(cases[held].features)
            if self.strongest is not None:
                scores[1, held] = classifier(self.judged(cases[held]).features)
        return scores


def _first_views(cases: Cases) -> NDArray[np.intp]:
    return np.flatnonzero(~pd.Series(cases.lesions).duplicated().to_numpy())
