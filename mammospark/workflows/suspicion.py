"""Learning a breast's suspicion from detections by parts that never saw its patient."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from mammospark.analysis.interpretation import Interpreter, as_judged
from mammospark.analysis.outcomes import verdicts
from mammospark.analysis.screening import WHOLE_BREAST
from mammospark.lake import plans
from mammospark.lake.breasts import members
from mammospark.lake.spark import Lake
from mammospark.learning.folds import assign_folds
from mammospark.learning.suspicion import Sighting, Sightings, Suspicion
from mammospark.records import InputError
from mammospark.stages import training
from mammospark.stages.stage import Row, Stage
from mammospark.workflows.cohort import fingerprint, on_spark
from mammospark.workflows.extract import Extraction, feature_table
from mammospark.workflows.job import Job
from mammospark.workflows.samples import MOST_SAMPLES
from mammospark.workflows.screening import Screeners
from mammospark.workflows.summary import Summary, counted

LEAST_PATIENTS = 3
"""With a cancer, and with a breast that has none."""
_PLAIN = "A breast's suspicion is not fitted, and adds up confidence x p_malignant"
REFERENCE = ["modality", "kind", "device", "row_spacing_mm", "confidence", "detections", "dense_percent"]


def trainable_breasts(lake: Lake, rows: pd.DataFrame) -> pd.DataFrame:
    """The labelled ones, less a prescribed test split."""
    test = [row["patient"] for row in lake.query("SELECT DISTINCT patient FROM {images} WHERE split = 'test'")]
    reserved = rows["group"].isin(rows.loc[rows["patient"].isin(test), "group"])
    return rows[~reserved & (rows["cancer"].notna() | rows["unsided"]) & rows["image_id"].notna()]


def sample_of(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """About so many breasts, in whole studies. Cancers are scarce, so they come first, up to a third."""
    order = rows.assign(dealt=pd.util.hash_array(rows["study"].to_numpy(object))).sort_values(["dealt", "breast"])
    cancers = order[order["study_cancer"] == 1].head(most // 3)
    others = order[order["study_cancer"] != 1].head(most - len(cancers))
    return rows if len(rows) <= most else rows[rows["study"].isin([*cancers["study"], *others["study"]])]


def fit_suspicion(seen: Sightings, rows: pd.DataFrame) -> tuple[Suspicion, pd.DataFrame]:
    """Fitted on all of these breasts, and the rows with their `suspicion` out of `fold`, which is dealt if missing."""
    cancer = (rows["cancer"] == 1) | rows["unsided"]
    with_cancer, without = (rows.loc[among, "group"].nunique() for among in (cancer, ~cancer))
    if min(with_cancer, without) < LEAST_PATIENTS:
        raise InputError(
            f"too few cases: {counted(with_cancer, 'patient')} with a cancer and {without} with a breast that has none "
            f"were searched; a breast's score needs {LEAST_PATIENTS} of each"
        )
    folds = rows["fold"].to_numpy() if "fold" in rows else assign_folds(rows["group"], cancer)
    scores = np.empty(len(rows))
    for fold in np.unique(folds):
        scores[folds == fold] = Suspicion.fit(seen, verdicts(rows, folds != fold))(seen)[folds == fold]
    scored = rows.assign(suspicion=scores, status="complete", recalled=None)
    return Suspicion.fit(seen, verdicts(rows)), scored


def kept_scores(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[["image_id", "cancer", "suspicion"]]


@dataclass(frozen=True)
class Diagnoses:
    """For each fold, what was fitted without it. The outliners are fitted only if some frame needs them."""

    interpreters: dict[int, Interpreter] = field(default_factory=dict)
    outliners: Callable[[], dict[int, Any]] = dict


@dataclass(frozen=True)
class Searched:
    frames: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=REFERENCE))
    """With `REFERENCE`, and their `breast` and `sightings`."""
    suspicion: Suspicion = field(default_factory=Suspicion)
    breasts: pd.DataFrame | None = None
    """Those that it was fitted on, with their `suspicion` out of fold."""


def train_suspicion(
    job: Job,
    extraction: Extraction,
    trained: pd.DataFrame,
    breasts: pd.DataFrame,
    screeners: Screeners,
    diagnoses: Diagnoses,
    summary: Summary,
) -> Searched:
    """`trained` has the mammograms that taught the other parts, with their `fold`, and `breasts` is `known_breasts`."""
    labelled = trainable_breasts(job.lake, breasts).index
    breasts = breasts[breasts.index.isin(labelled) | breasts["image_id"].isin(trained["image_id"])]
    breasts = sample_of(breasts.assign(labelled=breasts.index.isin(labelled)), MOST_SAMPLES // 2)
    if breasts.empty or any(fold.keys() != screeners.detectors.keys() for fold in screeners.folds.values()):
        summary.say(f"{_PLAIN}: too few breasts to search out of fold.")
        return Searched()
    folds = trained.groupby("group")["fold"].first()
    fold_names = np.array(sorted(screeners.folds))
    dealt = fold_names[assign_folds(breasts["group"], breasts["study_cancer"], len(fold_names))]
    # The cohort's groups are linked by labelled images alone, so they may be named otherwise.
    own = breasts["patient"].map(trained.groupby("patient")["fold"].first()).fillna(breasts["group"].map(folds))
    own = own.fillna(own.groupby(breasts["group"]).transform("min")).fillna(pd.Series(dealt, breasts.index))
    breasts = breasts.assign(fold=own.astype(int))

    frames = _frames(job.lake, breasts, sorted(set(trained["kind"]) & set(WHOLE_BREAST)))
    if frames.empty:
        return Searched()
    frames = _searched(job, extraction, frames, trained, screeners, diagnoses)
    known = frames[frames["breast"].isin(breasts.loc[breasts["labelled"], "breast"])]
    views = known.groupby(["breast", "image_id"])["sightings"].sum().groupby("breast").agg(list)
    rows = breasts.set_index("breast").loc[views.index].reset_index()
    rows["image_ids"] = known.groupby("breast")["image_id"].agg(list).to_numpy()
    try:
        suspicion, rows = fit_suspicion(Sightings.of(views.tolist()), rows)
    except InputError as error:
        summary.say(f"{_PLAIN}: {error}.")
        return Searched(frames)
    return Searched(frames, suspicion, rows)


def _frames(lake: Lake, breasts: pd.DataFrame, kinds: list[str]) -> pd.DataFrame:
    told = ["source", "frame", "device", "row_spacing_mm", "inputs AS frame_inputs"]
    rows = members(lake).where((F.col("modality") == "MG") & F.col("kind").isin(kinds))
    rows = rows.select("source", "frame", "breast", "image_id", "modality", "kind", "picture")
    rows = rows.join(lake["pictures"].selectExpr(*told), ["source", "frame"]).where("row_spacing_mm IS NOT NULL")
    table = rows.join(on_spark(lake, breasts, "breast", "fold"), "breast").toArrow().to_pandas()
    return table.sort_values(["picture", "source"]).drop_duplicates(["breast", "image_id", "frame"], ignore_index=True)


def _searched(
    job: Job,
    extraction: Extraction,
    frames: pd.DataFrame,
    trained: pd.DataFrame,
    screeners: Screeners,
    diagnoses: Diagnoses,
) -> pd.DataFrame:
    """The frames that could be searched, with what scoring would find on them were their fold new to the model."""
    lake, recipe = job.lake, extraction.recipe
    types = {fold: interpreter.lesion_types for fold, interpreter in diagnoses.interpreters.items()}
    taught = fingerprint(trained.assign(types=str(types)), "frame_inputs", "mark_id", "fold", "types")
    method = f"{extraction.method}-{recipe.key('detectors', 'outliner')}-{recipe.versions().get('survey')}-{taught}"
    frames = frames.assign(key=frames["picture"] + "|" + frames["fold"].astype(str))

    def stage() -> Stage:
        parts = training.FoldParts(screeners.folds, screeners.found, diagnoses.outliners(), types)
        return training.search_out_of_fold(
            job.tiles, recipe, lake.spark.sparkContext.broadcast(parts), job.ship(extraction.weights)
        )

    chosen = frames.assign(inputs=frames["frame_inputs"])
    work = plans.frame_work(lake, False, on_spark(lake, frames, "source", "frame"))
    work = work.join(on_spark(lake, chosen, "inputs", "key", "fold"), "inputs").withColumn("inputs", F.col("key"))
    job.complete("Searching out of fold", "scores", method, work.dropDuplicates(["inputs"]), stage)
    stored = {row["inputs"]: row for row in lake.lookup("scores", method=[method], inputs=frames["key"]).to_pylist()}
    frames = frames[[stored[key]["reason"] is None for key in frames["key"]]]
    results = [stored[key] for key in frames["key"]]
    return frames.assign(
        sightings=pd.Series(_diagnosed(extraction, results, frames["fold"], diagnoses), frames.index, object),
        confidence=[max((one["confidence"] for one in result["findings"]), default=np.nan) for result in results],
        detections=[len(result["findings"]) for result in results],
        dense_percent=np.array([result["dense_percent"] for result in results], float),
    )


def _diagnosed(
    extraction: Extraction, results: list[Row], folds: pd.Series, diagnoses: Diagnoses
) -> list[list[Sighting]]:
    for fold, interpreter in diagnoses.interpreters.items():
        own = np.flatnonzero(folds == fold)
        measured = [(place, one) for place in own for one in results[place]["findings"] if one["names"]]
        if measured:
            places, detections = zip(*measured, strict=True)
            features = as_judged(extraction.recipe, feature_table(list(detections)), places)
            for one, p_malignant in zip(detections, interpreter.diagnosis.p_malignant(features), strict=True):
                one["p_malignant"] = p_malignant
    return [
        [(one["confidence"], one.get("p_malignant"), one["lesion_type"]) for one in result["findings"]]
        for result in results
    ]
