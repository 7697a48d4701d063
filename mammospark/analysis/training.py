"""Validating and fitting one modality's diagnosis, from features that are already measured."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mammospark.analysis.interpretation import Interpreter, as_judged
from mammospark.analysis.recipe import Recipe
from mammospark.learning.validation import predictions


@dataclass(frozen=True)
class Outlined:
    """Features from one kind of outline. Each table is indexed like the marks that it has a row for."""

    tested: pd.DataFrame
    trained: dict[int | None, pd.DataFrame] = field(default_factory=dict)
    """Where training takes other features: for each outer fold, or under None for the final fit and any other fold."""
    loose: pd.DataFrame | None = None
    """From loosened boxes."""


@dataclass(frozen=True)
class TrainingSet:
    """`marks` has what `Interpreter.fit` needs, and each mark's `fold`, `picture` and `place` (frame or slice)."""

    recipe: Recipe
    marks: pd.DataFrame
    outlined: dict[str, Outlined]
    """By the kind of outline: "box", and "mask" and "detection" if enough marks have one."""

    def _judged(self, features: pd.DataFrame) -> pd.DataFrame:
        return as_judged(self.recipe, features, self.marks.loc[features.index, "picture"])

    def _in_fold(self, features: pd.DataFrame, fold: int | None) -> pd.Series:
        return self.marks.loc[features.index, "fold"] == fold

    def fit(self, without: int | None = None) -> dict[str, Interpreter]:
        interpreters = {}
        for source, outlined in self.outlined.items():
            features = outlined.trained.get(without, outlined.trained.get(None, outlined.tested))
            features = features[~self._in_fold(features, without)]
            interpreters[source] = Interpreter.fit(self.recipe, self.marks.loc[features.index], self._judged(features))
        return interpreters

    def validate(self, fold: int, fitted: dict[str, Interpreter] | None = None) -> pd.DataFrame:
        """The fold's marks as a model fitted without them would score them, and from boxes alone where that differs."""
        interpreters = fitted or self.fit(without=fold)

        def scored(source: str, features: pd.DataFrame) -> pd.DataFrame:
            held, interpreter = self._judged(features[self._in_fold(features, fold)]), interpreters[source]
            if held.empty:
                return pd.DataFrame(columns=["p_malignant"], dtype=float)
            lesions, places = (self.marks.loc[held.index, column] for column in ("lesion", "place"))
            return predictions(interpreter.diagnosis, held, lesions, places).join(interpreter.describe(held))

        box = self.outlined["box"]
        results = scored("box", box.tested)
        if box.loose is not None:
            results["p_from_loose_box"] = scored("box", box.loose)["p_malignant"]
        if "detection" in self.outlined:
            results["p_from_detection"] = scored("detection", self.outlined["detection"].tested)["p_malignant"]
        if "mask" in self.outlined:
            results["p_from_box"] = results["p_malignant"]
            masked = scored("mask", self.outlined["mask"].tested)
            shared = masked.columns.intersection(results.columns)
            results.loc[masked.index, shared] = masked[shared]
            self._combine_mixed(results, masked.index, interpreters["box"])
        return results

    def _combine_mixed(self, results: pd.DataFrame, masked: pd.Index, box: Interpreter) -> None:
        """A lesion with a mask in only some views is combined as scoring does it, by the diagnosis from boxes."""
        lesions = self.marks.loc[results.index, "lesion"]
        mixed = lesions.isin(lesions[masked]) & lesions.isin(lesions.drop(masked))
        if mixed.any():
            rows = results.index[mixed]
            features = self.outlined["mask"].tested.reindex(rows).combine_first(self.outlined["box"].tested.loc[rows])
            p_malignant = results.loc[rows, "p_malignant"].to_numpy(np.float64)
            places = self.marks.loc[rows, "place"]
            combined = box.diagnosis.lesion_p_malignant(p_malignant, lesions[rows], features.loc[rows], places)
            results.loc[rows, "lesion_p_malignant"] = combined
