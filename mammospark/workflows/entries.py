"""The part of `ingest` that records manifests: their marks, labels and faulty rows."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa
from pyspark import Accumulator
from pyspark.sql import DataFrame

from mammospark.formats.manifest import Manifest, ManifestRow
from mammospark.formats.sources import look_up
from mammospark.lake.privacy import HASHED, Admission, Tombstones
from mammospark.lake.store import Store
from mammospark.lake.tables import BOX, COLUMNS
from mammospark.learning.descriptors import READING_COLUMNS
from mammospark.stages.decoding import check_marks
from mammospark.stages.stage import Row
from mammospark.workflows import doubts
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, Tally, counted

_CLAIM = pa.schema(
    dict.fromkeys(("claim", "mask_stamp", "mask_file", "image_id", "greyscale"), pa.string())
    | dict.fromkeys(("frame", "rows", "columns", *BOX), pa.int32())
    | {"stretch_mask": pa.bool_()}
)
_MISSING = "there is no such file; paths are relative to the manifest"
HELD = "image://"
"""Followed by an `image_id`, it names an image of the lake with no path, as the report's labels do."""


def admitted(
    manifests: dict[str, Manifest], admission: Admission, site: str | None
) -> tuple[dict[str, Manifest], set[str]]:
    """With identifiers as the lake keeps them, and without forgotten patients, whose files are returned too."""
    if admission.key is None and not admission.forgotten.tokens:
        return manifests, set()
    kept, barred = {}, set[str]()
    for name, manifest in manifests.items():
        rows = []
        for row in manifest.rows:
            identifiers = {column: getattr(row, column) for column in (*HASHED, "issuer") if hasattr(row, column)}
            if stored := admission(identifiers | {"site": site}):
                rows.append(replace(row, **{column: stored[column] for column in identifiers}))
            else:
                barred |= {row.image, row.mask or row.image}
        kept[name] = Manifest(rows, [problem for problem in manifest.problems if problem.image not in barred])
    return kept, barred


def record_manifests(
    job: Job, manifests: dict[str, Manifest], site: str | None, files: Tally, summary: Summary
) -> Tally:
    """Returns how the rows fared. Missing images are counted among the `files`."""
    lake, tally, forgotten = job.lake, Tally(), Tombstones.of(job.lake)
    rows = [row for manifest in manifests.values() for row in manifest.rows]
    faulty = {problem.image for manifest in manifests.values() for problem in manifest.problems if problem.image}
    named = {row.image for row in rows} | faulty
    images = _files(lake, named)
    unknown = named - images.keys()
    gone = {name for name in unknown if forgotten.has("path", name) or forgotten.has("image", name.removeprefix(HELD))}
    read = {images[row.image]["image_id"] for row in rows if row.opinion and row.image in images}
    marked = {_place(mark): mark["claim"] for mark in _current_marks(lake, read)}
    entries: list[Row] = []
    claims: dict[str, Row] = {}
    for path, manifest in manifests.items():
        for row in (row for row in manifest.rows if row.image not in gone):
            entry, claim = _entry(row, images.get(row.image))
            if claim and row.opinion and row.mask is None and _place(claim) in marked:
                # An opinion on a mark is no second mark, although it comes without the first one's mask.
                entry, claim = entry | {"claim": marked[_place(claim)]}, None
            entries.append(entry | {"manifest": path, "site": site if entry.get("patient_id") else None})
            claims |= {claim["claim"]: claim} if claim else {}
        for problem in (problem for problem in manifest.problems if problem.image not in gone):
            source = problem.image or path
            entries.append({"manifest": path, "line": problem.line, "source": source, "reason": problem.reason})

    _check_claims(job, claims, tally)
    if tally.done:
        summary.say(f"Added {counted(tally.done, 'mark')}.", marks_added=tally.done)
    changed = _changed(lake, list(manifests), entries)
    lake.add_rows("entries", changed)
    summary.say(f"Recorded {counted(len(changed), 'new or changed manifest row')}.", rows_recorded=len(changed))
    files.count(_MISSING for _ in {entry["source"] for entry in changed if entry.get("reason") == _MISSING})
    tally.count(f"row {e['line']}: {e['reason']}" for e in changed if e.get("reason") not in (None, _MISSING))
    if changed:
        doubts.about_labels(lake, summary)
    return tally


def _files(lake: Store, named: set[str]) -> dict[str, Row]:
    """The current row of each file, and for an image that is named by its id, that of its first copy."""
    files = _latest(lake, "files", "source", named)
    if ids := [name.removeprefix(HELD) for name in named if name.startswith(HELD)]:
        copies = _latest(lake, "files", "source", lake.lookup("files", image_id=ids)["source"].to_pylist())
        files |= {f"{HELD}{row['image_id']}": row for _, row in sorted(copies.items(), reverse=True)}
    return {name: row for name, row in files.items() if row["image_id"] or row["reason"]}


def _current_marks(lake: Store, images: set[str | None]) -> list[Row]:
    """Those of these images that someone other than a reader has made."""
    if not images:
        return []
    claimed = {row["claim"] for row in lake.query("SELECT DISTINCT claim FROM {statements} WHERE opinion IS NULL")}
    marks = lake.lookup("marks", image_id=filter(None, images)).to_pylist()
    return [mark for mark in marks if mark["mark_id"] and mark["claim"] in claimed]


def _place(mark: Row) -> tuple[Any, ...]:
    return tuple(mark.get(name) for name in ("image_id", "frame", *BOX))


def _latest(lake: Store, table: str, key: str, wanted: Any) -> dict[str, Row]:
    return {row[key]: row for row in lake.lookup(table, **{key: wanted}).to_pylist()}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _entry(row: ManifestRow, image: Row | None) -> tuple[Row, Row | None]:
    """A row as it is stored, and the mark that it claims. A file that is gone from its folder is still in the lake."""
    entry = {name: getattr(row, name) for name in COLUMNS["entries"] if hasattr(row, name)} | {"source": row.image}
    entry["mask_file"] = None if (row.mask or "").startswith("data:") else row.mask
    reading = {name: getattr(row, name, None) or row.extra.get(name) for name in READING_COLUMNS}
    reading = {name: value and str(value) for name, value in reading.items()}
    entry["reading"] = json.dumps(reading) if any(reading.values()) else None
    if image is None:
        return entry | {"reason": "this lake has no such image" if row.image.startswith(HELD) else _MISSING}, None
    entry |= {"source": image["source"], "image_id": image["image_id"]}
    if row.sweep is not None and row.sweep_offset_mm is None:
        return entry | {"reason": f"the sweep {row.sweep} has no sweep_offset_mm, and so cannot be stitched"}, None
    if image["image_id"] is None or (row.box is None and row.mask is None):
        return entry, None
    if row.frame is None and image["frames"] > 1:
        return entry | {"reason": f"the file has {image['frames']} frames; say in a frame column which is marked"}, None
    if (row.frame or 0) >= image["frames"]:
        return entry | {"reason": f"there is no frame {row.frame} among {image['frames']}; they count from 0"}, None
    claim = {name: image[name] for name in ("image_id", "rows", "columns", "greyscale")}
    claim |= {"frame": row.frame or 0, "mask_file": row.mask, "stretch_mask": row.stretch_mask}
    claim |= asdict(row.box) if row.box else {}
    mask = look_up(entry["mask_file"]) if entry["mask_file"] else None
    claim |= {"claim": _digest(claim), "mask_stamp": mask and mask.stamp}
    return entry | {"claim": claim["claim"]}, claim


def _check_claims(job: Job, claims: dict[str, Row], tally: Tally) -> None:
    lake = job.lake
    known = _latest(lake, "marks", "claim", claims)

    def settled(claim: Row) -> bool:
        # A mask file that has been taken away leaves its mark as it is.
        last = known.get(claim["claim"])
        return last is not None and not last["passing"] and claim["mask_stamp"] in (None, last["mask_stamp"])

    def work(batch: DataFrame, done: Accumulator[int]) -> None:
        marks = check_marks(job.tiles)(batch, done).toArrow().to_pylist()
        new = lake.without_repeated_faults("marks", marks, "claim")
        lake.add_rows("marks", new)
        tally.count(mark["reason"] for mark in new)

    todo = [claim for claim in claims.values() if not settled(claim)]
    if todo:
        located = lake.from_rows(todo, _CLAIM).join(lake["frames"], ["image_id", "frame"])
        job.in_batches("Checking marks", located, "claim", work)


def _changed(lake: Store, manifests: list[str], entries: list[Row]) -> list[Row]:
    """All the rows of each manifest for each image of which it now says something else."""
    groups: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for ordinal, entry in enumerate(entries):
        groups[entry["manifest"], entry["source"]].append(entry | {"ordinal": ordinal})
    stored = lake.lookup("entries", manifest=manifests).select(["manifest", "source", "content", "image_id", "reason"])
    last = {(row["manifest"], row["source"]): row for row in stored.to_pylist()}
    changed = []
    for key, rows in groups.items():
        # Row numbers matter only to messages, so a row inserted at the top makes no other label the latest.
        content = _digest(
            [row | {"ordinal": None, "site": None, "line": row.get("reason") and row["line"]} for row in rows]
        )
        if key not in last or last[key]["content"] != content:
            changed += [row | {"content": content} for row in rows]
    # A faulty row that has been corrected to name another file leaves the rejects.
    gone = [key for key, row in last.items() if key not in groups and row["reason"] and not row["image_id"]]
    return changed + [{"manifest": manifest, "source": source} for manifest, source in gone]
