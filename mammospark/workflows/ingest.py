"""`ingest`: files to tiles, manifests to marks and labels, and outcomes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyspark.sql import functions as F

from mammospark.lake.privacy import Admission
from mammospark.lake.spark import Lake
from mammospark.workflows import doubts
from mammospark.workflows.entries import HELD, admitted, record_manifests
from mammospark.workflows.job import Job
from mammospark.workflows.listing import listed, sort_sources
from mammospark.workflows.outcomes import record_outcomes
from mammospark.workflows.reading import Reader
from mammospark.workflows.summary import Summary, Tally, counted


def ingest(
    job: Job,
    sources: Sequence[str | Path],
    modality: str | None = None,
    spacing_mm: float | None = None,
    site: str | None = None,
    key_file: Path | None = None,
) -> Summary:
    """`modality` and `spacing_mm` are for the files whose header and manifest give none."""
    lake, summary = job.lake, Summary()
    lake.reserve_for_ingest()
    admission, named = Admission.to(lake, key_file), sort_sources(sources, job.scratch)
    summary.lines += [
        f"Read {table} in place of its folder. For files that it does not list, name them or their sub-folder."
        for table in named.collections
    ]
    manifests, barred = admitted(named.manifests, admission, site)
    rows = [row for manifest in manifests.values() for row in manifest.rows]
    images = {row.image for row in rows if not row.image.startswith(HELD)}
    options = {"default_modality": modality, "default_spacing_mm": spacing_mm, "site": site}
    reader = Reader(job, admission, options, {row.image for row in rows if row.patient_id})
    if named.folders or named.files or images:
        listing = listed(job, named.folders, sorted({*named.files, *images}))
        others = {*barred, *manifests, *named.outcomes, *(row.mask for row in rows if row.mask), *_tables(lake)}
        if others := {other for other in others - images if not other.startswith("data:")}:
            listing = listing.join(lake.from_arrow(pa.table({"source": sorted(others)})), "source", "anti")
        if lake.paths("entries"):
            masks = lake["entries"].select(F.col("mask_file").alias("source"))
            listing = listing.join(masks, "source", "anti")
        revision = lake.revision("files")
        reader.read(listing)
        read, unchanged = reader.tally.done, reader.unchanged
        summary.say(f"Read {counted(read, 'new file')}; {unchanged:,} were unchanged.", files_unchanged=unchanged)
        if reader.restated:
            summary.say(f"The options now also hold for {counted(reader.restated, 'unchanged file')}.")
        if read and revision > 1:
            doubts.about_reused_paths(lake, revision, summary)
    if passed := reader.forgotten + len(barred):
        summary.say(f"Passed over {counted(passed, 'file')} of forgotten patients.")

    files = reader.tally
    entries = record_manifests(job, manifests, site, files, summary) if manifests else Tally()
    for name, local in named.outcomes.items():
        record_outcomes(job, name, local, site, admission, summary)
    summary.figures |= {"files_read": files.done, "files_rejected": files.rejected, "files_skipped": files.skipped}
    summary.figures["rows_rejected"] = entries.rejected
    files.report(summary, "file")
    entries.report(summary, "manifest row", fatal=False)
    if files.done or reader.restated or (summary.figures.get("rows_recorded") and any(row.patient_id for row in rows)):
        doubts.about_patients(lake, summary)
    if files.done:
        doubts.about_lapsed_rows(lake, summary)
    _describe(lake, summary, needs_images=not named.outcomes)
    return summary


def _tables(lake: Lake) -> set[str]:
    """Manifests that were ingested, which are no news when their folder is listed."""
    return {row["manifest"] for row in lake.query("SELECT DISTINCT manifest FROM {stored_entries}")}


def _describe(lake: Lake, summary: Summary, needs_images: bool) -> None:
    totals = "count(DISTINCT image_id) AS images, count(*) FILTER (WHERE modality IS NULL) AS unknown"
    totals += ", count(*) FILTER (WHERE row_spacing_mm IS NULL AND coalesce(modality, 'MG') = 'MG') AS unsized"
    [held] = lake.query(f"SELECT {totals} FROM {{described}}")
    summary.say(f"The lake holds {counted(held['images'], 'image')}.", images=held["images"])
    if held["unknown"]:
        summary.say(f"The modality of {counted(held['unknown'], 'file')} is unknown: ingest again with --modality.")
    if held["unsized"]:
        summary.say(
            f"The spacing of {counted(held['unsized'], 'file')} is unknown: to screen mammograms, give --spacing-mm."
        )
    if needs_images and not held["images"]:
        summary.failure = "the lake has no image"
