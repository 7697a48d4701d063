"""`score`: a registered model over a lake."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable
from functools import cache

from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.analysis.model import Model, needs_training
from mammospark.analysis.recipe import Recipe
from mammospark.lake import findings, plans
from mammospark.lake.breasts import breast_work
from mammospark.lake.selection import subjects
from mammospark.lake.spark import Lake
from mammospark.records import InputError, WrongCall
from mammospark.stages.scoring import combine_views, score_breasts, score_frames
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.job import Job
from mammospark.workflows.settled import if_settled, settle
from mammospark.workflows.summary import Summary, Tally, counted

BULK = 200_000
"""Rows between commits, where they cost no image work."""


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
    lake, summary, chosen = job.lake, Summary(), subjects(job.lake, where) if where else None
    if chosen is None and (idle := if_settled(lake, registered)):
        return idle

    model, recipe = registered.model, registered.model.recipe
    _require_images(lake, model, chosen, where)
    used = {"name": registered.name, "version": registered.version, "reading": recipe.reading, "recipe": recipe.toml()}
    lake.use(kind="model", method=registered.id, **used)
    shared = cache(lambda: lake.spark.sparkContext.broadcast(model))
    _inherit(job, registered)
    tally = job.complete(
        "Scoring",
        "scores",
        registered.id,
        plans.frame_work(lake, recipe.reading, chosen),
        lambda: score_frames(job.tiles, shared(), job.ship(registered.weights)),
    )
    combined = Tally()
    if lake.files("marks"):
        lesions = findings.lesion_work(lake, registered.id)
        combined = job.complete("Combining views", "lesions", registered.id, lesions, lambda: combine_views(shared()))
    breasts = combine_breasts(job, registered, shared)

    scored = tally.done + tally.partial
    work = f"{counted(scored, 'new frame')} and {counted(combined.done, 'marked lesion')}"
    summary.say(f"Scored {work} with {registered}.", frames_scored=scored)
    if breasts:
        unknown = "" if model.recall else " Their p_malignant is empty until `mammospark calibrate`."
        summary.say(f"Gave {counted(breasts, 'new or changed breast')} a suspicion.{unknown}", breasts_scored=breasts)
    waiting = _describe_scores(lake, registered.id, scored > 0, summary)
    tally.report(summary, "frame")
    if combined.rejected:
        summary.failure = (
            f"the views of {counted(combined.rejected, 'lesion')} could not be combined: {combined.commonest}"
        )
    if chosen is None and not waiting and combined.done == combined.tried:
        settle(lake, registered)
    return summary


def _require_images(lake: Lake, model: Model, chosen: DataFrame | None, where: str | None) -> None:
    if chosen is None:
        modalities = {row["modality"] for row in lake.query("SELECT DISTINCT modality FROM {images}")}
    else:
        modalities = {row.modality for row in chosen.select("modality").distinct().collect()}
    if not modalities:
        raise WrongCall(f"no image matches --where {where}") if where else InputError("the lake has no image")
    if not modalities & model.parts.keys():
        model.parts_for(min(modalities, key=str))


def _inherit(job: Job, registered: RegisteredModel) -> None:
    """A calibrated or refitted model sees a frame as its parent did, so it takes over the parent's results."""
    lake, parents = job.lake, registered.model.same_frames
    if parents and lake.lookup("methods", kind=["model"], method=parents).num_rows:
        theirs = lake["scores"].where(F.col("method").isin(*parents)).where("passing IS NOT TRUE")
        _add_missing(lake, "scores", registered.id, theirs.drop("revision", "recency"), lambda rows: rows)


def combine_breasts(job: Job, registered: RegisteredModel, shared: Callable[[], Broadcast[Model]] | None = None) -> int:
    """Score each breast whose searched views are new or have changed, reading no pixels. Returns their number."""
    lake, model = job.lake, registered.model
    if "MG" not in model.parts or not model.parts["MG"].detectors:
        return 0
    if shared is None:
        _inherit(job, registered)
        shared = cache(lambda: lake.spark.sparkContext.broadcast(model))
    work = breast_work(lake, registered.id)
    return _add_missing(lake, "breasts", registered.id, work, lambda rows: score_breasts(rows, shared()))


def _add_missing(
    lake: Lake, table: str, method: str, wanted: DataFrame, stage: Callable[[DataFrame], DataFrame]
) -> int:
    known = lake.stored(table).where(F.col("method") == method).select("inputs")
    todo = wanted.join(known, "inputs", "anti").dropDuplicates(["inputs"]).withColumn("method", F.lit(method))
    todo = lake.pinned(todo)
    try:
        total = todo.count()
        batches = -(-total // BULK)
        for batch in range(batches):
            lake.add(table, stage(todo.where(F.pmod(F.xxhash64("inputs"), batches) == batch)))
        return total
    finally:
        todo.unpersist()


def _describe_scores(lake: Lake, model_id: str, fresh: bool, summary: Summary) -> bool:
    """Returns whether some frame met a passing fault, and so waits to be tried again."""
    if fresh:
        _describe_findings(lake, model_id, summary)
    told = "s.status, s.not_assessed, s.flags, passing"
    groups = lake.query(
        f"SELECT {told}, count(DISTINCT s.inputs) AS frames FROM {{picture_scores}} AS s "
        "JOIN (SELECT method, inputs, passing FROM {scores}) AS r ON s.method = r.method AND s.inputs = r.inputs "
        f"WHERE s.method = '{model_id}' GROUP BY {told}"
    )
    if unmarked := sum(row["frames"] for row in groups if row["status"] == "unmarked"):
        summary.say(f"Not searched: {counted(unmarked, 'frame')} with no mark, and no detector to run.")
    for column, label in (("not_assessed", "Not assessed"), ("flags", "Doubtful picture")):
        counts: Counter[str] = Counter()
        for row in groups:
            counts.update(dict.fromkeys(row[column] or [], row["frames"]))
        summary.lines += [
            f"{label}, {counted(frames, 'frame')} in the lake: {what}." for what, frames in counts.most_common(6)
        ]
    return any(row["passing"] for row in groups)


def _describe_findings(lake: Lake, model_id: str, summary: Summary) -> None:
    found = findings.frame_scores(lake, model_id).select(F.inline("findings"))
    detected = F.col("origin") == "detected"
    what = F.when(detected, F.col("lesion_type")).otherwise(F.col("unusual")).alias("what")
    counts = found.groupBy(detected.alias("detected"), what).agg(F.count_distinct("mark_id").alias("n"))
    rows = counts.where("what IS NOT NULL").orderBy(F.desc("detected"), F.desc("n"), "what").head(5)
    for row in (row for row in rows if row.detected):
        summary.say(f"The lake has {counted(row.n, f'{row.what} detection')}, to be ranked by confidence.")
    doubts = [row for row in rows if not row.detected][:3]
    summary.lines += [f"Unlike the training data, {counted(row.n, 'mark')}: {row.what}." for row in doubts]
