"""`score`: a registered model over a lake."""

from __future__ import annotations

import hashlib
from collections import Counter
from functools import cache

from pyspark.sql import functions as F

from mammospark.analysis.model import Model, needs_training
from mammospark.analysis.recipe import Recipe
from mammospark.lake import findings, plans
from mammospark.lake.selection import subjects
from mammospark.lake.spark import Lake
from mammospark.records import InputError, WrongCall
from mammospark.stages.scoring import combine_views, score_frames
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted


def score_untrained(job: Job, recipe: Recipe, where: str | None = None) -> Summary:
    """Every part of a recipe that needs no training."""
    # With no diagnosis, an encoder has nothing to do.
    measured = tuple(family for family in recipe.features if not family.method.batched)
    model = Model.untrained(recipe.model_copy(update={"features": measured}))
    key = hashlib.sha256(f"{model.recipe.toml()} {recipe.versions()}".encode()).hexdigest()[:32]
    summary = score(job, RegisteredModel(f"recipe-{key}", recipe.name, None, model, None), where)
    left_out = ["diagnosis", *(["the learned outliner"] if recipe.outliner else [])]
    left_out += [f"the {detector.name} detector" for detector in recipe.detectors if needs_training(detector)]
    left_out += ["the density class"] if recipe.survey else []
    summary.say(f"Left out, as they need a trained model: {', '.join(left_out)}.")
    return summary


def score(job: Job, registered: RegisteredModel, where: str | None = None) -> Summary:
    lake, model, recipe = job.lake, registered.model, registered.model.recipe
    chosen = subjects(lake, where) if where else None
    if chosen is None:
        modalities = {row["modality"] for row in lake.query("SELECT DISTINCT modality FROM {images}")}
    else:
        modalities = {row.modality for row in chosen.select("modality").distinct().collect()}
    if not modalities:
        raise WrongCall(f"no image matches --where {where}") if where else InputError("the lake has no image")
    if not modalities & model.parts.keys():
        model.parts_for(min(modalities, key=str))

    used = {"name": registered.name, "version": registered.version, "reading": recipe.reading, "recipe": recipe.toml()}
    lake.use(kind="model", method=registered.id, **used)
    shared = cache(lambda: lake.spark.sparkContext.broadcast(model))
    frames = plans.frame_work(lake, recipe.reading, chosen)
    tally = job.complete(
        "Scoring",
        "scores",
        registered.id,
        frames,
        lambda: score_frames(job.tiles, shared(), job.ship(registered.weights)),
    )
    lesions = findings.lesion_work(lake, registered.id)
    combined = job.complete("Combining views", "lesions", registered.id, lesions, lambda: combine_views(shared()))

    summary = Summary()
    scored = tally.done + tally.partial
    work = f"{counted(scored, 'new frame')} and {counted(combined.done, 'marked lesion')}"
    summary.say(f"Scored {work} with {registered}.", frames_scored=scored)
    _describe_scores(lake, registered.id, scored > 0, summary)
    tally.report(summary, "frame")
    if combined.rejected:
        summary.failure = (
            f"the views of {counted(combined.rejected, 'lesion')} could not be combined: {combined.commonest}"
        )
    return summary


def _describe_scores(lake: Lake, model_id: str, fresh: bool, summary: Summary) -> None:
    rows = f"FROM {{picture_scores}} WHERE method = '{model_id}'"
    [unmarked] = lake.query(f"SELECT count(DISTINCT inputs) AS frames {rows} AND status = 'unmarked'")
    if unmarked["frames"]:
        summary.say(f"Not searched: {counted(unmarked['frames'], 'frame')} with no mark, and no detector to run.")
    if fresh:
        detected = findings.unnested(lake, model_id).where("origin = 'detected'").groupBy("lesion_type")
        for kind, found in sorted(detected.agg(F.count_distinct("mark_id").alias("n")).collect()):
            summary.say(f"The lake has {counted(found, f'{kind} detection')}, to be ranked by confidence.")
        unusual = findings.unnested(lake, model_id).where("origin = 'marked' AND unusual IS NOT NULL")
        doubts = unusual.groupBy("unusual").agg(F.count_distinct("mark_id").alias("n")).orderBy(F.desc("n")).head(3)
        summary.lines += [f"Unlike the training data, {counted(row.n, 'mark')}: {row.unusual}." for row in doubts]
    for column, label in (("not_assessed", "Not assessed"), ("flags", "Doubtful picture")):
        counts: Counter[str] = Counter()
        for row in lake.query(f"SELECT {column}, count(DISTINCT inputs) AS frames {rows} GROUP BY {column}"):
            counts.update(dict.fromkeys(row[column] or [], row["frames"]))
        summary.lines += [
            f"{label}, {counted(frames, 'frame')} in the lake: {what}." for what, frames in counts.most_common(6)
        ]
