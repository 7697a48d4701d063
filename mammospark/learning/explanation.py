"""Why a lesion scored as it did: the features that drove it, the cases like it, and whether there are any."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import euclidean_distances

from mammospark.learning.calibration import Values
from mammospark.learning.diagnosis import Cases, Diagnosis, Scaler
from mammospark.records import Reason, SimilarCase

SHOWN = 5


def reasons(diagnosis: Diagnosis, features: pd.DataFrame, opaque: Sequence[str] = ()) -> list[tuple[Reason, ...]]:
    """For each row, the features whose replacement by the training median moves the log odds most.

    The columns of an `opaque` family, such as an encoder's, mean nothing one by one, and are replaced together.
    """
    scaler = diagnosis.classifier.scaler
    rows = features.reindex(columns=scaler.columns).to_numpy(float)
    group, names = _groups(tuple(scaler.columns), tuple(opaque))

    def strongest(values: Values, effects: Values) -> Iterator[Reason]:
        for index in np.argsort(-np.abs(effects), kind="stable")[:SHOWN]:
            column, name = int(np.argmax(group == index)), str(names[index])
            value, typical = (None, None) if name in opaque else (float(values[column]), float(scaler.median[column]))
            if abs(effects[index]) > 1e-9:
                yield Reason(name, value, typical, float(effects[index]))

    effects = diagnosis.calibration.slope * diagnosis.classifier.effects(rows, group)
    return [tuple(strongest(*case)) for case in zip(rows, effects, strict=True)]


@lru_cache(maxsize=8)
def _groups(columns: tuple[str, ...], opaque: tuple[str, ...]) -> tuple[NDArray[np.intp], NDArray[np.str_]]:
    owners = [next((family for family in opaque if name.startswith(f"{family}_")), name) for name in columns]
    return pd.factorize(np.array(owners))


@dataclass(frozen=True)
class Casebook:
    """The training cases, standardised, in the order of the estimator's rows."""

    features: NDArray[np.float32]
    malignant: NDArray[np.bool_]
    mark_ids: list[str]
    relevance: NDArray[np.float32]
    usual_distance: float
    """99 in 100 training cases lie at most this far from their nearest cases of other patients."""
    always_present: list[str]

    @classmethod
    def fit(cls, scaler: Scaler, cases: Cases, mark_ids: Sequence[str]) -> Casebook:
        features = scaler(cases.features).to_numpy(np.float32)
        # Cases should be alike in what bears on the diagnosis, so features count by how well they separate it.
        separation = np.abs(features[cases.malignant].mean(axis=0) - features[~cases.malignant].mean(axis=0)) + 1e-6
        probes = np.linspace(0, len(features) - 1, min(len(features), 2000)).astype(int)
        distances = euclidean_distances(features[probes], features)
        distances[cases.patients[probes, None] == cases.patients] = np.inf
        usual = float(np.percentile(_remoteness(distances), 99))
        present = [name for name in scaler.columns if cases.features[name].notna().all()]
        return cls(features, cases.malignant, list(mark_ids), separation / np.linalg.norm(separation), usual, present)

    def similar(self, scaled: Values, used: NDArray[np.int64] | None = None) -> tuple[SimilarCase, ...]:
        """The nearest cases, or those that a case-based classifier says that it `used`."""
        distances = self._distances(scaled, self.relevance)
        nearest = np.argsort(distances, kind="stable")[:SHOWN] if used is None else used
        return tuple(
            SimilarCase(self.mark_ids[row], "malignant" if self.malignant[row] else "benign", float(distances[row]))
            for row in nearest
        )

    def unusual(self, scaled: Values, features: Mapping[str, float]) -> str | None:
        missing = [name for name in self.always_present if math.isnan(features.get(name, math.nan))]
        if missing:
            return f"{len(missing)} features that every training case had could not be measured, such as {missing[0]}"
        distances = self._distances(scaled, np.ones_like(self.relevance))
        if _remoteness(distances[None])[0] > self.usual_distance:
            return "its features lie further from the training cases than 99% of those do from each other"
        return None

    def _distances(self, scaled: Values, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        gaps = self.features - scaled.astype(np.float32)
        return np.sqrt(np.square(gaps, out=gaps) @ weights**2)


def _remoteness(distances: NDArray[np.floating]) -> Values:
    return np.sort(distances, axis=1)[:, :3].mean(axis=1)
