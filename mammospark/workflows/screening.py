"""Training the parts that look at a whole mammogram: detectors and the density grade."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyspark.sql import functions as F

from mammospark.analysis import density
from mammospark.analysis.model import needs_training
from mammospark.analysis.recipe import Step
from mammospark.analysis.screening import WHOLE_BREAST
from mammospark.analysis.searches import hits, informative, searches, teaching_marks
from mammospark.lake import plans
from mammospark.learning.froc import Search
from mammospark.records import Box, Detection, InputError
from mammospark.stages import training
from mammospark.stages.stage import Stage
from mammospark.workflows.cohort import on_spark
from mammospark.workflows.extract import Extraction
from mammospark.workflows.job import Job, content_hash
from mammospark.workflows.samples import MOST_SAMPLES, samples, unpacked
from mammospark.workflows.summary import Summary, counted

LEAST_GRADED = 20
"""Patients with a density label, without whom no grade is fitted."""


@dataclass
class Screeners:
    detectors: dict[str, Any] = field(default_factory=dict)
    grader: Any = None
    searches: dict[str, list[Search]] = field(default_factory=dict)
    """Out of fold, by lesion type."""
    hits: dict[int, Box] = field(default_factory=dict)
    """For each mark that was found out of fold, the detection's box."""
    graded: pd.DataFrame | None = None
    """Frames with their `breast_density`, and their `density_grade` out of fold."""
    used: list[pd.DataFrame] = field(default_factory=list)
    folds: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The detectors as they were fitted without each fold."""
    found: dict[str, dict[str, list[Detection]]] = field(default_factory=dict)
    """Out of fold, by frame and detector."""


def train_screeners(job: Job, extraction: Extraction, rows: pd.DataFrame, summary: Summary) -> Screeners:
    """Each part learns from the mammograms among `rows` whose labels speak about it."""
    result, recipe = Screeners(), extraction.recipe
    rows = rows[rows["modality"] == "MG"]
    result.folds = {int(fold): {} for fold in rows["fold"].unique()}
    rows = rows[rows["kind"].isin(WHOLE_BREAST)]
    sized = rows[rows["row_spacing_mm"].notna() & rows["column_spacing_mm"].notna()]
    if len(sized) < len(rows):
        unsized = counted(rows["picture"].nunique() - sized["picture"].nunique(), "mammogram")
        summary.say(
            f"Screening works in millimetres, so it learns nothing from {unsized} with no spacing. "
            "Ingest again with --spacing-mm or spacing columns, and train again."
        )
    for detector in recipe.detectors:
        try:
            if detector.has("fit"):
                _train_detector(job, extraction, detector, informative(detector, sized), result, summary)
        except InputError as error:
            way = "is left out" if needs_training(detector) else "runs untrained"
            summary.say(f"The detector {detector.name} {way}: {error}.")
        if not needs_training(detector):
            for detectors in (result.detectors, *result.folds.values()):
                detectors.setdefault(detector.name, None)
    frames = sized[sized["breast_density"].notna()].drop_duplicates("picture").head(MOST_SAMPLES)
    if recipe.survey and frames["group"].nunique() >= LEAST_GRADED and frames["breast_density"].nunique() > 1:
        try:
            _train_grader(job, f"density-{recipe.versions()['survey']}", frames, result, summary)
        except InputError as error:
            summary.say(f"The density class is left out: {error}.")
    return result


def _frame_samples(
    job: Job, label: str, method: str, frames: pd.DataFrame, stage: Callable[[], Stage], summary: Summary
) -> tuple[pd.DataFrame, pd.Series]:
    """Of a frame's marks, only those among its `taught` reach the stage."""
    frames = frames.assign(inputs=frames["frame_inputs"], taught=frames.get("taught", ""))
    work = plans.frame_work(job.lake, False, on_spark(job.lake, frames, "source", "frame"))
    work = work.join(on_spark(job.lake, frames, "inputs", "taught"), "inputs")
    work = work.withColumn("marks", F.filter("marks", lambda mark: F.col("taught").contains(mark.mark_id)))
    work = work.withColumn("inputs", F.concat("inputs", "taught"))
    packed = samples(job, label, method, frames["inputs"] + frames["taught"], work, stage, summary)
    return frames.loc[packed.index], packed


def _train_detector(
    job: Job, extraction: Extraction, detector: Step, rows: pd.DataFrame, result: Screeners, summary: Summary
) -> None:
    recipe, teaching = extraction.recipe, teaching_marks(detector, rows)
    if not teaching.any():
        raise InputError(f"no {detector.method.module.LESION_TYPE} is marked on a mammogram of known spacing")
    chosen = pd.concat([rows[teaching], rows[~teaching]]).drop_duplicates("picture").head(MOST_SAMPLES)
    chosen["taught"] = chosen["picture"].map(("|" + rows["mark_id"].fillna("")).groupby(rows["picture"]).sum())
    method = recipe.model_copy(update={"detectors": (detector,)}).key("detectors") + recipe.versions().get("survey", "")
    method += f"-{content_hash(extraction.weights)}" if extraction.weights else ""

    def stage() -> Stage:
        return training.detector_samples(job.tiles, recipe, detector, job.ship(extraction.weights))

    frames, packed = _frame_samples(job, f"Finding {detector.name} candidates", method, chosen, stage, summary)
    folds = [None, *sorted(result.folds)]
    task = partial(_detector_fold, detector, packed, frames[["picture", "fold"]], folds)
    (result.detectors[detector.name], _), *held_out = job.each(
        f"Fitting the {detector.name} detector", task, len(folds)
    )
    result.used.append(frames)
    summary.say(f"Fitted the detector {detector.name} on {counted(len(frames), 'mammogram')}.")
    for fold, (fitted, ranked) in zip(sorted(result.folds), held_out, strict=True):
        if fitted is not None:
            result.folds[fold][detector.name] = fitted
        for picture, detections in ranked.items():
            result.found.setdefault(picture, {})[detector.name] = detections
    if detector.has("rank") and all(fitted is not None for fitted, _ in held_out):
        found = {picture: detections for _, ranked in held_out for picture, detections in ranked.items()}
        rows = rows[rows["picture"].isin(chosen["picture"])]
        result.searches[detector.method.module.LESION_TYPE] = searches(detector, rows, found)
        result.hits |= hits(detector, rows, found)


def _detector_fold(
    detector: Step, packed: pd.Series, frames: pd.DataFrame, folds: list[Any], index: int
) -> tuple[Any, dict[str, list[Detection]]]:
    """The detector fitted without a fold, or None if the others are too few, and what it finds on that fold."""
    held = frames["fold"] == folds[index]
    try:
        fitted = detector.call("fit", unpacked(packed[~held]))
    except InputError:
        if folds[index] is None:
            raise
        return None, {}
    if not detector.has("rank"):
        return fitted, {}
    ranked = [detector.call("rank", sample, fitted) for sample in unpacked(packed[held])]
    return fitted, dict(zip(frames.loc[held, "picture"], ranked, strict=True))


def _train_grader(job: Job, method: str, frames: pd.DataFrame, result: Screeners, summary: Summary) -> None:
    stage = partial(training.density_samples, job.tiles)
    frames, packed = _frame_samples(job, "Measuring density", method, frames, stage, summary)
    measures, classes, folds = np.stack(unpacked(packed)), frames["breast_density"].to_numpy(int), frames["fold"]
    held_out: list[NDArray[np.bool_]] = [(folds == fold).to_numpy() for fold in (None, *folds.unique())]

    def fit(index: int) -> Any:
        return density.fit(measures[~held_out[index]], classes[~held_out[index]])

    result.grader, *graders = job.each("Fitting density", fit, len(held_out))
    grades = np.empty(len(frames))
    for held, grader in zip(held_out[1:], graders, strict=True):
        grades[held] = density.grade(measures[held], grader)
    result.graded = frames.assign(density_grade=grades)
    result.used.append(frames)
