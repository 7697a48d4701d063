"""`evaluate`: a model's results on patients that it never saw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd

from mammospark.analysis.appraisal import appraise
from mammospark.analysis.model import Model, Parts
from mammospark.analysis.outcomes import WINDOW_MONTHS
from mammospark.analysis.programme import MISS_RATE
from mammospark.analysis.recipe import Step
from mammospark.analysis.searches import boxes, informative, searches, teaching_marks
from mammospark.lake.findings import findings, frame_scores
from mammospark.lake.spark import Lake
from mammospark.lake.tables import BOX
from mammospark.records import Detection, InputError, WrongCall
from mammospark.tracking import runs
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.cases import known_breasts, seen_by, with_scores
from mammospark.workflows.cohort import fingerprint, grouped, labelled, on_spark, selected
from mammospark.workflows.gallery import log_worst_errors
from mammospark.workflows.job import Job
from mammospark.workflows.programme import report_programme, report_ranking
from mammospark.workflows.reporting import MODALITIES, prefixes, report_density, report_detection, report_diagnosis
from mammospark.workflows.score import score
from mammospark.workflows.summary import Summary, counted

_RESULTS = ["p_malignant", "lesion_p_malignant", "flagged", "predicted_shape", "predicted_margin"]
_UNSEEN, _OUT_OF_FOLD = "unseen patients", "out of fold"


@dataclass
class _Trial:
    """What can be judged, before there is a run to report it to."""

    setting: str = _UNSEEN
    version: str = ""
    images: set[str] = field(default_factory=set)
    left_out: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["group", "image_id"]))
    reports: list[Callable[[], None]] = field(default_factory=list)


def evaluate(
    job: Job,
    registered: RegisteredModel,
    where: str | None = None,
    by: Sequence[str] = (),
    miss_rate: float = MISS_RATE,
    window_months: int = WINDOW_MONTHS,
) -> Summary:
    """It scores what is not yet scored. If the model trained on everyone, their out-of-fold results are reported."""
    lake, summary = job.lake, Summary()
    scored = cache(lambda: summary.extend(score(job, registered, where)))
    trials = [_on_marks(job, registered, where, by, summary, scored)]
    if registered.model.parts.get("MG", Parts()).detectors:
        rows = known_breasts(lake, where, by, window_months)
        trials.append(_on_breasts(lake, registered, rows, by, miss_rate, summary, scored))
    if not any(trial.version for trial in trials):
        lacking = "mark has a pathology of benign or malignant to compare with, and no study a known outcome"
        raise WrongCall(f"--where {where}: no {lacking}") if where else InputError(f"no {lacking}; ingest either")
    if not (trials := [trial for trial in trials if trial.reports]):
        raise InputError(
            "nothing to judge: no labelled lesion or breast is both new to the model and one that it scored"
        )

    left_out = pd.concat(trial.left_out[["group", "image_id"]] for trial in trials)
    patients, images = left_out["group"].nunique(), left_out["image_id"].nunique()
    if patients:
        who = f"{counted(patients, 'patient')} with {counted(images, 'image')}"
        seen = "trained or was calibrated" if registered.model.recall else "trained"
        summary.say(f"Left out {who} that the model {seen} on.", patients_left_out=patients, images_left_out=images)
    about = {"model": registered.name, "model_version": registered.version, "model_id": registered.id}
    about |= {"data_version": "-".join(trial.version for trial in trials), "where": runs.redacted(where)}
    settings = {"patients": trials[-1].setting, "window_months": window_months, "miss_rate": miss_rate}
    with runs.run("evaluate", f"evaluate {registered}", about | settings) as run_id:
        lake.note_use("run", run_id, set().union(*(trial.images for trial in trials)))
        runs.log_estimates({"patients_left_out": patients, "images_left_out": images})
        for report in (report for trial in trials for report in trial.reports):
            report()
    return summary


def _on_breasts(
    lake: Lake,
    registered: RegisteredModel,
    rows: pd.DataFrame,
    by: Sequence[str],
    miss_rate: float,
    summary: Summary,
    scored: Callable[[], None],
) -> _Trial:
    model, known = registered.model, rows["cancer"].notna() | rows["study_cancer"].notna()
    if not known.any():
        return _Trial()
    trial, seen = _Trial(version=fingerprint(rows, "breast", "cancer", "group")), seen_by(lake, rows, [model])
    if not (known & ~seen).any():
        held = model.breasts.reindex(columns=["image_id", "suspicion"]).dropna().drop_duplicates("image_id")
        rows = rows.merge(held.astype({"image_id": object})).assign(status="complete", recalled=None)
        trial.setting, trial.images = _OUT_OF_FOLD, set(rows["image_id"])
        trial.reports += [lambda: report_ranking(summary, _OUT_OF_FOLD, rows)] if len(rows) else []
        return trial
    scored()
    rows = with_scores(lake, registered.id, rows.assign(seen=seen))
    images = rows[["seen", "group", "image_ids"]].explode("image_ids").rename(columns={"image_ids": "image_id"})
    trial.left_out, trial.images = images[images["seen"]], set(images.loc[~images["seen"], "image_id"].dropna())
    unseen = rows[~rows["seen"]]
    if unseen["suspicion"].notna().any():
        trial.reports.append(lambda: report_programme(summary, _UNSEEN, unseen, miss_rate, by))
    return trial


def _on_marks(
    job: Job,
    registered: RegisteredModel,
    where: str | None,
    by: Sequence[str],
    summary: Summary,
    scored: Callable[[], None],
) -> _Trial:
    lake, model = job.lake, registered.model
    mammography = model.parts.get("MG", Parts())
    screening = bool(mammography.detectors) or mammography.grader is not None
    everything = selected(lake, where, by, unmarked=screening, required=False)
    mammograms = screening & (everything["modality"] == "MG")
    everything = everything[everything.index.isin(labelled(everything).index) | mammograms]
    if everything.empty:
        return _Trial()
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
        scored()
        # A programme's other frames may hold millions of detections.
        own = findings(lake, registered.id).join(on_spark(lake, rows, "source", "frame"), ["source", "frame"], "semi")
        found = own.select(columns).toArrow().to_pandas()
    if judged or (mammography.grader is not None and unseen["breast_density"].notna().any()):
        told = frame_scores(lake, registered.id).select("source", "frame", "assessed", "density_grade")
        screened = told.toArrow().to_pandas()
        graded = unseen.drop_duplicates("picture").merge(screened).dropna(subset=["breast_density", "density_grade"])
        judged = [(detector, _searched(summary, detector, frames, screened)) for detector, frames in judged]
    marks, setting = _scored_marks(summary, model, labelled(unseen), labelled(rows[known]), found)

    def report() -> None:
        for modality, prefix in prefixes(sorted(marks["modality"].unique())).items():
            own = marks[marks["modality"] == modality]
            report_diagnosis(summary, f"{MODALITIES[modality]}, {setting}", own, appraise(own), prefix, by)
        log_worst_errors(job, [marks])
        for detector, frames in judged:
            kind = detector.method.module.LESION_TYPE
            seen = "untrained" if mammography.detectors[detector.name] is None else _UNSEEN
            report_detection(summary, kind, seen, searches(detector, frames, _detections(kind, frames, found)))
        if len(graded):
            report_density(summary, _UNSEEN, graded)

    trial = _Trial(setting, fingerprint(rows, "picture", "inputs", "pathology", "group"), set(rows["image_id"]))
    if setting == _UNSEEN:
        trial.left_out = rows.loc[known, ["group", "image_id"]]
    trial.reports += [report] if len(marks) or len(graded) or judged else []
    return trial


def _scored_marks(
    summary: Summary, model: Model, unseen: pd.DataFrame, known: pd.DataFrame, found: pd.DataFrame
) -> tuple[pd.DataFrame, str]:
    if unseen.empty:
        stored = model.out_of_fold.drop(columns=["image_id", "modality", "pathology", "fold"])
        marks = known.drop(columns=stored.columns.difference(["mark_id"]), errors="ignore").merge(stored, on="mark_id")
        if len(marks):
            summary.say("The model trained on all of these patients, so these are its results from validation.")
        return marks, _OUT_OF_FOLD
    results = found[["source", "mark_id", *_RESULTS]].dropna(subset="p_malignant")
    marks = unseen.drop(columns=_RESULTS, errors="ignore").merge(results, on=["source", "mark_id"])
    if len(marks) < len(unseen):
        summary.say(f"Left out {counted(len(unseen) - len(marks), 'labelled mark')} that the model could not diagnose.")
    return marks, _UNSEEN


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
