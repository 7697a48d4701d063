"""`tidy`: merge the small files of many batches, and delete those that no table lists."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
from pyspark import Accumulator
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.formats.tiles import FILE_BYTES, FILE_FRAMES
from mammospark.lake import tables
from mammospark.lake.store import StoredFile
from mammospark.stages.rewriting import FRAMES, Edit, copy_frames, rewrite_rows
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted

_NARROW_BYTES = 64 << 20
_GROUPS_PER_CORE = 4


def tidy(job: Job) -> Summary:
    """The job must have the lake to itself. No table's current rows change."""
    lake, summary = job.lake, Summary()
    before = sum(len(lake.paths(table)) for table in lake.snapshots)
    rewrite_tiles(job, merge=True)
    rewrite_tables(job, {table: _merged(lake.listing(table), _NARROW_BYTES) for table in tables.COLUMNS})
    deleted, after = lake.vacuum(), sum(len(lake.paths(table)) for table in lake.snapshots)
    summary.say(f"The tables had {counted(before, 'file')}, and have {after:,}.", files_before=before, files=after)
    summary.say(f"Deleted {counted(deleted, 'file')} that no table lists.", files_deleted=deleted)
    return summary


def _merged(files: Iterable[StoredFile], most_bytes: int, most_rows: int = 1 << 62) -> list[list[StoredFile]]:
    """Groups of small files. One that is over half full is left alone, so each row is rewritten only a few times."""
    small = (file for file in files if 2 * file.size < most_bytes and 2 * file.rows < most_rows)
    return [group for group in _packed(small, most_bytes, most_rows) if len(group) > 1]


def _packed(files: Iterable[StoredFile], most_bytes: int, most_rows: int) -> Iterator[list[StoredFile]]:
    group: list[StoredFile] = []
    size = rows = 0
    for file in files:
        if size + file.size > most_bytes or rows + file.rows > most_rows:
            yield group
            group, size, rows = [], 0, 0
        group.append(file)
        size, rows = size + file.size, rows + file.rows
    yield group


def rewrite_tables(job: Job, groups: dict[str, list[list[StoredFile]]], edit: Edit | None = None) -> None:
    """Each group of a narrow table's files becomes one file, in one commit for each table."""
    lake = job.lake
    work = [
        {"table": table, "folder": str(folder), "files": [str(lake.folder / table / file.path) for file in group]}
        for table, own in groups.items()
        if own and (folder := lake.new_folder(table))
        for group in own
    ]
    if not work:
        return
    todo = lake.from_arrow(pa.Table.from_pylist(work)).repartition(min(len(work), job.cores))
    rewritten = rewrite_rows(edit)(todo).collect()
    for table in groups:
        own = [row for row in rewritten if row["table"] == table]
        lake.commit(table, [Path(row.new) for row in own], [Path(file) for row in own for file in row.files])


def rewrite_tiles(job: Job, merge: bool = False) -> None:
    """Leave in `tiles` only the frames that the index points to, of images that some file has shown."""
    lake = job.lake
    shown = lake.stored("files").select("image_id")
    live = job.kept(lake["frames"].select(FRAMES.names).join(shown, "image_id", "semi"))
    wanted = {row["file"]: row["count"] for row in live.groupBy("file").count().collect()}
    files = lake.listing("tiles")
    whole = [file for file in files if wanted.get(file.path) == file.rows]
    groups = [[file] for file in files if 0 < wanted.get(file.path, 0) < file.rows]
    groups += _merged(whole, FILE_BYTES, FILE_FRAMES) if merge else []

    def work(batch: DataFrame, done: Accumulator[int]) -> None:
        moved = copy_frames(lake.new_folder("tiles"))(batch, done).toArrow().to_pylist()
        # At each moment the index points to committed files. What a killed job leaves twice, the next one removes.
        lake.commit("tiles", sorted({job.tiles / frame["file"] for frame in moved}))
        lake.add_rows("frames", moved)

    if groups:
        members = [{"file": file.path, "group": number} for number, group in enumerate(groups) for file in group]
        todo = live.join(lake.from_arrow(pa.Table.from_pylist(members)), "file").groupBy("group")
        frames = todo.agg(F.collect_list(F.struct(*FRAMES.names)).alias("frames"))
        job.in_batches("Rewriting tiles", frames, "group", work, per_core=_GROUPS_PER_CORE)
    gone = [file for file in files if file.path not in wanted] + [file for group in groups for file in group]
    lake.commit("tiles", [], [job.tiles / file.path for file in gone])
