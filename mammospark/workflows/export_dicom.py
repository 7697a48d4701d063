"""`export dicom`: findings as segmentations and structured reports that refer to their source images."""

from __future__ import annotations

from collections import Counter
from dataclasses import fields
from pathlib import Path

from pyspark import Accumulator
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.formats.dicom.export.results import Examined, Outlined
from mammospark.lake.findings import findings, frame_scores
from mammospark.lake.selection import subjects
from mammospark.lake.spark import Lake
from mammospark.records import InputError, WrongCall
from mammospark.stages.dicom_export import write_dicom
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted

_ABOUT = ("source", "image_id", "modality", "laterality", "view", "row_spacing_mm", "column_spacing_mm")
_NOT_ANALYSED = "the model has not analysed the image; `mammospark export frames` says why"


def export_dicom(job: Job, out: Path, model_id: str | None = None, where: str | None = None) -> Summary:
    """For the model that was last used, unless one is named. An image that `where` meets is exported whole."""
    lake, out = job.lake, out.absolute()
    if out.exists() and not out.is_dir():
        raise WrongCall(f"--out {out}: that is a file, and DICOM is written to a folder")
    used = lake.scored_by(model_id)
    model = {"model_id": used["method"], "model_name": used["name"] or used["method"]}
    stage = write_dicom(out, model | {"model_version": used["version"] or "unregistered"})
    written: Counter[str] = Counter()
    reasons: Counter[str] = Counter()

    def work(batch: DataFrame, done: Accumulator[int]) -> None:
        rows = stage(batch, done).collect()
        reasons.update(row.reason for row in rows if row.reason)
        # Copies of a file share their objects. They share an image_id too, and so a batch.
        counts = {row.name: row.findings for row in rows if not row.reason}.values()
        written.update(reports=len(counts), segmentations=sum(map(bool, counts)), findings=sum(counts))
        lake.note_use("report", str(out), (row.image_id for row in rows if not row.reason))

    images = lake["images"].select(*_ABOUT)
    images = images.join(subjects(lake, where).select("source"), "source", "semi") if where else images
    chosen = images.count()
    if not chosen:
        raise InputError(f"--where {where}: no image meets it" if where else "the lake has no image")
    todo = _with_results(lake, images, used["method"])
    tried = job.in_batches("Exporting", todo, "image_id", work, lambda: out.mkdir(parents=True, exist_ok=True))
    return _summary(out, written, reasons + Counter({_NOT_ANALYSED: chosen - tried}))


def _with_results(lake: Lake, images: DataFrame, model_id: str) -> DataFrame:
    """Only images with a frame that was analysed: a report with no finding must mean that the model looked."""

    def gathered(rows: DataFrame, record: type, name: str) -> DataFrame:
        return rows.groupBy("source").agg(F.collect_list(F.struct(*(one.name for one in fields(record)))).alias(name))

    analysed = frame_scores(lake, model_id).where("status IN ('scored', 'partial')")
    return (
        images.join(lake["files"].select("source", "stamp"), "source")
        .join(gathered(analysed, Examined, "examined"), "source")
        .join(gathered(findings(lake, model_id), Outlined, "findings"), "source", "left")
    )


def _summary(out: Path, written: Counter[str], reasons: Counter[str]) -> Summary:
    summary, left_out = Summary(), reasons.total()
    figures = {name: written[name] for name in ("reports", "segmentations", "findings")}
    reports, outlines = (
        counted(written["reports"], "structured report"),
        counted(written["segmentations"], "segmentation"),
    )
    found = counted(written["findings"], "finding")
    summary.say(f"Wrote {reports} and {outlines}, with {found}, to {out}.", **figures, left_out=left_out)
    for reason, count in reasons.most_common(10):
        summary.say(f"Left out {counted(count, 'image')}: {reason}")
    if written["reports"]:
        summary.say("Like their sources, these files name the patient.")
    else:
        summary.failure = "nothing could be exported"
    return summary
