"""`evaluate`: a model's results on patients that it never saw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mammospark.analysis.appraisal import appraise
from mammospark.analysis.model import Model, Parts
from mammospark.analysis.recipe import Step
from mammospark.analysis.searches import boxes, informative, searches, teaching_marks
from mammospark.lake.findings import findings, frame_scores
from mammospark.lake.tables import BOX
from mammospark.records import Detection, InputError
from mammospark.tracking import runs
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.cohort import fingerprint, grouped, labelled, selected
from mammospark.workflows.job import Job
from mammospark.workflows.reporting import MODALITIES, prefixes, report_density, report_detection, report_diagnosis
from mammospark.workflows.score import score
from mammospark.workflows.summary import Summary, counted

_RESULTS = ["p_malignant", "lesion_p_malignant", "flagged", "predicted_shape", "predicted_margin"]


def evaluate(job: Job, registered: RegisteredModel, where: str | None = None, by: Sequence[str] = ()) -> Summary:
    """It scores what is not yet scored. If the model trained on everyone, their out-of-fold results are reported."""
    lake, model, summary = job.lake, registered.model, Summary()
    mammography = model.parts.get("MG", Parts())
    screening = bool(mammography.detectors) or mammography.grader is not None
    everything = selected(lake, where, by, unmarked=screening)
    mammograms = screening & (everything["modality"] == "MG")
    everything = everything[everything.index.isin(labelled(everything).index) | mammograms]
    if everything.empty:
        raise InputError("no mark has a pathology of benign or malignant to compare with; ingest a manifest that has")
    rows = grouped(everything)
    familiar = everything.loc[model.trained_on(everything), "image_id"]
    known = rows["group"].isin(rows.loc[rows["image_id"].isin(familiar), "group"])
    unseen = rows[~known]
    # A detector that learned nothing can be judged on anyone.
    detectors = [detector for detector in model.recipe.detectors if detector.name in mammography.detectors]
    searched = [
        (one, informative(one, rows if mammography.detectors[one.name] is None else unseen)) for one in detectors
    ]
    judged = [(detector, frames) for detector, frames in searched if teaching_marks(detector, frames).any()]

    columns = ["source", "frame", "mark_id", "origin", "lesion_type", *BOX, "confidence", *_RESULTS]
    found, graded = pd.DataFrame(columns=columns), unseen.iloc[:0]
    if len(unseen) or judged:
        summary.extend(score(job, registered, where))
        found = findings(lake, registered.id).select(columns).toArrow().to_pandas()
    if judged or (mammography.grader is not None and unseen["breast_density"].notna().any()):
        told = frame_scores(lake, registered.id).select("source", "frame", "assessed", "density_grade")
        screened = told.toArrow().to_pandas()
        graded = unseen.drop_duplicates("picture").merge(screened).dropna(subset=["breast_density", "density_grade"])
        judged = [(detector, _searched(summary, detector, frames, screened)) for detector, frames in judged]
    marks, setting = _scored_marks(summary, model, labelled(unseen), labelled(rows[known]), found)
    if marks.empty and graded.empty and not judged:
        raise InputError("nothing to judge: no marked lesion here is both new to the model and one that it could score")

    about = {"model": registered.name, "model_version": registered.version, "model_id": registered.id}
    data = {"data_version": fingerprint(rows, "picture", "inputs", "pathology", "group"), "where": runs.redacted(where)}
    with runs.run("evaluate", f"evaluate {registered}", about | data | {"patients": setting}):
        runs.log_estimates({"patients_left_out": rows.loc[known, "group"].nunique() * (setting != "out of fold")})
        for modality, prefix in prefixes(sorted(marks["modality"].unique())).items():
            own = marks[marks["modality"] == modality]
            report_diagnosis(summary, f"{MODALITIES[modality]}, {setting}", own, appraise(own), prefix, by)
        for detector, frames in judged:
            kind = detector.method.module.LESION_TYPE
            seen = "untrained" if mammography.detectors[detector.name] is None else "unseen patients"
            report_detection(summary, kind, seen, searches(detector, frames, _detections(kind, frames, found)))
        if len(graded):
            report_density(summary, "unseen patients", graded)
    return summary


def _scored_marks(
    summary: Summary, model: Model, unseen: pd.DataFrame, known: pd.DataFrame, found: pd.DataFrame
) -> tuple[pd.DataFrame, str]:
    if unseen.empty:
        stored = model.out_of_fold.drop(columns=["image_id", "modality", "pathology", "fold"])
        marks = known.drop(columns=stored.columns.difference(["mark_id"]), errors="ignore").merge(stored, on="mark_id")
        if len(marks):
            summary.say("The model trained on all of these patients, so these are its results from validation.")
        return marks, "out of fold"
    if len(known):
        who = f"{counted(known['group'].nunique(), 'patient')} with {counted(known['image_id'].nunique(), 'image')}"
        summary.say(f"Left out {who} that the model trained on.", patients_left_out=known["group"].nunique())
    results = found[["source", "mark_id", *_RESULTS]].dropna(subset="p_malignant")
    marks = unseen.drop(columns=_RESULTS, errors="ignore").merge(results, on=["source", "mark_id"])
    if len(marks) < len(unseen):
        summary.say(f"Left out {counted(len(unseen) - len(marks), 'labelled mark')} that the model could not diagnose.")
    return marks, "unseen patients"


def _searched(summary: Summary, detector: Step, rows: pd.DataFrame, screened: pd.DataFrame) -> pd.DataFrame:
    kind = detector.method.module.LESION_TYPE
    done = screened[[assessed is not None and kind in assessed for assessed in screened["assessed"]]]
    kept = rows.merge(done[["source", "frame"]])
    if missed := rows["picture"].nunique() - kept["picture"].nunique():
        summary.say(f"Left out {counted(missed, 'image')} that could not be searched for a {kind}.")
    return kept


def _detections(kind: Any, frames: pd.DataFrame, found: pd.DataFrame) -> dict[str, list[Detection]]:
    detected = found[(found["origin"] == "detected") & (found["lesion_type"] == kind)]
    detected = detected.merge(frames.drop_duplicates("picture")[["source", "frame", "picture"]])
    return {
        str(picture): [Detection(box, kind, score) for box, score in zip(boxes(own), own["confidence"], strict=True)]
        for picture, own in detected.groupby("picture")
    }
