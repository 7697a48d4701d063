"""Each source file's findings, written as DICOM beside those of its study."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from mammospark.formats.dicom.export.files import exported_files
from mammospark.formats.dicom.export.results import Examined, Outlined, Results
from mammospark.formats.dicom.export.source import Source
from mammospark.formats.sources import look_up, open_source
from mammospark.records import Failure, InputError, Spacing, attempt
from mammospark.stages.stage import Row, Stage

_SCHEMA = pa.schema({"image_id": pa.string(), "name": pa.string(), "findings": pa.int32(), "reason": pa.string()})


def write_dicom(out: Path, model: dict[str, str]) -> Stage:
    """`model` has the `model_id`, `model_name` and `model_version`. Gives each source's report, or why it has none."""

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            files = attempt(_files, row, model)
            if isinstance(files, Failure):
                yield {"reason": files.reason}
                continue
            # Outside `attempt`: a full disk is the job's failure, and not this file's.
            for name, content in files.items():
                _replace(out / name, content)
            yield {"image_id": row["image_id"], "name": max(files), "findings": len(_listed(row["findings"]))}

    return Stage(run, _SCHEMA)


def _files(row: Row, model: dict[str, str]) -> dict[str, bytes | None]:
    """The lake holds no names and no image UIDs, so they are read from the source again."""
    entry = look_up(row["source"])
    if entry is None:
        raise InputError("the source file is gone")
    if entry.stamp not in (row["stamp"], "unreadable"):
        raise InputError("the source file has changed since it was read: run `ingest` and `score` again")
    try:
        with open_source(row["source"]) as file:
            source = Source.read(file)
    except OSError as error:  # without its path, so that like faults are counted together
        raise InputError(f"the source file cannot be read ({error.strerror or type(error).__name__})") from None
    return exported_files(source, _results(row, model))


def _results(row: Row, model: dict[str, str]) -> Results:
    """In an order and in types that do not depend on Spark, since the UIDs are made from them."""
    frames = [
        Examined(int(one["frame"]), one["status"], _listed(one["assessed"]), _listed(one["flags"]))
        for one in row["examined"]
    ]
    findings = [
        Outlined(**one | {"outline": [[float(x), float(y)] for x, y in one["outline"]]})
        for one in _listed(row["findings"])
    ]
    return Results(
        image_id=row["image_id"],
        frames=sorted(frames, key=lambda one: one.frame),
        findings=sorted(findings, key=lambda one: (one.origin != "marked", -(one.confidence or 0), repr(one))),
        modality=row["modality"],
        laterality=row["laterality"],
        view=row["view"],
        spacing=row["row_spacing_mm"] and Spacing(row["row_spacing_mm"], row["column_spacing_mm"]),
        model_id=model["model_id"],
        model_name=model["model_name"],
        model_version=model["model_version"],
    )


def _listed(values: list | None) -> list:
    return [] if values is None else list(values)


def _replace(path: Path, content: bytes | None) -> None:
    """Whole or not at all, since the folder may be watched by something that sends its files on."""
    if content is None:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
