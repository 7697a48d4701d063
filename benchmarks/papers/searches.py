"""Whole mammograms through a detector, judged against the radiologists' marks."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from mammospark.formats.manifest import ManifestRow, read_manifest
from mammospark.learning.froc import RATES, Froc, Search
from mammospark.records import Detection

RATE_HEADER = [f"{rate:g}" for rate in RATES]
# The marks of two images lie outside the breast, and the mass of a third has no location.
_UNUSABLE = {"calcification": {"mdb212", "mdb214"}, "mass": {"mdb059"}}


def mias_images(data: Path, lesion_type: str) -> list[list[ManifestRow]]:
    """The rows of each image on which lesions of this type can be judged."""
    images = defaultdict(list)
    for row in read_manifest(data / "mini-mias" / "manifest.csv").rows:
        if Path(row.image).stem not in _UNUSABLE[lesion_type]:
            images[row.image].append(row)
    return list(images.values())


def search(rows: list[ManifestRow], lesion_type: str, detections: list[Detection]) -> Search:
    marks = [row.box for row in rows if row.box and row.lesion_type == lesion_type]
    others = [row.box for row in rows if row.box and row.lesion_type != lesion_type]
    return Search(rows[0].patient_id, marks, detections, others)


def sensitivities(searches: list[Search]) -> list[str]:
    froc = Froc(searches)
    return [f"{froc.sensitivity(rate):.2f}" for rate in RATES]
