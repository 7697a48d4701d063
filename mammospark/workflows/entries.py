"""The part of `ingest` that records manifests: their marks, labels and faulty rows."""

from __future__ import annotations

import hashlib
import json
import stat
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import Accumulator
from pyspark.sql import DataFrame

from mammospark.formats.manifest import Manifest, ManifestRow
from mammospark.lake.store import Store
from mammospark.lake.tables import BOX, COLUMNS
from mammospark.learning.descriptors import READING_COLUMNS
from mammospark.stages.decoding import check_marks
from mammospark.stages.stage import Row
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, Tally, counted

_CLAIM = pa.schema(
    dict.fromkeys(("claim", "mask_stamp", "mask_file", "image_id", "greyscale"), pa.string())
    | dict.fromkeys(("frame", "rows", "columns", *BOX), pa.int32())
)
_MISSING = "there is no such file; paths are relative to the manifest"


def stamp(path: str) -> str | None:
    """Size and date, which tell a changed file without opening it. None if there is no file."""
    try:
        status = Path(path).stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError as error:
        return f"unreadable: {error.strerror}"  # reading it will fail too, and give the cause
    return f"{status.st_size} {status.st_mtime_ns}" if stat.S_ISREG(status.st_mode) else None


def record_manifests(job: Job, manifests: dict[str, Manifest], files: Tally, summary: Summary) -> Tally:
    """Returns how the rows fared. Missing images are counted among the `files`."""
    lake, tally = job.lake, Tally()
    images = _latest(lake, "files", "source", {row.image for manifest in manifests.values() for row in manifest.rows})
    entries: list[Row] = []
    claims: dict[str, Row] = {}
    for path, manifest in manifests.items():
        for row in manifest.rows:
            entry, claim = _entry(row, images.get(row.image))
            entries.append(entry | {"manifest": path})
            claims |= {claim["claim"]: claim} if claim else {}
        for problem in manifest.problems:
            source = problem.image or path
            entries.append({"manifest": path, "line": problem.line, "source": source, "reason": problem.reason})

    _check_claims(job, claims, tally)
    if tally.done:
        summary.say(f"Added {counted(tally.done, 'mark')}.", marks_added=tally.done)
    changed = _changed(lake, list(manifests), entries)
    lake.add_rows("entries", changed)
    summary.say(f"Recorded {counted(len(changed), 'new or changed manifest row')}.")
    files.count(_MISSING for _ in {entry["source"] for entry in changed if entry.get("reason") == _MISSING})
    tally.count(f"row {e['line']}: {e['reason']}" for e in changed if e.get("reason") not in (None, _MISSING))
    if changed:
        _report_conflicts(lake, summary)
    return tally


def _latest(lake: Store, table: str, key: str, wanted: Any) -> dict[str, Row]:
    return {row[key]: row for row in lake.lookup(table, **{key: wanted}).to_pylist()}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _entry(row: ManifestRow, image: Row | None) -> tuple[Row, Row | None]:
    """A row as it is stored, and the mark that it claims. A file that is gone from its folder is still in the lake."""
    entry = {name: getattr(row, name) for name in COLUMNS["entries"] if hasattr(row, name)} | {"source": row.image}
    reading = {name: getattr(row, name, None) or row.extra.get(name) for name in READING_COLUMNS}
    reading = {name: value and str(value) for name, value in reading.items()}
    entry["reading"] = json.dumps(reading) if any(reading.values()) else None
    if image is None:
        return entry | {"reason": _MISSING}, None
    entry["image_id"] = image["image_id"]
    if row.sweep is not None and row.sweep_offset_mm is None:
        return entry | {"reason": f"the sweep {row.sweep} has no sweep_offset_mm, and so cannot be stitched"}, None
    if image["image_id"] is None or (row.box is None and row.mask is None):
        return entry, None
    if row.frame is None and image["frames"] > 1:
        return entry | {"reason": f"the file has {image['frames']} frames; say in a frame column which is marked"}, None
    if (row.frame or 0) >= image["frames"]:
        return entry | {"reason": f"there is no frame {row.frame} among {image['frames']}; they count from 0"}, None
    claim = {name: image[name] for name in ("image_id", "rows", "columns", "greyscale")}
    claim |= {"frame": row.frame or 0, "mask_file": row.mask} | (asdict(row.box) if row.box else {})
    claim |= {"claim": _digest(claim), "mask_stamp": row.mask and stamp(row.mask)}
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
        new = [m for m in marks if not (m["passing"] and known.get(m["claim"], {}).get("reason") == m["reason"])]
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
        content = _digest([row | {"ordinal": None, "line": row.get("reason") and row["line"]} for row in rows])
        if key not in last or last[key]["content"] != content:
            changed += [row | {"content": content} for row in rows]
    # A faulty row that has been corrected to name another file leaves the rejects.
    gone = [key for key, row in last.items() if key not in groups and row["reason"] and not row["image_id"]]
    return changed + [{"manifest": manifest, "source": source} for manifest, source in gone]


_MARKED = "FROM {marks} AS m JOIN {images} AS i ON m.image_id = i.image_id"
_DOUBTS = {
    f"{_MARKED} WHERE disputed GROUP BY m.image_id": (
        "Conflict on {}: rows disagree on a mark's pathology. The latest wins."
    ),
    f"{_MARKED} WHERE image_pathology = 'normal' GROUP BY m.image_id": (
        "Conflict on {}: one manifest says normal, and another marks a lesion. The mark stays."
    ),
    "FROM {attached} AS s JOIN {claims} AS c ON s.claim = c.claim WHERE lesion_id IS NOT NULL "
    "GROUP BY image_id, frame, lesion_id HAVING count(DISTINCT mark_id) > 1 AND count(DISTINCT manifest) > 1": (
        "Conflict on {}: two manifests mark one lesion_id differently, and both marks stay. "
        "To correct a mark, ingest its own manifest again."
    ),
    "FROM {images} GROUP BY image_id HAVING count(DISTINCT patient_id) > 1": (
        "Conflict on {}: the same pixels belong to several patients, who stay on one side of every split."
    ),
    f"{_MARKED} WHERE image_pathology <> 'normal' AND pathology IS NULL GROUP BY m.image_id": (
        "On {}, a row with no box gives a pathology that labels no mark. Give it the mark's lesion_id, or its box."
    ),
}


def _report_conflicts(lake: Store, summary: Summary) -> None:
    for condition, message in _DOUBTS.items():
        if found := lake.query(f"SELECT min(source) AS source {condition} ORDER BY 1"):
            summary.say(message.format(f"{counted(len(found), 'image')}, such as {found[0]['source']}"))
