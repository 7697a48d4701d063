"""`forget`: remove a patient from a lake, and keep her out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyspark.sql import functions as F

from mammospark.lake import tables
from mammospark.lake.privacy import Admission, Tombstones
from mammospark.lake.spark import Lake
from mammospark.records import WrongCall
from mammospark.stages.forgetting import without_forgotten
from mammospark.stages.stage import Row
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted
from mammospark.workflows.tidy import rewrite_tables, rewrite_tiles

_IDENTITY = ["source", "image_id", "patient", "patient_id", "issuer", "site", "stated_issuer"]
_USES = {"model": "Models that learned from her", "run": "MLflow runs that used her", "report": "Reports that show her"}


@dataclass(frozen=True)
class _Traces:
    copies: set[tuple[str, str | None]]
    """Each of her files, with each image that it has held."""
    images: set[str]
    shared: set[str]
    """Images that are also filed under another patient."""
    masks: set[str]


def forget(job: Job, patient_id: str, issuer: str | None = None, key_file: Path | None = None) -> Summary:
    """The job must have the lake to itself. With no key, `patient_id` is as the lake shows it."""
    lake, summary = job.lake, Summary()
    stored_id = Admission.to(lake, key_file).hashed(patient_id) if key_file else patient_id
    tombstones, current = Tombstones.of(lake), _current(lake, "patient_id", {stored_id})
    places = _places(current, issuer) or _places_without_images(lake, stored_id, issuer)
    # Under this the lake remembers that she was forgotten, and what had used her.
    receipt = tombstones.token("receipt", stored_id)
    if not places and receipt not in tombstones.tokens:
        hint = "; its identifiers are hashed, so give --key-file" if lake.setting("key") and not key_file else ""
        raise WrongCall(f"the lake has no patient {patient_id}{f' of {issuer}' if issuer else ''}{hint}")

    hers = [row for row in current if issuer is None or (row["issuer"] or "") == issuer]
    crowded = {row["site"] for row in current if row not in hers}
    tokens = {receipt}.union(*(tombstones.for_patient(stored_id, *place, place[0] not in crowded) for place in places))
    traces = _traces(lake, stored_id, hers, Tombstones(tombstones.salt, frozenset(tokens)))
    _name_uses(lake, traces, receipt, summary)
    tokens |= {tombstones.token("mask", mask) for mask in traces.masks}
    tokens |= {tombstones.token("image", image) for image in traces.images}
    tokens |= {tombstones.token("copy", *copy) for copy in traces.copies}
    tokens |= {tombstones.token("path", source) for source, _ in traces.copies}
    for file in lake.lookup("files", source={source for source, _ in traces.copies}).to_pylist():
        if (file["source"], file["image_id"]) in traces.copies:
            tokens.add(tombstones.token("file", file["source"], file["stamp"]))
    # These say what must go, so a run that is killed after this commit is finished by the next.
    lake.add_rows("forgotten", [{"token": token} for token in sorted(tokens - tombstones.tokens)])

    each_file = {table: [[file] for file in lake.listing(table)] for table in tables.COLUMNS if table != "forgotten"}
    rewrite_tables(job, each_file, partial(without_forgotten, Tombstones.of(lake)))
    rewrite_tiles(job)
    lake.vacuum()
    gone = f"{counted(len(traces.images), 'image')} in {counted(len({file for file, _ in traces.copies}), 'file')}"
    summary.lines.insert(0, f"Forgot the patient, with {gone}. `ingest` will pass her over.")
    summary.figures["images_forgotten"] = len(traces.images)
    if traces.shared:
        summary.say(f"Kept {counted(len(traces.shared), 'image')} that another patient of the lake has too.")
    summary.say("The source files, manifests, exports and backups that hold her are yours to remove.")
    return summary


def _current(lake: Lake, column: str, values: set[str]) -> list[Row]:
    unread = lake["unread"].selectExpr("*", "CAST(NULL AS STRING) AS image_id")
    rows = lake["images"].select(_IDENTITY).union(unread.select(_IDENTITY))
    wanted = lake.from_arrow(pa.table({column: pa.array(sorted(values), pa.string())}))
    return rows.join(wanted, column, "semi").toArrow().to_pylist()


def _places(rows: list[Row], issuer: str | None) -> set[tuple[str | None, str | None]]:
    """The site and the stated issuer of the one patient who is meant."""
    issuers = sorted({row["issuer"] or "" for row in rows})
    if issuer is None and len(issuers) > 1:
        choices = " or ".join(f"--issuer '{name}'" for name in issuers)
        raise WrongCall(f"{len(issuers)} patients have that identifier: choose one with {choices}")
    hers = [row for row in rows if issuer is None or (row["issuer"] or "") == issuer]
    return {(row["site"], row["stated_issuer"]) for row in hers if row["stated_issuer"]} or {
        (row["site"], None) for row in hers
    }


def _places_without_images(lake: Lake, patient_id: str, issuer: str | None) -> set[tuple[str | None, str | None]]:
    """She may be known only from outcomes, or from rows that have since been replaced."""
    rows = []
    for table in (name for name, columns in tables.COLUMNS.items() if {"patient_id", "site"} <= columns.keys()):
        for row in lake.lookup(table, patient_id=[patient_id]).to_pylist():
            site, stated = row["site"], row.get("stated_issuer", row.get("issuer"))
            rows.append({"site": site, "stated_issuer": stated, "issuer": "/".join(filter(None, (site, stated)))})
    return _places(rows, issuer)


def _traces(lake: Lake, patient_id: str, hers: list[Row], her: Tombstones) -> _Traces:
    earlier = [row for table in ("files", "entries") for row in lake.lookup(table, patient_id=[patient_id]).to_pylist()]
    copies = {(row["source"], row["image_id"]) for row in (*hers, *filter(her.has_patient, earlier))}
    named = lake.lookup("entries", source={source for source, _ in copies}).to_pylist()
    masks = {row["mask_file"] for row in named if row["mask_file"] and (row["source"], row["image_id"]) in copies}
    # A folder that was listed before its manifest was known had its masks taken for images.
    copies |= {(row["source"], row["image_id"]) for row in lake.lookup("files", source=masks).to_pylist()}
    holders = _current(lake, "image_id", {image for _, image in copies if image})
    patients = {None, *(row["patient"] for row in hers)}
    # A copy with no patient is hers too. A file that has since been given to another patient is not.
    copies |= {(row["source"], row["image_id"]) for row in holders if row["patient"] is None}
    others = {(row["source"], row["image_id"]) for row in holders if row["patient"] not in patients}
    shared = {image for _, image in others}
    # Her files may have been rejected before they were read, or after.
    copies = (copies | {(source, None) for source, _ in copies}) - others
    copies |= {(archive, None) for archive in _archives_of(lake, {source for source, _ in copies})}
    images = {image for _, image in copies if image} - shared
    return _Traces(copies, images, shared & {row["image_id"] for row in hers}, masks)


def _archives_of(lake: Lake, sources: set[str]) -> Iterator[str]:
    """The zips that hold no other patient's file. Their names may be hers."""
    for archive in {found[0] for source in sources if (found := re.match(r".*?\.zip(?=/)", source, re.IGNORECASE))}:
        members = lake["files"].where(F.col("source").startswith(f"{archive}/") & ~F.col("source").isin(*sources))
        if members.isEmpty():
            yield archive


def _name_uses(lake: Lake, traces: _Traces, receipt: str, summary: Summary) -> None:
    """They are noted again under the receipt, so that a second call names them too."""
    uses = lake.lookup("uses", image_id={receipt, *traces.images, *traces.shared}).to_pylist()
    named = {(use["kind"], use["name"]) for use in uses}
    new = named - {(use["kind"], use["name"]) for use in uses if use["image_id"] == receipt}
    lake.add_rows("uses", [{"kind": kind, "name": name, "image_id": receipt} for kind, name in sorted(new)])
    for kind, label in _USES.items():
        summary.say(f"{label}: {', '.join(sorted(name for own, name in named if own == kind)) or 'none'}.")
