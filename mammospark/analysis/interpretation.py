"""Measured findings to diagnosed and explained ones."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mammospark.analysis.recipe import Recipe
from mammospark.learning.descriptors import margin_class, shape_class
from mammospark.learning.diagnosis import Cases, Diagnosis, Learner, combined
from mammospark.learning.explanation import Casebook, reasons
from mammospark.learning.lexicon import fit_descriptor
from mammospark.records import Finding, InputError, WrongCall

DESCRIPTORS = {"shape": shape_class, "margin": margin_class}


def learner_for(recipe: Recipe) -> Learner:
    if recipe.classifier is None:
        raise WrongCall(f"the recipe {recipe.name} names no classifier, so it can extract but not train")
    grid = getattr(recipe.classifier.method.module, "GRID", {})
    strongest = recipe.strongest() if recipe.unit == "lesion" else None
    return Learner(recipe.classifier(), grid, recipe.sensitivity, strongest)


def as_judged(recipe: Recipe, features: pd.DataFrame, frames: Any) -> pd.DataFrame:
    """A recipe that judges whole images gives each finding the features of all those on its frame."""
    return combined(features, frames, recipe.strongest()) if recipe.unit == "image" else features


def _table(rows: list[dict[str, float]]) -> pd.DataFrame:
    """Through one array: pandas would infer a type for each of hundreds of columns."""
    names = list({name: None for row in rows for name in row})
    return pd.DataFrame(np.array([[row.get(name, np.nan) for name in names] for row in rows], float), columns=names)


def cases_of(marks: pd.DataFrame, features: pd.DataFrame) -> Cases:
    malignant = (marks["pathology"] == "malignant").to_numpy()
    return Cases(features.reset_index(drop=True), malignant, marks["group"].to_numpy(), marks["lesion"].to_numpy())


@dataclass(frozen=True)
class Interpreter:
    """All that was learned about lesions of one modality, with one kind of outline."""

    diagnosis: Diagnosis
    casebook: Casebook
    descriptors: dict[str, Any]
    lesion_types: list[str]

    @classmethod
    def fit(cls, recipe: Recipe, marks: pd.DataFrame, features: pd.DataFrame) -> Interpreter:
        """`marks` has, for each row of `features`: mark_id, group, lesion, lesion_type, pathology, shape, margin."""
        learner, cases = learner_for(recipe), cases_of(marks, features)
        diagnosis = learner.fit(cases)
        scaler, rows = diagnosis.classifier.scaler, learner.training_rows(cases)
        casebook = Casebook.fit(scaler, learner.judged(cases)[rows], list(marks["mark_id"].iloc[rows]))
        # A recipe that is given the reading has no business predicting it.
        terms = {} if recipe.reading else {name: marks[name].map(term) for name, term in DESCRIPTORS.items()}
        fitted = {name: fit_descriptor(scaler(features), read) for name, read in terms.items()}
        descriptors = {name: model for name, model in fitted.items() if model is not None}
        return cls(diagnosis, casebook, descriptors, sorted(marks["lesion_type"].fillna("mass").unique()))

    def describe(self, features: pd.DataFrame) -> pd.DataFrame:
        scaled = self.diagnosis.classifier.scaler(features).to_numpy()
        terms = {f"predicted_{name}": model.predict(scaled).tolist() for name, model in self.descriptors.items()}
        return pd.DataFrame(terms, index=features.index)

    def interpret(self, recipe: Recipe, findings: Sequence[Finding]) -> list[Finding]:
        """The findings are those of one frame."""
        features = as_judged(recipe, _table([finding.features for finding in findings]), np.zeros(len(findings)))
        classifier = self.diagnosis.classifier
        scaled, p_malignant = classifier.scaler(features), self.diagnosis.p_malignant(features)
        used = classifier.estimator.cases(scaled) if hasattr(classifier.estimator, "cases") else [None] * len(findings)
        opaque = [family.prefix for family in recipe.features if family.method.batched]
        why, described = reasons(self.diagnosis, features, opaque), self.describe(features).to_dict("records")
        rows, names, values = scaled.to_numpy(), features.columns.tolist(), features.to_numpy().tolist()
        return [
            replace(
                finding,
                p_malignant=float(p_malignant[row]),
                flagged=bool(p_malignant[row] >= self.diagnosis.calibration.threshold),
                reasons=why[row],
                similar_cases=self.casebook.similar(rows[row], used[row]),
                unusual=self._unknown_type(finding)
                or self.casebook.unusual(rows[row], dict(zip(names, values[row], strict=True))),
                **(described[row] if described else {}),
            )
            for row, finding in enumerate(findings)
        ]

    def knows(self, lesion_type: str | None) -> bool:
        return lesion_type is None or lesion_type in self.lesion_types

    def _unknown_type(self, finding: Finding) -> str | None:
        return None if self.knows(finding.lesion_type) else f"no training case was of the type {finding.lesion_type}"

    def retaining(self, recipe: Recipe, marks: pd.DataFrame, features: pd.DataFrame) -> Interpreter:
        """With these cases added to those of a case-based classifier. Scaling and calibration stay as they are."""
        classifier, book = self.diagnosis.classifier, self.casebook
        if not hasattr(classifier.estimator, "retain"):
            raise InputError(f"the classifier of {recipe.name} holds no cases; train it again instead")
        learner, cases = learner_for(recipe), cases_of(marks, features)
        rows = learner.training_rows(cases)
        scaled, malignant = classifier.scaler(learner.judged(cases)[rows].features), cases.malignant[rows]
        estimator = deepcopy(classifier.estimator).retain(scaled, malignant.astype(int))
        book = replace(
            book,
            features=np.vstack([book.features, scaled.to_numpy(np.float32)]),
            malignant=np.append(book.malignant, malignant),
            mark_ids=[*book.mark_ids, *marks["mark_id"].iloc[rows]],
        )
        diagnosis = replace(self.diagnosis, classifier=replace(classifier, estimator=estimator))
        return replace(self, diagnosis=diagnosis, casebook=book)
