"""Clusters of calcifications found on mini-MIAS, at so many false marks per normal image.

MAMMOSPARK_DATA=collections python -m benchmarks.calcifications
"""

from __future__ import annotations

import os
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.papers.markdown import blocks, paragraph, table
from benchmarks.papers.searches import RATE_HEADER, mias_images, search
from benchmarks.papers.trials import read_frame
from mammospark.analysis.detectors import calcification
from mammospark.learning.folds import assign_folds
from mammospark.learning.froc import RATES, Froc, Search
from mammospark.learning.metrics import Weights, bootstrap
from mammospark.records import Mark


def sensitivities(searches: list[Search]) -> list[str]:
    """Marks are found on the images that have any, and false marks are counted on the others."""
    marked = np.array([bool(one.marks) for one in searches])
    froc = Froc(searches)

    def found(rate: float, weights: Weights) -> float:
        if not weights[marked].any():
            return np.nan
        return float(froc.curve(weights * marked)[1][froc.curve(weights * ~marked)[0] <= rate][-1])

    trials = len({one.patient for one in searches if one.marks})
    return [f"{bootstrap(partial(found, rate), froc.patients, trials):.2f}" for rate in RATES]


def report(data: Path) -> str:
    images = [
        rows
        for rows in mias_images(data, "calcification")
        if rows[0].pathology == "normal" or search(rows, "calcification", []).marks
    ]
    samples, seconds = [], []
    for rows in images:
        frame, marks = read_frame(rows[0]), [Mark(row.box, lesion_type=row.lesion_type) for row in rows if row.box]
        started = time.process_time()
        samples.append(calcification.sample(frame, marks))
        seconds.append(time.process_time() - started)

    patients = np.array([rows[0].patient_id for rows in images])
    marked = np.array([rows[0].pathology != "normal" for rows in images])
    folds = assign_folds(patients, marked)
    fitted = [calcification.fit([samples[i] for i in np.flatnonzero(folds != fold)]) for fold in np.unique(folds)]
    # The detector's constants were chosen on the normal images of every other patient, with simulated clusters.
    unseen = marked | ~np.isin(patients, np.unique(patients[~marked])[::2])
    lines = []
    for name, models in {"untrained": [None] * len(fitted), "trained, five folds by patient": fitted}.items():
        searches = [
            search(rows, "calcification", calcification.rank(sample, models[fold]))
            for rows, sample, fold in zip(images, samples, folds, strict=True)
        ]
        for which, among in {"all": np.ones_like(unseen), "not used in design": unseen}.items():
            kept = [searches[i] for i in np.flatnonzero(among)]
            most = np.mean([len(one.detections) for one in kept if not one.marks])
            lines.append([name, f"{np.sum(among & ~marked)}, {which}", *sensitivities(kept), f"{most:.2f}"])
    return blocks(
        table(["detector", "normal images", *RATE_HEADER, "false marks at most"], lines),
        paragraph(f"""
            {sum(len(one.marks) for one in searches)} marks on {marked.sum()} images of {len(set(patients[marked]))}
            patients; 95% intervals from a bootstrap over patients. A median of {1000 * np.median(seconds):.0f} ms an
            image on one core, with the survey of the breast.
        """),
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(report(Path(os.environ.get("MAMMOSPARK_DATA", "."))))
