"""`run`: ingest and score, for a scheduler, with an MLflow run that shows how each night went."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from pyspark.sql import functions as F

from mammospark.lake.spark import Lake
from mammospark.records import WrongCall
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted

if TYPE_CHECKING:
    from mammospark.tracking.registry import RegisteredModel

MOST_COMPARED = 20_000
"""New frames that are sampled for drift."""
_COUNTS = ("files_read", "files_unchanged", "files_skipped", "files_rejected", "frames_scored", "breasts_scored")


def run(job: Job, ingest: Callable[[], Summary], uri: str | None = None) -> Summary:
    """With no `uri`, the champion of the only name that has scored this lake, or else that is registered."""
    lake, summary = job.lake, Summary(figures=dict.fromkeys(_COUNTS, 0))
    lake.reserve_for_ingest()
    # MLflow takes as long to import as the JVM to start.
    with ThreadPoolExecutor(1) as beside:
        resolving = beside.submit(_model, job, uri)
        cores, registered = job.cores, resolving.result()

    from mammospark.tracking import runs

    about = {"model": registered.name, "model_version": registered.version, "model_id": registered.id}
    first_revision = lake.revision("scores")
    with runs.run("run", f"run {time.strftime('%Y-%m-%d %H:%M')}", about | {"cores": cores}) as run_id:
        summary.names = about | {"run_id": run_id}
        _timed(summary, "ingest", "files_read", ingest)
        if summary.figures["images"]:
            _timed(summary, "score", "frames_scored", lambda: _score(job, registered))
        remarks = _drift(lake, registered, first_revision, summary) if summary.figures["frames_scored"] else []
        summary.lines += [f"Drift: {remark}." for remark in remarks]
        runs.log_estimates(summary.figures)
        # The summary's own lines name files.
        read, scored = (int(summary.figures[name]) for name in ("files_read", "frames_scored"))
        said = f"Read {counted(read, 'new file')}, and scored {counted(scored, 'frame')} with {registered}."
        description = "\n".join([said, "", *(f"- {remark}" for remark in remarks)])
        runs.set_tags({runs.DESCRIPTION: description, "status": "failed" if summary.failure else "done"})
    return summary


def _model(job: Job, uri: str | None) -> RegisteredModel:
    from mammospark.tracking import registry, runs

    if uri is None:
        names = {row["name"] for row in job.lake.lookup("methods", kind=["model"]).to_pylist() if row["version"]}
        if not names:
            with runs.connected() as client:
                names = {model.name for model in client.search_registered_models(max_results=20)}
        if len(names) != 1:
            held = f"there are {', '.join(sorted(names))}" if names else "train one, or set MLFLOW_TRACKING_URI"
            raise WrongCall(f"say which model to score with, as --model models:/NAME@{registry.CHAMPION}; {held}")
        uri = f"models:/{names.pop()}@{registry.CHAMPION}"
    return registry.resolve(uri, job.scratch)


def _score(job: Job, registered: RegisteredModel) -> Summary:
    from mammospark.workflows.settled import if_settled

    if idle := if_settled(job.lake, registered):
        return idle
    from mammospark.workflows.score import score

    return score(job, registered)


def _timed(summary: Summary, name: str, count: str, step: Callable[[], Summary]) -> None:
    started = time.monotonic()
    summary.extend(step())
    summary.figures[f"{name}_seconds"] = seconds = round(time.monotonic() - started, 3)
    if summary.figures[count]:
        summary.figures[f"{count}_per_second"] = summary.figures[count] / seconds


def _drift(lake: Lake, registered: RegisteredModel, first_revision: int, summary: Summary) -> list[str]:
    from mammospark.analysis.drift import drift

    new = lake.stored("scores").where((F.col("revision") >= first_revision) & (F.col("method") == registered.id))
    new = new.where("status IN ('scored', 'partial')").orderBy(F.xxhash64("inputs")).limit(MOST_COMPARED)
    detected, searched = F.filter("findings", lambda one: one.origin == "detected"), F.size("assessed") > 0
    marked = F.filter("findings", lambda one: (one.origin == "marked") & one.p_malignant.isNotNull())
    measures = new.select(
        "image_id",
        "frame",
        "dense_percent",
        F.when(searched, F.coalesce(F.array_max(detected["confidence"]), F.lit(0.0))).alias("confidence"),
        F.when(searched, F.size(detected)).alias("detections"),
        F.size(marked).alias("marks"),
        F.size(F.array_compact(marked["unusual"])).alias("unusual"),
        (F.size("flags") > 0).alias("flagged"),
    )
    facts = lake["images"].select("image_id", "modality", "device", "row_spacing_mm")
    frames = facts.join(F.broadcast(measures), "image_id").toArrow().to_pandas().drop_duplicates(["image_id", "frame"])
    found = drift(registered.model.reference, frames)
    summary.figures |= found.figures | {"frames_flagged": int(frames["flagged"].eq(True).sum())}
    if frames["marks"].sum():
        summary.figures["drift_unusual_marks"] = float(frames["unusual"].sum() / frames["marks"].sum())
    return found.remarks
