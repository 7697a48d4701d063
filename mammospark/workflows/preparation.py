"""What training takes from the pixels. All of it is kept in the lake, so training again reads none."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from mammospark.analysis.appraisal import malignant
from mammospark.analysis.recipe import Recipe, Step
from mammospark.analysis.training import Outlined, TrainingSet
from mammospark.lake import plans
from mammospark.learning.validation import shortage
from mammospark.records import InputError
from mammospark.stages import training
from mammospark.stages.stage import Row, Stage
from mammospark.workflows.cohort import fingerprint, labelled, on_spark
from mammospark.workflows.extract import Extraction, feature_table
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted

LEAST_MASKS = 16
"""For each cross-fitted outliner."""
MOST_SAMPLES = 2000
"""An outliner or a detector is fitted in one task, on at most this many."""


@dataclass(frozen=True)
class Prepared:
    """One modality's training set, its outliner fitted on all masks, and each masked mark's out-of-fold Dice."""

    training_set: TrainingSet
    outliner: Any
    overlaps: pd.DataFrame


def prepare(job: Job, extraction: Extraction, marks: pd.DataFrame, summary: Summary) -> Prepared:
    """`marks` are of one modality, and extracted."""
    recipe = extraction.recipe
    marks = marks.assign(inputs=marks["inputs_and_reading" if recipe.reading else "inputs"])
    stored = stored_results(job, "features", extraction.method, marks, summary)
    marks = marks.loc[stored.index]
    extracted = feature_table(stored.tolist(), stored.index)
    if not recipe.features or not marks["has_mask"].any():
        cases = labelled(marks)
        return Prepared(TrainingSet(recipe, cases, {"box": Outlined(extracted.loc[cases.index])}), None, marks[[]])

    drawings, outliner = _cross_fit(job, extraction, marks, summary)
    marks = marks.loc[drawings["mark"].unique()]
    cases = labelled(marks)

    def features(chosen: pd.Series) -> pd.DataFrame:
        rows = drawings[chosen & drawings["mark"].isin(cases.index)]
        table = feature_table(rows.to_dict("records"), rows["mark"].to_numpy())
        # Batched families that the drawings leave out, as they were extracted from the same patch.
        batched = [name for name in extracted if name.startswith(_batched(recipe))]
        table = table.reindex(columns=extracted.columns)
        table[batched] = table[batched].fillna(extracted[batched])
        return table

    own, loose = drawings["outer"] == training.OWN_FOLD, drawings["loose"]
    trains = loose == drawings["mark"].map(marks["has_mask"] & marks["mark_id"].map(training.trains_loose))
    trained: dict[int | None, pd.DataFrame] = {None: features(own & trains)}
    trained |= {int(outer): features(drawings["outer"] == outer) for outer in drawings.loc[~own, "outer"].unique()}
    outlined = {"box": Outlined(features(own & ~loose), trained, features(own & loose))}
    masked = cases[cases["has_mask"]]
    if recipe.use_masks and not unfit(masked):
        outlined["mask"] = Outlined(extracted.loc[masked.index])
    elif recipe.use_masks:
        summary.say("Too few labelled marks have a mask to train on masks, so the model draws every outline itself.")
    overlap = {prefix: drawings[own & (loose == bool(prefix))].set_index("mark") for prefix in ("", "loose_")}
    overlaps = pd.concat(
        [rows[["dice", "ellipse_dice"]].add_prefix(prefix) for prefix, rows in overlap.items()], axis=1
    )
    return Prepared(TrainingSet(recipe, cases, outlined), outliner, overlaps.astype(float))


def unfit(cases: pd.DataFrame) -> str | None:
    """Why these labelled marks cannot be validated on their folds, if they cannot."""
    problem = shortage(cases["group"], malignant(cases))
    for fold in cases["fold"].unique():
        rest = cases[cases["fold"] != fold]
        if problem is None and (short := shortage(rest["group"], malignant(rest), least=5)):
            problem = f"without fold {fold + 1}, {short}"
    return problem


def _batched(recipe: Recipe) -> tuple[str, ...]:
    return tuple(f"{family.prefix}_" for family in recipe.features if family.method.batched)


def stored_results(job: Job, table: str, method: str, rows: pd.DataFrame, summary: Summary) -> pd.Series:
    """The stored result of each row that has one."""
    stored = {row["inputs"]: row for row in job.lake.lookup(table, method=[method], inputs=rows["inputs"]).to_pylist()}
    results = rows["inputs"].map(stored)
    reasons = results.map(lambda result: result["reason"]).dropna()
    if len(reasons) * 2 > len(rows):
        raise InputError(f"{len(reasons)} of {len(rows)} could not be measured, most often: {reasons.mode()[0]}")
    if len(reasons):
        summary.say(f"Left out {len(reasons)} that could not be measured, most often: {reasons.mode()[0]}")
    return results.drop(reasons.index)


def _samples(
    job: Job, method: str, rows: pd.DataFrame, work: DataFrame, stage: Callable[[], Stage], summary: Summary
) -> pd.Series:
    job.complete("Taking examples", "samples", method, work, stage)
    return stored_results(job, "samples", method, rows, summary).map(lambda result: result["sample"])


def _arrays(samples: Sequence[bytes]) -> list[NDArray[Any]]:
    return [np.load(io.BytesIO(sample)) for sample in samples]


def _cross_fit(job: Job, extraction: Extraction, marks: pd.DataFrame, summary: Summary) -> tuple[pd.DataFrame, Any]:
    """A row for each drawing of each mark, and the outliner that the model keeps."""
    lake, recipe, step = job.lake, extraction.recipe, extraction.recipe.outliner
    folds = int(marks["fold"].max()) + 1
    masked = marks[marks["has_mask"]].sort_values("mark_id").head(MOST_SAMPLES)
    omissions = [frozenset(left) for count in (1, 2) for left in combinations(range(folds), count)]
    if step is not None and min((~masked["fold"].isin(left)).sum() for left in omissions) < LEAST_MASKS:
        summary.say(f"Too few masks to learn outlines from, so {recipe.outline and recipe.outline.name} draws them.")
        step = None

    def work(rows: pd.DataFrame) -> DataFrame:
        return plans.mark_work(lake, recipe.reading, on_spark(lake, rows, "source", "mark_id"))

    method = extraction.method
    if step is not None:
        learner = step
        key = recipe.key("enhance", "outliner")
        examples = _samples(
            job, key, masked, work(masked), lambda: training.outliner_examples(job.tiles, recipe, learner), summary
        )
        example_folds = masked.loc[examples.index, "fold"]
        method += f"-{key}-{fingerprint(marks, 'inputs', 'fold')}"

    def fitted(left_out: list[frozenset[int]]) -> training.Outliners:
        if step is None:
            return {}

        def fit(index: int) -> Any:
            return learner.call("fit", _arrays(examples[~example_folds.isin(left_out[index])].tolist()))

        return dict(zip(left_out, job.each("Learning outlines", fit, len(left_out)), strict=True))

    final: training.Outliners = {}

    def stage() -> Stage:
        final.update(fitted([frozenset(), *omissions]))
        outliners = lake.spark.sparkContext.broadcast({left: one for left, one in final.items() if left})
        return training.redraw(job.tiles, recipe, outliners, folds, job.ship(extraction.weights))

    todo = work(marks).join(on_spark(lake, marks, "mark_id", "fold"), "mark_id")
    job.complete("Outlining out of fold", "drawings", method, todo, stage)
    results = stored_results(job, "drawings", method, marks, summary)
    drawings: list[Row] = [
        drawing | {"mark": mark} for mark, result in results.items() for drawing in result["drawings"]
    ]
    return pd.DataFrame(drawings), (final or fitted([frozenset()])).get(frozenset())


def fit_detectors(job: Job, recipe: Recipe, rows: pd.DataFrame, summary: Summary) -> dict[str, Any]:
    """`rows` are mammograms. Those with a mark of the detector's type are sampled first."""
    lake = job.lake
    fitted: dict[str, Any] = {}
    for detector in recipe.detectors:
        fitted[detector.name] = None
        if not detector.has("fit"):
            continue
        marked = rows["lesion_type"] == detector.method.module.LESION_TYPE
        chosen = pd.concat([rows[marked], rows[~marked]]).drop_duplicates("picture").head(MOST_SAMPLES)
        work = plans.frame_work(lake, False, on_spark(lake, chosen, "source", "frame"))
        frames = work.select("inputs").orderBy("inputs").toArrow().to_pandas()
        method = recipe.model_copy(update={"detectors": (detector,)}).key("detectors")
        samples = _samples(job, method, frames, work, partial(training.detector_samples, job.tiles, detector), summary)
        [fitted[detector.name]] = job.each(
            f"Fitting {detector.name}", partial(_fit_detector, detector, samples.tolist()), 1
        )
        summary.say(f"Fitted the detector {detector.name} on {counted(len(samples), 'mammogram')}.")
    return fitted


def _fit_detector(detector: Step, samples: list[bytes], _: int) -> Any:
    return detector.call("fit", _arrays(samples))
