"""The survey's flags and the density grade on the public collections: `python -m benchmarks.anatomy DATA`."""

from __future__ import annotations

import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import spearmanr

from benchmarks.papers.trials import read_frame
from mammospark.analysis import density
from mammospark.formats.manifest import read_manifest
from mammospark.imaging.anatomy import survey
from mammospark.learning import metrics
from mammospark.learning.folds import assign_folds


def surveyed(collection: Path) -> pd.DataFrame:
    """One row for each image."""
    rows = []
    for row in {row.image: row for row in read_manifest(collection / "manifest.csv").rows}.values():
        frame, start = read_frame(row), time.process_time()
        breast = survey(frame)
        rows.append(
            {
                "ms": 1000 * (time.process_time() - start),
                "name": Path(row.image).stem,
                "patient": row.patient_id,
                "view": row.view,
                "label": row.breast_density,
                "muscle": breast.pectoral.any(),
                "unconventional": breast.mirrored != (row.laterality == "R"),
                "flags": breast.flags,
                "percent": density.percent(breast),
                "sample": density.sample(breast),
            }
        )
    images = pd.DataFrame(rows)
    print(f"{collection.name}: {len(images)} images, median {images['ms'].median():.0f} ms")
    print("  facing against the convention:", images["unconventional"].sum())
    print("  muscles:", {view: f"{seen.sum()} of {len(seen)}" for view, seen in images.groupby("view")["muscle"]})
    print("  flags:", images["flags"].explode().value_counts().to_dict())
    return images


def kappa(images: pd.DataFrame, grades: ArrayLike) -> metrics.Estimate:
    """Linearly weighted."""
    pairs = (4 * (images["label"].to_numpy() - 1) + np.round(np.asarray(grades)) - 1).astype(int)
    apart = np.abs(np.subtract.outer(range(4), range(4)))

    def statistic(weights: metrics.Weights) -> float:
        table = np.bincount(pairs, weights, 16).reshape(4, 4) / weights.sum()
        return float(1 - (apart * table).sum() / (apart * np.outer(table.sum(axis=1), table.sum(axis=0))).sum())

    return metrics.bootstrap(statistic, images["patient"])


def graded(taught: pd.DataFrame, images: pd.DataFrame) -> np.ndarray:
    fitted = density.fit(np.stack(list(taught["sample"])), taught["label"].to_numpy())
    return density.grade(np.stack(list(images["sample"])), fitted)


def rank_agreement(images: pd.DataFrame, column: str) -> str:
    medians = images.groupby("label")[column].median().round(1).tolist()
    return f"medians by class {medians}, Spearman {spearmanr(images[column], images['label']).statistic:.2f}"


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    cbis = surveyed(data / "cbis-ddsm")
    folds, grades = assign_folds(cbis["patient"], cbis["label"]), np.zeros(len(cbis))
    for held in (folds == fold for fold in np.unique(folds)):
        grades[held] = graded(cbis[~held], cbis[held])
    print("  percent:", rank_agreement(cbis, "percent"))
    print("  kappa, five folds:", kappa(cbis, grades))
    print(
        "  kappa, a patient's views averaged:",
        kappa(cbis, pd.Series(grades).groupby(cbis["patient"]).transform("mean")),
    )
    # The features were chosen without this quarter of the patients.
    patients = np.array(sorted(set(cbis["patient"])))
    aside = cbis["patient"].isin(np.random.default_rng(5).permutation(patients)[: len(patients) // 4])
    print("  kappa, the quarter set aside:", kappa(cbis[aside], graded(cbis[~aside], cbis[aside])))

    mias = surveyed(data / "mini-mias")
    lines = (line.split() for line in (data / "mini-mias/original/Info.txt").read_text().splitlines())
    tissue = {words[0]: words[1] for words in lines if len(words) > 2}
    mias["label"] = [1 + "FGD".index(tissue[name]) for name in mias["name"]]
    mias["grade"] = graded(cbis, mias)
    print("  percent:", rank_agreement(mias, "percent"))
    print("  grade learned on cbis-ddsm:", rank_agreement(mias, "grade"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
