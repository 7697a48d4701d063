"""`report`: the pages on which to review findings."""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyspark import Accumulator, StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.lake import worklist
from mammospark.lake.selection import subjects
from mammospark.records import InputError, WrongCall, attempt
from mammospark.review.folder import File, Folder
from mammospark.review.pages import publish, study_page
from mammospark.review.pictures import Film
from mammospark.review.rows import box_from, study_from, view_from
from mammospark.review.studies import Study
from mammospark.stages.loading import frame_of
from mammospark.stages.stage import Row, Stage
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted
from mammospark.workflows.triage import triage

_STUDIES_PER_CORE = 16
"""In one batch, and so about the most whose pictures the driver holds at once."""
_FILE = pa.struct({"name": pa.string(), "content": pa.binary()})
_DRAWN = pa.schema({"key": pa.string(), "files": pa.list_(_FILE), "undrawn": pa.int32()})
"""The first of the files is the one that `key` stands for."""


def report(job: Job, out: Path, model_id: str | None, where: str | None, top: int, sample: int) -> Summary:
    """For the model that was last used, unless one is named."""
    lake, folder, summary = job.lake, Folder(out), Summary()
    used = lake.scored_by(model_id) if model_id else lake.last_used("model")
    selected = subjects(lake, where).select(worklist.study_of()) if where else None
    method = used["method"] if used else ""
    lesions = job.kept(worklist.lesion_scores(lake, method))
    every = job.kept(worklist.studies(lake, method, lesions))
    studies = every if selected is None else job.kept(every.join(selected, "study", "semi"))
    contents = replace(triage(job, studies, top, sample, used), selection=bool(where))
    if not (total := contents.worklist.total):
        raise WrongCall(f"no image matches --where {where}") if where else InputError("the lake has no image")
    pages = _with_earlier(job, contents.worklist.studies, every)
    scripts, undrawn = _draw(job, folder, pages, partial(worklist.frames_to_draw, lake, method, lesions))
    publish(folder, contents, scripts)

    drawn = len(scripts)
    summary.say(f"Drew {drawn:,} of {_studies(total)}: open {folder.index}", studies=total, studies_drawn=drawn)
    if used is None:
        summary.say("Nothing is scored, so nothing is ranked; run `score` first.")
    elif contents.incomplete.total:
        summary.say(f"Incomplete, with a view that is missing or not scored: {_studies(contents.incomplete.total)}.")
    if contents.missed:
        summary.say(f"With a known cancer that was missed: {_studies(contents.missed)}.", missed=contents.missed)
    if undrawn:
        summary.say(f"Left blank, with no scan area or no readable pixels: {counted(undrawn, 'frame')}.")
    return summary


def _studies(number: int) -> str:
    return "1 study" if number == 1 else f"{number:,} studies"


def _table(job: Job, **columns: list[str]) -> DataFrame:
    return job.lake.from_arrow(pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()}))


def _with_earlier(job: Job, studies: tuple[Study, ...], every: DataFrame) -> list[Study]:
    pages = {study.identity: study for study in studies}
    chosen = every.join(F.broadcast(_table(job, study=list(pages))), "study", "semi")
    for row in sorted(worklist.earlier_than(chosen, every).collect(), key=lambda row: row.age):
        page = pages[row.page]
        pages[row.page] = replace(page, earlier=(*page.earlier, study_from(row.asDict(recursive=True))))
    return list(pages.values())


def _draw(
    job: Job, folder: Folder, pages: list[Study], frames_of: Callable[[DataFrame], DataFrame]
) -> tuple[dict[str, str], int]:
    """Returns the name of each study's script, and the number of frames that have no picture."""
    lake, exams = job.lake, [(page.identity, exam.identity) for page in pages for exam in (page, *page.earlier)]
    links = F.broadcast(_table(job, page=[page for page, _ in exams], study=[exam for _, exam in exams]))
    frames = job.kept(frames_of(links).join(links, "study"))
    similar = job.kept(worklist.similar_marks(lake, frames.where("page = study")))
    # Before any picture is written, so that `forget` also names a report that was never finished.
    images = frames.select("image_id").union(similar.select("image_id")).collect()
    lake.note_use("report", str(folder.index.parent.resolve()), (row.image_id for row in images))

    # As JSON, nested whole numbers and nulls pass through pandas unchanged.
    keep_nulls = {"ignoreNullFields": "false"}
    marks = similar.select(F.col("mark_id").alias("key"), F.to_json(F.struct("*"), keep_nulls).alias("mark"))
    cases, _ = _write(job, folder, "Drawing similar cases", marks, partial(_case, job.tiles), per_core=None)
    nested = frames.groupBy("page").agg(F.to_json(F.collect_list(F.struct("*")), keep_nulls).alias("frames"))
    heads = [{"key": page.key, "page": page.identity, "study": pickle.dumps(page)} for page in pages]
    work = lake.from_rows(heads, pa.schema({"key": pa.string(), "page": pa.string(), "study": pa.binary()}))
    work = work.join(nested, "page", "left")
    return _write(job, folder, "Drawing studies", work, partial(_page, job.tiles, cases), _STUDIES_PER_CORE)


def _write(
    job: Job, folder: Folder, label: str, work: DataFrame, draw: Callable[[Row], Row | None], per_core: int | None
) -> tuple[dict[str, str], int]:
    """The executors draw. The driver, which alone may see `--out`, fetches the files from one task at a time."""
    names, undrawn = {}, []

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        return filter(None, map(draw, rows))

    def write(batch: DataFrame, done: Accumulator[int]) -> None:
        drawn = Stage(run, _DRAWN)(batch, done).persist(StorageLevel.DISK_ONLY)
        try:
            drawn.count()  # all tasks at once: the iterator would run them in turn
            for row in drawn.toLocalIterator():
                folder.add(File(file.name, bytes(file.content)) for file in row.files)
                names[row.key] = row.files[0].name
                undrawn.append(row.undrawn)
        finally:
            drawn.unpersist()

    job.in_batches(label, work, "key", write, per_core=per_core)
    return names, sum(undrawn)


def _case(tiles: Path, row: Row) -> Row | None:
    mark = json.loads(row["mark"])
    file = attempt(lambda: Film.of(frame_of(tiles, mark)).thumbnail(box_from(mark)))
    return {"key": row["key"], "files": [vars(file)], "undrawn": 0} if isinstance(file, File) else None


def _page(tiles: Path, cases: dict[str, str], row: Row) -> Row:
    views = [(view_from(frame), frame) for frame in json.loads(row["frames"] or "[]")]

    def filled(exam: Study) -> Study:
        own = tuple(view for view, frame in views if frame["study"] == exam.identity)
        return replace(exam, views=own, earlier=tuple(map(filled, exam.earlier)))

    study = filled(pickle.loads(row["study"]))
    page = study_page(study, lambda view: frame_of(tiles, next(frame for own, frame in views if own is view)), cases)
    return {"key": row["key"], "files": [vars(file) for file in (page.script, *page.pictures)], "undrawn": page.undrawn}
