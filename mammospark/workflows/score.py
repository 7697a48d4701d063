"""`score`: a registered model over a lake."""

from __future__ import annotations

from functools import cache

from mammospark.lake import findings, plans
from mammospark.lake.selection import subjects
from mammospark.records import InputError, WrongCall
from mammospark.stages.scoring import combine_views, score_frames
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted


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
    summary.say(
        f"Scored {counted(tally.done, 'new frame')} and {counted(combined.done, 'marked lesion')} with {registered}.",
        frames_scored=tally.done,
    )
    [unmarked] = lake.query(
        "SELECT count(DISTINCT inputs) AS frames FROM {picture_scores} "
        f"WHERE method = '{registered.id}' AND status = 'unmarked'"
    )
    if unmarked["frames"]:
        summary.say(
            f"Not examined: {counted(unmarked['frames'], 'frame')} with no mark, as the model has no detector for them."
        )
    tally.report(summary, "frame")
    if combined.rejected:
        summary.failure = (
            f"the views of {counted(combined.rejected, 'lesion')} could not be combined: {combined.commonest}"
        )
    return summary
