"""`ingest`: files to tiles, and manifests to marks and labels."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import Accumulator
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.formats.manifest import is_manifest, read_manifest
from mammospark.formats.tiles import TileWriter, read_row
from mammospark.lake.spark import Lake
from mammospark.records import WrongCall
from mammospark.stages.decoding import decode_files
from mammospark.workflows.entries import record_manifests, stamp
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, Tally, counted

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


def require_sources(sources: Sequence[str | Path]) -> None:
    for source in sources:
        if not Path(source).exists():
            raise WrongCall(f"there is no file or folder {source}")


def ingest(
    job: Job, sources: Sequence[str | Path], modality: str | None = None, spacing_mm: float | None = None
) -> Summary:
    """`modality` and `spacing_mm` are for the files whose header and manifest give none."""
    require_sources(sources)
    paths = list(dict.fromkeys(Path(os.path.abspath(source)) for source in sources))  # noqa: PTH100 (links stay as named)
    manifests = {str(path): read_manifest(path) for path in paths if path.is_file() and is_manifest(path)}
    named = {row.image for manifest in manifests.values() for row in manifest.rows}
    masks = {row.mask for manifest in manifests.values() for row in manifest.rows}
    listed = {file for path in paths if str(path) not in manifests for file in _files_in(path, job.lake.folder)}
    stamps = {
        source: stamp(source) for source in named | (listed - masks - manifests.keys() - _known_manifests(job.lake))
    }
    # A link to nothing, or a name that no table can hold, is tried like any file, and so ends in the rejects.
    stamps |= {
        source: "broken link" for source in listed if stamps.get(source, "") is None and Path(source).is_symlink()
    }
    stamps = {source.encode(errors="backslashreplace").decode(): seen for source, seen in stamps.items()}

    tally = _read_files(job, {source: seen for source, seen in stamps.items() if seen}, modality, spacing_mm)
    summary = Summary()
    unchanged = sum(map(bool, stamps.values())) - tally.tried
    summary.say(f"Read {counted(tally.done, 'new file')}; {unchanged:,} were unchanged.", files_read=tally.done)
    rows = record_manifests(job, manifests, tally, summary) if manifests else Tally()
    summary.figures |= {"files_rejected": tally.rejected, "rows_rejected": rows.rejected}
    tally.report(summary, "file")
    rows.report(summary, "manifest row", fatal=False)

    if tally.done:
        _report_lapsed(job.lake, summary)
    totals = "count(DISTINCT image_id) AS images, count(*) FILTER (WHERE modality IS NULL) AS unknown"
    totals += ", count(*) FILTER (WHERE row_spacing_mm IS NULL AND coalesce(modality, 'MG') = 'MG') AS unsized"
    [held] = job.lake.query(f"SELECT {totals} FROM {{images}}")
    summary.say(f"The lake holds {counted(held['images'], 'image')}.", images=held["images"])
    if held["unknown"]:
        summary.say(f"The modality of {counted(held['unknown'], 'file')} is unknown: ingest again with --modality.")
    if held["unsized"]:
        summary.say(
            f"The spacing of {counted(held['unsized'], 'file')} is unknown: to screen mammograms, give --spacing-mm."
        )
    if not held["images"]:
        summary.failure = "the lake has no image"
    return summary


def _known_manifests(lake: Lake) -> set[str]:
    return {row["manifest"] for row in lake.query("SELECT DISTINCT manifest FROM {stored_entries}")}


def _report_lapsed(lake: Lake, summary: Summary) -> None:
    changed = lake.query(
        "SELECT DISTINCT e.source FROM {entries} AS e JOIN {files} AS f ON e.source = f.source "
        "WHERE e.image_id <> f.image_id ORDER BY 1"
    )
    if changed:
        summary.say(
            f"The pixels of {counted(len(changed), 'file')}, such as {changed[0]['source']}, have changed, so what "
            "a manifest said of them has lapsed, marks included. Check it, and ingest it again."
        )


def _files_in(path: Path, lake: Path) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
        return

    def wanted(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in _CLUTTER

    def refuse(error: OSError) -> None:
        raise WrongCall(f"cannot list {error.filename}: {error.strerror}")

    visited = {lake, path.resolve()}
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        # Links may lead round in a circle, and the lake may lie inside the source.
        real = {Path(folder, name).resolve(): name for name in sorted(folders) if wanted(name)}
        folders[:] = [name for target, name in real.items() if target not in visited]
        visited |= real.keys()
        yield from (f"{folder}{os.sep}{name}" for name in names if wanted(name))


def _read_files(job: Job, stamps: dict[str, Any], modality: str | None, spacing_mm: float | None) -> Tally:
    lake, tally = job.lake, Tally()
    listing = pa.schema({"source": pa.string(), "stamp": pa.string()})
    listed = lake.from_rows([{"source": source, "stamp": seen} for source, seen in stamps.items()], listing)
    defaults = {
        "default_modality": F.coalesce(F.lit(modality), "default_modality"),
        "default_spacing_mm": F.coalesce(F.lit(spacing_mm), "default_spacing_mm"),
    }
    if modality or spacing_mm:
        changed = F.struct(*defaults) != F.struct(*(value.alias(name) for name, value in defaults.items()))
        lake.add("files", lake["files"].join(listed, ["source", "stamp"], "semi").where(changed).withColumns(defaults))

    known = lake["files"].select("source", F.col("stamp").alias("known"), "passing", *defaults)
    todo = listed.join(known, "source", "left").where("known IS DISTINCT FROM stamp OR passing").withColumns(defaults)

    def work(batch: DataFrame, done: Accumulator[int]) -> None:
        folder = lake.new_folder("tiles")
        try:
            files = decode_files(folder)(batch.select("source", "stamp", *defaults), done).toArrow().to_pylist()
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        _commit_tiles(lake, folder, files)
        new = _without_repeated_faults(lake, files)
        lake.add_rows("files", new)
        tally.count(file["reason"] for file in new)

    tally.tried = job.in_batches("Reading files", todo, "source", work)
    return tally


def _without_repeated_faults(lake: Lake, files: list[dict[str, Any]]) -> list[dict[str, Any]]:
    faulty = [file["source"] for file in files if file["passing"]]
    stored = lake.lookup("files", source=faulty).to_pylist() if faulty else []
    last = {row["source"]: (row["stamp"], row["reason"]) for row in stored}
    return [file for file in files if last.get(file["source"]) != (file["stamp"], file["reason"])]


def _commit_tiles(lake: Lake, folder: Path, files: list[dict[str, Any]]) -> None:
    """Keep one copy of each image that the lake lacks. That an image is a copy shows only once it is decoded."""
    decoded = [file for file in files if file["image_id"]]
    committed = {file.relative_to(folder.parent).as_posix() for file in lake.files("tiles")}
    indexed = lake.lookup("frames", image_id=[file["image_id"] for file in decoded]).to_pylist()
    held = {frame["image_id"] for frame in indexed if frame["file"] in committed}
    frames, spoiled = [], set()
    for file in decoded:
        if file["image_id"] in held:
            spoiled |= {place["file"] for place in file["places"]}
        else:
            frames += [{"image_id": file["image_id"], "frame": n} | place for n, place in enumerate(file["places"])]
            held.add(file["image_id"])
    with closing(TileWriter(folder)) as writer:
        for frame in frames:
            if frame["file"] in spoiled:
                frame["file"], frame["row_group"] = writer.write(read_row(folder / frame["file"], frame["row_group"]))

    kept = {folder / frame["file"] for frame in frames}
    for leftover in set(folder.iterdir()) - kept:
        leftover.unlink()
    if not kept:
        folder.rmdir()
    # The index goes first. If the job dies between the two commits, it points to no committed file, and is replaced.
    lake.add_rows("frames", [frame | {"file": f"{folder.name}/{frame['file']}"} for frame in frames])
    lake.commit("tiles", sorted(kept))
