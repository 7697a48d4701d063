"""Stored files into new ones, to merge small files or to leave rows out."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from mammospark.formats.tiles import TileWriter
from mammospark.lake import tables
from mammospark.stages.stage import Row, Stage

Edit = Callable[[str, pa.Table], pa.Table]
"""Given a table's name and some of its rows, those that stay."""
FRAMES = pa.schema(tables.COLUMNS["frames"])
_GROUP_BYTES = 16 << 20


def copy_frames(folder: Path) -> Stage:
    """Each row's `frames`, which are rows of that table, into files of their own in a new folder of `tiles`."""

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            frames = sorted(row["frames"], key=lambda frame: (frame["file"], frame["row_group"]))
            with closing(TileWriter(folder)) as writer:
                for name, own in groupby(frames, lambda frame: frame["file"]):
                    with pq.ParquetFile(folder.parent / name) as stored:
                        for frame in own:
                            file, group = writer.write(stored.read_row_group(frame["row_group"], use_threads=False))
                            yield frame | {"file": f"{folder.name}/{file}", "row_group": group}

    return Stage(run, FRAMES)


def rewrite_rows(edit: Edit | None) -> Stage:
    """Each row's `files` of a narrow `table` into one `new` file in `folder`. Files that `edit` would leave as they
    are give no row."""

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            table, files = row["table"], list(row["files"])
            if edit is not None and all(edit(table, part).equals(part) for part in _parts(table, files)):
                continue
            new = Path(row["folder"], f"{uuid.uuid4().hex}.parquet")
            with pq.ParquetWriter(new, tables.schema(table), compression="zstd") as writer:
                for part in _parts(table, files):
                    writer.write_table(part if edit is None else edit(table, part))
            yield row | {"new": str(new)}

    return Stage(run, pa.schema({"table": pa.string(), "files": pa.list_(pa.string()), "new": pa.string()}))


def _parts(table: str, files: list[str]) -> Iterator[pa.Table]:
    """Many small files' rows come together, and a large one's a part at a time."""
    held, size = [], 0
    for batch in ds.dataset(files, tables.schema(table)).to_batches(batch_size=256, use_threads=False):
        held.append(batch)
        size += batch.nbytes
        if size > _GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)
