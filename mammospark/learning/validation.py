"""Nested validation by patient."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mammospark.learning.diagnosis import Cases, Diagnosis, Learner
from mammospark.learning.folds import assign_folds

LEAST_PATIENTS = 8
"""Of each class: with fewer, an inner fold of an outer fold would be left without one."""


def shortage(patients: ArrayLike, malignant: ArrayLike, least: int = LEAST_PATIENTS) -> str | None:
    """Why these cases cannot train a diagnosis, if they cannot."""
    worst = pd.Series(np.asarray(malignant, bool)).groupby(np.asarray(patients)).max()
    cancers, others = int(worst.sum()), int((~worst).sum())
    if not len(worst):
        return "no mark has a pathology of benign or malignant; add a pathology column to the manifest and ingest it"
    if len(set(np.asarray(malignant, bool))) == 1:
        return f"there is one class only: every labelled mark is {'malignant' if cancers else 'benign'}"
    if min(cancers, others) < least:
        return (
            f"too few cases: {cancers} patients with a malignant mark and {others} with benign ones only; "
            f"validation by patient needs at least {least} of each"
        )
    return None


def predictions(
    diagnosis: Diagnosis, features: pd.DataFrame, lesions: ArrayLike, places: ArrayLike | None = None
) -> pd.DataFrame:
    p_malignant = diagnosis.p_malignant(features)
    columns = {
        "p_malignant": p_malignant,
        "lesion_p_malignant": diagnosis.lesion_p_malignant(p_malignant, lesions, features, places),
        "flagged": p_malignant >= diagnosis.calibration.threshold,
    }
    return pd.DataFrame(columns, index=features.index)


def out_of_fold(learner: Learner, cases: Cases, folds: NDArray[np.int64] | None = None) -> pd.DataFrame:
    """`predictions` for each case by a diagnosis that never saw its patient, without Spark."""
    folds = assign_folds(cases.patients, cases.malignant) if folds is None else folds
    features = cases.features.reset_index(drop=True)
    held_out = (folds == fold for fold in np.unique(folds))
    parts = [predictions(learner.fit(cases[~held]), features[held], cases.lesions[held]) for held in held_out]
    return pd.concat(parts).sort_index()
