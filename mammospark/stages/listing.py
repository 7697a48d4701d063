"""Finding an archive's files, with their sizes and dates, on the executors."""

from __future__ import annotations

import os
from collections.abc import Iterator

import pyarrow as pa

from mammospark.formats import sources
from mammospark.formats.sources import Entry
from mammospark.records import InputError
from mammospark.stages.stage import Row, Stage

FOLDER = "folder"
"""In place of a stamp."""
MOST_LISTED = 20_000
"""After this many entries a task hands its remaining folders back, for all tasks to share."""
PLACES = pa.schema({"source": pa.string(), "within": pa.list_(pa.string())})
_LISTED = pa.schema([*PLACES, ("stamp", pa.string()), ("size", pa.int64())])
_CHUNK = 4096


def list_sources() -> Stage:
    """Each row names a file, or a folder if it has `within`: the real paths into which no link may lead again.

    A row comes back for each file and folder found. One with no stamp is a folder that is still to be listed.
    """
    most = MOST_LISTED

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        listed = 0
        for row in rows:
            if row["within"] is None:
                found = sources.look_up(row["source"])
                yield from [_row(found)] if found and found.stamp else []
                continue
            waiting = [(row["source"], [*row["within"]])]
            while waiting and listed < most:
                for entry in _listed(*waiting.pop(), waiting):
                    listed += 1
                    yield _row(entry)
            yield from ({"source": _storable(folder), "within": within} for folder, within in waiting)

    return Stage(run, _LISTED, _CHUNK)


def _listed(folder: str, within: list[str], waiting: list[tuple[str, list[str]]]) -> Iterator[Entry]:
    try:
        for entry in sources.children(folder):
            if entry.stamp is not None:
                yield entry
            elif (inner := _entered(entry.source, within)) is not None:
                waiting.append((entry.source, inner))
    except OSError:
        yield Entry(folder, sources.UNREADABLE)  # it is tried like a file, and so ends in the rejects with the cause
    else:
        yield Entry(folder, FOLDER)


def _entered(folder: str, within: list[str]) -> list[str] | None:
    """Links may lead round in a circle, and the lake, which comes first in `within`, may lie inside the source."""
    if sources.is_remote(folder):
        return within
    real = os.path.realpath(folder)
    if not os.path.islink(folder):  # noqa: PTH114
        return None if real in within else within
    seen = any(os.path.commonpath([real, other]) in (real, other) for other in within[1:])
    return None if seen or real == within[0] else [*within, real]


def _row(entry: Entry) -> Row:
    return {"source": _storable(entry.source), "stamp": entry.stamp, "size": entry.size}


def _storable(source: str) -> str:
    """A name that no table can hold is tried like any file, and so ends in the rejects."""
    return source.encode(errors="backslashreplace").decode()


def list_members() -> Stage:
    """The files in each zip archive. One that does not open comes back itself, to be rejected with the cause."""

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            try:
                yield from (_row(member) | {"within": [row["source"]]} for member in sources.members(row["source"]))
            except (OSError, InputError):
                yield row

    return Stage(run, _LISTED, _CHUNK)
