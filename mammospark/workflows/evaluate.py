"""`evaluate`: a model's results on patients that it never saw."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from mammospark.analysis.appraisal import appraise
from mammospark.analysis.model import Model
from mammospark.figures import froc_plot
from mammospark.lake.findings import findings
from mammospark.lake.tables import BOX
from mammospark.learning.froc import RATES, Froc, Search
from mammospark.records import Box, Detection, InputError
from mammospark.tracking import runs
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.cohort import fingerprint, grouped, labelled, selected
from mammospark.workflows.job import Job
from mammospark.workflows.reporting import MODALITIES, prefixes, record, report_diagnosis
from mammospark.workflows.score import score
from mammospark.workflows.summary import Summary, counted, table

_RESULTS = ["p_malignant", "lesion_p_malignant", "flagged", "predicted_shape", "predicted_margin", "unusual"]


def evaluate(job: Job, registered: RegisteredModel, where: str | None = None, by: Sequence[str] = ()) -> Summary:
    """It scores what is not yet scored. If the model trained on everyone, their out-of-fold results are reported."""
    lake, model, summary = job.lake, registered.model, Summary()
    detecting = any(parts.detectors for parts in model.parts.values())
    everything = selected(lake, where, by, unmarked=detecting)
    searched = detecting & (everything["modality"] == "MG")
    everything = everything[everything.index.isin(labelled(everything).index) | searched]
    if everything.empty:
        raise InputError("no mark has a pathology of benign or malignant to compare with; ingest a manifest that has")
    rows = grouped(everything)
    known = rows["group"].isin(
        rows.loc[rows["image_id"].isin(everything.loc[model.trained_on(everything), "image_id"]), "group"]
    )
    unseen, learned = rows[~known], any(detector.has("fit") for detector in model.recipe.detectors)
    frames = (unseen if learned else rows).query("modality == 'MG'") if detecting else rows.iloc[:0]

    found = pd.DataFrame(columns=["source", "frame", "mark_id", "origin", *_RESULTS])
    if len(unseen) or len(frames):
        summary.extend(score(job, registered, where))
        columns = ["source", "frame", "mark_id", "origin", "lesion_type", *BOX, "confidence", *_RESULTS]
        found = findings(lake, registered.id).select(columns).toArrow().to_pandas()
    marks, setting = _scored_marks(summary, model, labelled(unseen), labelled(rows[known]), found)
    if marks.empty and frames.empty:
        raise InputError("the model trained on all of these patients, or could score none; evaluate it on others")

    about = {"model": registered.name, "model_version": registered.version, "model_id": registered.id}
    data = {"data_version": fingerprint(rows, "picture", "inputs", "pathology", "group"), "where": runs.redacted(where)}
    with runs.run("evaluate", f"evaluate {registered}", about | data | {"patients": setting}):
        runs.log_estimates({"patients_left_out": rows.loc[known, "group"].nunique() * (setting != "out of fold")})
        for modality, prefix in prefixes(sorted(marks["modality"].unique())).items():
            own = marks[marks["modality"] == modality]
            report_diagnosis(summary, f"{MODALITIES[modality]}, {setting}", own, appraise(own), prefix, by)
        if len(frames):
            _report_detection(summary, registered, frames, found[found["origin"] == "detected"])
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
    if marks["unusual"].notna().any():
        summary.say(f"Unlike the training data: {marks['unusual'].notna().sum():,} of {counted(len(marks), 'mark')}.")
    return marks, "unseen patients"


def _report_detection(
    summary: Summary, registered: RegisteredModel, rows: pd.DataFrame, detected: pd.DataFrame
) -> None:
    """Only a marked or a normal image can tell a false mark. One that failed counts as searched in vain."""
    rows = rows[rows["mark_id"].notna() | (rows["pathology"] == "normal")]
    for kind in sorted({detector.method.module.LESION_TYPE for detector in registered.model.recipe.detectors}):
        detections = dict(list(detected[detected["lesion_type"] == kind].groupby(["source", "frame"])))
        searches = []
        for _, frame in rows.groupby("picture"):
            first, marks = frame.iloc[0], frame[frame["mark_id"].notna()]
            sought = marks["lesion_type"].fillna("mass") == kind
            own = detections.get((first["source"], first["frame"]), detected.iloc[:0])
            claims = [Detection(box, kind, score) for box, score in zip(_boxes(own), own["confidence"], strict=True)]
            searches.append(Search(first["group"], _boxes(marks[sought]), claims, _boxes(marks[~sought])))
        marked = sum(len(search.marks) for search in searches)
        if not marked:
            summary.say(f"No {kind} is marked on these images, so its detector is not judged.")
            continue
        froc = Froc(searches)
        estimates = {rate: froc.sensitivity(rate) for rate in RATES}
        summary.say(f"Detection: {counted(marked, f'{kind} mark')} on {counted(len(searches), 'image')}")
        summary.lines += table(
            [[f"found at {rate:g} false marks per image", f"{one}"] for rate, one in estimates.items()]
        )
        record(summary, {f"found_at_{rate:g}": one for rate, one in estimates.items()}, f"{kind}_")
        runs.log_figure(froc_plot(f"Detection of {kind} marks", froc), f"{kind}_froc.png")


def _boxes(rows: pd.DataFrame) -> list[Box]:
    return [Box(*sides) for sides in rows[list(BOX)].to_numpy(int).tolist()]
