"""A public collection through a recipe, by the product's own path but in one process."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mammospark.analysis.interpretation import learner_for
from mammospark.analysis.measuring import measure
from mammospark.analysis.recipe import Recipe
from mammospark.formats.images import read_image, read_mask
from mammospark.formats.manifest import ManifestRow, read_manifest
from mammospark.learning import metrics
from mammospark.learning.diagnosis import Cases, Classifier
from mammospark.learning.validation import out_of_fold
from mammospark.records import Frame, Mark, Spacing


@dataclass(frozen=True)
class Mass:
    row: ManifestRow
    frame: Frame
    mark: Mark


def read_frame(row: ManifestRow) -> Frame:
    image = read_image(Path(row.image).read_bytes())
    spacing = Spacing(row.row_spacing_mm, row.column_spacing_mm) if row.row_spacing_mm else None
    return Frame(next(image.frames), image.header.greyscale, row.modality, spacing, row.laterality)


def labelled_masses(collection: Path) -> list[Mass]:
    """Every mass in the folder's manifest that has a box and a pathology."""
    rows = [row for row in read_manifest(collection / "manifest.csv").rows if row.lesion_type == "mass"]
    masses = []
    for _, group in groupby((row for row in rows if row.box and row.pathology), key=lambda row: row.image):
        marked = list(group)
        frame = read_frame(marked[0])
        for row in marked:
            box = row.box.clipped(frame.shape)
            mask = read_mask(Path(row.mask).read_bytes())[box.slices] if row.mask else None
            reading = {"shape": row.shape, "margin": row.margin, "breast_density": str(row.breast_density or "")}
            masses.append(Mass(row, frame, Mark(box, mask, "mass", reading)))
    return masses


def measured(masses: Sequence[Mass], recipe: Recipe) -> Cases:
    return as_cases(masses, [measure(mass.frame, [mass.mark], recipe)[0].features for mass in masses])


def as_cases(masses: Sequence[Mass], features: list[dict[str, float]]) -> Cases:
    rows = [mass.row for mass in masses]
    return Cases(
        pd.DataFrame(features),
        np.array([row.pathology == "malignant" for row in rows]),
        np.array([row.patient_id for row in rows]),
        np.array([f"{row.patient_id} {row.lesion_id or row.line}" for row in rows]),
    )


def by_patient(recipe: Recipe, cases: Cases) -> pd.DataFrame:
    """`p_malignant`, `lesion_p_malignant` and `flagged`, from five folds of patients with everything fitted inside."""
    return out_of_fold(learner_for(recipe), cases)


def draw(cases: Cases, counts: dict[bool, int]) -> NDArray[np.intp]:
    """Rows at random, one for each patient: so many benign (False), and so many malignant (True)."""
    order = np.random.default_rng(0).permutation(len(cases.patients))
    order = order[~pd.Series(cases.patients[order]).duplicated().to_numpy()]
    return np.concatenate([order[cases.malignant[order] == label][:count] for label, count in counts.items()])


def held_out_scores(estimator: object, cases: Cases, folds: NDArray[np.intp]) -> NDArray[np.float64]:
    """For a paper's own protocol: the estimator's raw scores, with the scaling fitted inside each fold."""
    scores = np.zeros(len(folds))
    for held in (folds == fold for fold in np.unique(folds)):
        scores[held] = Classifier.fit(estimator, cases[~held]).raw(cases.features[held])
    return scores


def auc(cases: Cases, scores: ArrayLike) -> str:
    return f"{metrics.auc(cases.malignant, scores, cases.patients):.2f}"


def percent(cases: Cases, values: ArrayLike, among: ArrayLike = True) -> str:
    return f"{metrics.bootstrap(metrics.mean_of(100 * np.asarray(values, float), among), cases.patients):.0f}"


def sensitivity_and_specificity(cases: Cases, flagged: ArrayLike) -> list[str]:
    """In per cent. `flagged` may be the share of repeated runs in which each case was."""
    called = np.asarray(flagged, float)
    return [percent(cases, called, cases.malignant), percent(cases, 1 - called, ~cases.malignant)]
