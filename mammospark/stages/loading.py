"""From a row of a plan to the frame and marks that it refers to."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path

from pyspark import SparkFiles

from mammospark.formats.tiles import TiledPixels, decode
from mammospark.imaging.marks import moved, united
from mammospark.imaging.stitching import stitch
from mammospark.records import KINDS, Box, Finding, Frame, Greyscale, Mark, Spacing
from mammospark.stages.stage import Row


@dataclass(frozen=True)
class Placement:
    """How a scene lies on its source's frame."""

    boxes: dict[str, Box]
    """The marks' boxes as they were given."""
    start: int = 0
    """The column at which the source's own frame starts."""

    def in_source(self, finding: Finding, mark_id: str | None) -> Finding:
        box = finding.box.moved(-self.start, 0) if mark_id is None else self.boxes[mark_id]
        return replace(finding, box=box, outline=finding.outline - (self.start, 0))


@dataclass(frozen=True)
class Scene:
    """A frame as it is analysed, with its marks by id. In a sweep it is the whole stitched slice."""

    frame: Frame
    marks: dict[str, Mark]
    placement: Placement


def scene(tiles: Path, row: Row) -> Scene:
    """No pixels are read until they are asked for."""
    marks = {mark["mark_id"]: _mark(mark) for mark in _marks(row)}
    boxes = {mark_id: mark.box for mark_id, mark in marks.items()}
    if row["sweeps"] is None or len(row["sweeps"]) < 2:
        return Scene(frame_of(tiles, row), marks, Placement(boxes))

    whole, starts = stitch([(frame_of(tiles, sweep), sweep["sweep_offset_mm"]) for sweep in row["sweeps"]])
    place = ("image_id", "frame", "sweep_offset_mm")
    sweeps = list(zip(row["sweeps"], starts, strict=True))
    start = next(start for sweep, start in sweeps if all(sweep[key] == row[key] for key in place))
    pieces = [(mark["lesion_id"], moved(_mark(mark), start)) for sweep, start in sweeps for mark in _marks(sweep)]
    for own in _marks(row):
        # A lesion across a seam is marked in both sweeps, and measured whole.
        others = [piece for lesion, piece in pieces if lesion is not None and lesion == own["lesion_id"]]
        marks[own["mark_id"]] = united([moved(marks[own["mark_id"]], start), *others])
    return Scene(whole, marks, Placement(boxes, start))


def frame_of(tiles: Path, row: Row) -> Frame:
    pixels = TiledPixels(tiles / row["file"], row["row_group"], (row["rows"], row["columns"]))
    known = row.get("row_spacing_mm") is not None and row.get("column_spacing_mm") is not None
    spacing = Spacing(row["row_spacing_mm"], row["column_spacing_mm"]) if known else None
    greyscale = Greyscale(*map(tuple, json.loads(row["greyscale"])))
    return Frame(pixels, greyscale, row.get("modality"), spacing, row.get("laterality"), row.get("kind") or KINDS[0])


def _marks(row: Row) -> list[Row]:
    return [] if row["marks"] is None else list(row["marks"])


def _mark(row: Row) -> Mark:
    box = Box(*(int(row[side]) for side in ("x", "y", "width", "height")))
    mark = Mark(box, lesion_type=row["lesion_type"], reading=json.loads(row["reading"] or "{}"))
    if row["mask"] is None:
        return mark
    mask = decode(row["mask"]).astype(bool)
    return replace(mark, mask=mask, mask_box=Box(int(row["mask_x"]), int(row["mask_y"]), *mask.shape[::-1]))


def shipped(name: str | None) -> Path | None:
    """Where an archive that the driver added lies unpacked on this executor."""
    return None if name is None else Path(SparkFiles.get(name))
