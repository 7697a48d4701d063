"""The marks that a model judged worst, as a picture in the active MLflow run."""

from __future__ import annotations

from collections.abc import Iterable

import pandas as pd

from mammospark.analysis.appraisal import malignant
from mammospark.figures import gallery
from mammospark.lake import plans
from mammospark.stages import crops
from mammospark.tracking import runs
from mammospark.workflows.cohort import on_spark
from mammospark.workflows.job import Job
from mammospark.workflows.reporting import MODALITIES, prefixes

MOST = 8
"""Of each kind of error."""
_HEADINGS = {"malignant": "Cancers with the lowest scores", "benign": "Benign lesions with the highest scores"}
_LISTED = ["mark_id", "image_id", "pathology", "p_malignant", "flagged"]


def log_worst_errors(job: Job, scored: Iterable[pd.DataFrame]) -> None:
    """`scored` are tables of a cohort's labelled marks, with their `p_malignant` and `flagged`.

    The crops stay in the lake, so that training again reads no pixels.
    """
    tables = [marks for marks in scored if len(marks)]
    if not tables:
        return
    by_modality = {str(name): worst(own) for name, own in pd.concat(tables, ignore_index=True).groupby("modality")}
    chosen = pd.concat(by_modality.values())
    work = plans.mark_work(job.lake, False, on_spark(job.lake, chosen, "source", "mark_id"))
    job.complete("Drawing the worst errors", "samples", crops.METHOD, work, lambda: crops.crop_marks(job.tiles))
    stored = job.lake.lookup("samples", method=[crops.METHOD], inputs=chosen["inputs"]).to_pylist()
    drawn = {row["inputs"]: crops.unpacked(row["sample"]) for row in stored if row["sample"]}
    for modality, prefix in prefixes(list(by_modality)).items():
        marks = by_modality[modality]
        runs.log_rows(f"{prefix}worst_errors.csv", marks[_LISTED].astype({"flagged": bool}))
        groups = {
            _HEADINGS[str(pathology)]: [(*drawn[mark["inputs"]], _caption(mark)) for _, mark in own.iterrows()]
            for pathology, own in marks[marks["inputs"].isin(drawn)].groupby("pathology", sort=False)
        }
        if groups:
            title = f"{MODALITIES[modality]}: the worst errors. Each crop has its own contrast"
            runs.log_figure(gallery(title, groups), f"{prefix}worst_errors.png")


def worst(marks: pd.DataFrame) -> pd.DataFrame:
    """The cancers and then the benign lesions, worst first, each in its worst view."""
    ranked = marks.sort_values(["p_malignant", "mark_id"])
    ends = ranked[malignant(ranked)], ranked[~malignant(ranked)].iloc[::-1]
    return pd.concat(end.drop_duplicates("lesion").head(MOST) for end in ends)


def _caption(mark: pd.Series) -> str:
    verdict = "flagged" if mark["flagged"] else "missed" if mark["pathology"] == "malignant" else "not flagged"
    return f"p_malignant {mark['p_malignant']:.3f}, {verdict}\nmark {mark['mark_id'][:12]}"
