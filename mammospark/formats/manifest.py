"""The manifest: a table with one row for each mark, or one row for an image with none."""

from __future__ import annotations

import datetime
import math
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from mammospark.formats import manifest_columns
from mammospark.formats.manifest_columns import BOX, SPACINGS, Parser
from mammospark.formats.sheets import SUFFIXES, Sheet, SheetRow, read_sheet
from mammospark.records import Box, InputError


@dataclass(frozen=True, slots=True)
class ManifestRow:
    """None stands for an empty cell. What is said of the image in any of its rows is repeated in all of them."""

    line: int
    image: str
    mask: str | None = None
    frame: int | None = None
    box: Box | None = None
    patient_id: str | None = None
    study_id: str | None = None
    study_date: datetime.date | None = None
    split: str | None = None
    modality: str | None = None
    laterality: str | None = None
    view: str | None = None
    row_spacing_mm: float | None = None
    column_spacing_mm: float | None = None
    lesion_id: str | None = None
    lesion_type: str | None = None
    pathology: str | None = None
    shape: str | None = None
    margin: str | None = None
    assessment: str | None = None
    breast_density: int | None = None
    series_id: str | None = None
    slice_position_mm: float | None = None
    slice_distance_mm: float | None = None
    sweep: str | None = None
    sweep_offset_mm: float | None = None
    issuer: str | None = None
    """Who gave out the `patient_id`."""
    device: str | None = None
    kind: str | None = None
    label_source: str | None = None
    opinion: str | None = None
    """What a reader said. It is never a pathology."""
    stretch_mask: bool = False
    """Whether a mask of another size covers the whole image all the same, as a collection may know of its own."""
    extra: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RowProblem:
    line: int
    image: str | None
    reason: str


@dataclass(frozen=True)
class Manifest:
    """Every row that is not blank is in one of the two lists, in the file's order."""

    rows: list[ManifestRow]
    problems: list[RowProblem]


OF_THE_IMAGE = (
    *("patient_id", "issuer", "study_id", "study_date", "split", "modality", "kind", "device", "laterality", "view"),
    *(*SPACINGS, "series_id", "slice_position_mm", "slice_distance_mm"),
)
_FACTS = attrgetter(*OF_THE_IMAGE)
_COLUMNS = {*ManifestRow.__slots__, *BOX} - {"line", "box", "extra", "stretch_mask"}


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_manifest(path: Path, folder: str | None = None) -> Manifest:
    """A row that cannot be used becomes a problem, and the rest go on. A faulty file raises `InputError`.

    Relative paths start beside the file, or at `folder` when the file is a copy of one that lies there.
    """
    sheet = read_sheet(path, required=["image"], known=_COLUMNS)
    if not sheet.rows:
        raise InputError(f"{path.name} has a header but no rows")
    return manifest_of(sheet, folder or str(path.absolute().parent))


def manifest_of(sheet: Sheet, folder: str) -> Manifest:
    """Empties the sheet as it goes, so that a long table is not held twice."""
    parsers = manifest_columns.parsers(sheet, folder)
    rows, problems = [], []
    sheet.rows.reverse()
    while sheet.rows:
        values, faults = _values(sheet.rows.pop(), parsers)
        if faults:
            problems.append(RowProblem(values["line"], values.get("image"), "; ".join(faults)))
        else:
            rows.append(ManifestRow(**values))
    counts = Counter(row.image for row in rows)
    by_image: dict[str, list[ManifestRow]] = defaultdict(list)
    for row in rows:
        if counts[row.image] > 1:
            by_image[row.image].append(row)
    rows = [row for row in rows if row.image not in by_image]
    for image, group in by_image.items():
        try:
            lacking = _lacking(group)
            _check_normal(group)
            rows += [replace(row, **lacking) for row in group] if lacking else group
        except ValueError as error:
            problems += [RowProblem(row.line, image, str(error)) for row in group]
    return Manifest(sorted(rows, key=lambda row: row.line), sorted(problems, key=lambda problem: problem.line))


def _values(row: SheetRow, parsers: dict[str, Parser]) -> tuple[dict[str, Any], list[str]]:
    """A row's fields, and all that is wrong with it."""
    values: dict[str, Any] = {"line": row.line, "extra": {}}
    faults = []
    for column, text in row.cells.items():
        if column not in parsers:
            values["extra"][column] = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
            continue
        try:
            if (value := parsers[column](text)) is not None:
                values[column] = value
        except ValueError as error:
            if column == "kind":  # so common a title that the column may well be the user's own
                values["extra"][column] = text
            else:
                faults.append(f"{column} {text[:60]!r} {error}")
    if row.fault or faults:
        return values, [row.fault] if row.fault else faults
    if "image" not in values:
        return values, ["the image cell is empty: name the file in each of its rows"]
    try:
        values["box"] = _box([values.pop(side, None) for side in BOX])
        _split_view(values)
        _keep_opinion_apart(values)
    except ValueError as error:
        faults.append(str(error))
    if (SPACINGS[0] in values) != (SPACINGS[1] in values):
        faults.append("only one of row_spacing_mm and column_spacing_mm is given: give both or neither")
    if values.get("pathology") == "normal" and _is_mark(values):
        faults.append("pathology is normal, but the row has a box or a mask: a harmless lesion is benign")
    return values, faults


def _keep_opinion_apart(values: dict[str, Any]) -> None:
    """What a reader thinks must never pass for what a pathologist found."""
    if values.get("label_source") == "reader" and (said := values.pop("pathology", None)):
        if values.get("opinion", said) not in (said, "confirmed"):
            raise ValueError(f"the reader says both {said} and {values['opinion']}: give one, as the opinion")
        values["opinion"] = said
    if "opinion" in values and "pathology" not in values:
        values["label_source"] = "reader"
        if values["opinion"] == "normal" and _is_mark(values):
            raise ValueError("the opinion is normal, but the row has a box or a mask: write benign or rejected")


def _split_view(values: dict[str, Any]) -> None:
    side, values["view"] = values.get("view", (None, None))
    if side and values.setdefault("laterality", side) != side:
        raise ValueError(f"the view says {side} and the laterality {values['laterality']}: make them agree")


def _lacking(group: list[ManifestRow]) -> dict[str, Any]:
    """What only some rows of one image say of it. Where they disagree, there is no telling which is right."""
    lacking = {}
    for column, said in zip(OF_THE_IMAGE, zip(*map(_FACTS, group), strict=True), strict=True):
        if len(set(said)) == 1:
            continue
        lines = {value: row.line for value, row in zip(said[::-1], group[::-1], strict=True) if value is not None}
        if len(lines) > 1:
            first, second, *_ = sorted(lines.values())
            raise ValueError(f"rows {first} and {second} name the same image but disagree on {column}: make them agree")
        lacking[column] = next(iter(lines))
    return lacking


def _check_normal(group: list[ManifestRow]) -> None:
    normal = {row.frame or 0: row.line for row in group if row.pathology == "normal"}
    for row in group:
        marked = (row.box or row.mask) and row.label_source != "reader"  # a reader may differ from the truth
        if (line := normal.get(row.frame or 0)) and (marked or row.pathology in ("benign", "malignant")):
            raise ValueError(f"row {line} calls the image normal, but row {row.line} has a lesion in it")


def _is_mark(values: dict[str, Any]) -> bool:
    return bool(values.get("box") or values.get("mask"))


def _box(sides: list[Any]) -> Box | None:
    """Each edge goes to the nearest whole pixel."""
    if sides.count(None) == len(BOX):
        return None
    if None in sides:
        lacking = " and ".join(name for name, side in zip(BOX, sides, strict=True) if side is None)
        raise ValueError(f"the box lacks {lacking}: give all of x, y, width and height, or none")
    x, y, width, height = sides
    if width <= 0 or height <= 0:
        raise ValueError(
            f"the box is {width:g} wide and {height:g} high: both must be above 0, or all four cells empty"
        )
    if max(sides) <= 1 and min(width, height) < 1:
        raise ValueError("the box seems to be in fractions of the image: give it in pixels")
    left, top, right, bottom = map(math.floor, (x + 0.5, y + 0.5, x + width + 0.5, y + height + 0.5))
    return Box(left, top, max(right - left, 1), max(bottom - top, 1))
