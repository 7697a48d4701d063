"""The manifest: a table with one row for each mark, or one row for an image with none."""

from __future__ import annotations

import datetime
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from mammospark.formats import cells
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


_PATHS = ("image", "mask")
_BOX = ("x", "y", "width", "height")
_SPACINGS = ("row_spacing_mm", "column_spacing_mm")
_OF_THE_IMAGE = (
    *("patient_id", "study_id", "study_date", "split", "modality", "laterality", "view", *_SPACINGS),
    *("series_id", "slice_position_mm", "slice_distance_mm"),
)
# Each column's values, with their other spellings.
_WORDS: dict[str, dict[Any, str]] = {
    "split": {"train": "training", "validation": "val valid", "test": "testing"},
    "modality": {"MG": "mammo mammogram mammography", "US": "ultrasound sonography"},
    "laterality": {"L": "left lt", "R": "right rt"},
    "lesion_type": {
        "mass": "masses",
        "calcification": "calc calcs calcifications microcalcification microcalcifications",
        "distortion": "architectural_distortion",
        "asymmetry": "focal_asymmetry global_asymmetry",
    },
    "pathology": {"benign": "b benign_without_callback", "malignant": "m cancer", "normal": "norm"},
    "breast_density": {1: "a 1.0", 2: "b 2.0", 3: "c 3.0", 4: "d 4.0"},
}
_VIEWS = {"CRANIOCAUDAL": "CC", "MEDIOLATERALOBLIQUE": "MLO", "MEDIOLATERAL": "ML", "LATEROMEDIAL": "LM"}
_COLUMNS = {*ManifestRow.__slots__, *_BOX} - {"line", "box", "extra"}
_URI = re.compile(r"\w{2,}://")
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_Parser = Callable[[str], Any]


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_manifest(path: Path) -> Manifest:
    """A row that cannot be used becomes a problem, and the rest go on. A faulty file raises `InputError`."""
    sheet = read_sheet(path, required=["image"], known=_COLUMNS)
    if not sheet.rows:
        raise InputError(f"{path.name} has a header but no rows")
    parsers = _parsers(sheet, str(path.absolute().parent))
    problems = []
    by_image: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in sheet.rows:
        values, faults = _values(row, parsers)
        if faults:
            problems.append(RowProblem(row.line, values.get("image"), "; ".join(faults)))
        else:
            by_image[values["image"]].append(values)
    rows = []
    for image, group in by_image.items():
        try:
            shared = _shared(group) if len(group) > 1 else {}
            rows += [ManifestRow(**values | shared) for values in group]
        except ValueError as error:
            problems += [RowProblem(values["line"], image, str(error)) for values in group]
    return Manifest(sorted(rows, key=lambda row: row.line), sorted(problems, key=lambda problem: problem.line))


def _parsers(sheet: Sheet, folder: str) -> dict[str, _Parser]:
    def texts(*columns: str) -> set[str]:
        return {row.cells.get(name, "") for name in columns if name in sheet.columns for row in sheet.rows}

    # Semicolons come from the countries where 1.234 is a thousand and more.
    marks = cells.decimal_marks(texts(*_BOX, *_SPACINGS)) | (set() if sheet.separator == ";" else {"."})
    parsers: dict[str, _Parser] = {
        **dict.fromkeys(_PATHS, partial(_path, folder)),
        **dict.fromkeys(("patient_id", "study_id", "lesion_id", "series_id", "sweep"), cells.identifier),
        **dict.fromkeys(_BOX, partial(_pixels, marks)),
        **dict.fromkeys(_SPACINGS, partial(_distance, 5)),
        **dict.fromkeys(("slice_position_mm", "sweep_offset_mm"), _millimetres),
        **dict.fromkeys(("shape", "margin"), _descriptor),
        **{column: partial(_word, words) for column, words in _WORDS.items()},
        "slice_distance_mm": partial(_distance, 50),
        "study_date": partial(cells.date, order=cells.date_order(texts("study_date"))),
        "frame": _frame,
        "view": lambda text: _VIEWS.get(re.sub(r"\W", "", text.upper()), text.upper()),
        "assessment": lambda text: re.sub(r"^bi-?rads|\s|[.,]0+$", "", text.lower()) or None,
    }

    def parse(column: str, text: str) -> Any:
        # Full-width letters and digits mean the plain ones, except in the name of a file.
        plain = text if column in _PATHS else unicodedata.normalize("NFKC", text)
        return None if plain.lower() in cells.MISSING else parsers[column](plain)

    return {column: cache(partial(parse, column)) for column in parsers}  # most values come many times


def _values(row: SheetRow, parsers: dict[str, _Parser]) -> tuple[dict[str, Any], list[str]]:
    """A row's fields, and all that is wrong with it."""
    values: dict[str, Any] = {"line": row.line, "extra": {}}
    faults = []
    for column, text in row.cells.items():
        if column not in parsers:
            values["extra"][column] = text.replace("\u00a0", " ")
            continue
        try:
            if (value := parsers[column](text)) is not None:
                values[column] = value
        except ValueError as error:
            faults.append(f"{column} {text[:60]!r} {error}")
    if row.fault or faults:
        return values, [row.fault] if row.fault else faults
    if "image" not in values:
        return values, ["the image cell is empty: name the file in each of its rows"]
    try:
        values["box"] = _box([values.pop(side, None) for side in _BOX])
    except ValueError as error:
        faults.append(str(error))
    if (_SPACINGS[0] in values) != (_SPACINGS[1] in values):
        faults.append("only one of row_spacing_mm and column_spacing_mm is given: give both or neither")
    if values.get("pathology") == "normal" and _is_mark(values):
        faults.append("pathology is normal, but the row has a box or a mask: a harmless lesion is benign")
    return values, faults


def _shared(group: list[dict[str, Any]]) -> dict[str, Any]:
    """What the rows of one image say of it. Where they disagree, there is no telling which is right."""
    shared = {}
    for column in _OF_THE_IMAGE:
        lines = {values[column]: values["line"] for values in reversed(group) if column in values}
        if len(lines) > 1:
            first, second, *_ = sorted(lines.values())
            raise ValueError(f"rows {first} and {second} name the same image but disagree on {column}: make them agree")
        if lines:
            shared[column] = next(iter(lines))
    normal = {values.get("frame") or 0: values["line"] for values in group if values.get("pathology") == "normal"}
    for values in group:
        line = normal.get(values.get("frame") or 0)
        if line and (_is_mark(values) or values.get("pathology") in ("benign", "malignant")):
            raise ValueError(f"row {line} calls the image normal, but row {values['line']} has a lesion in it")
    return shared


def _is_mark(values: dict[str, Any]) -> bool:
    return bool(values.get("box") or values.get("mask"))


def _box(sides: list[Any]) -> Box | None:
    """Each edge goes to the nearest whole pixel."""
    if sides.count(None) == len(_BOX):
        return None
    if None in sides:
        lacking = " and ".join(name for name, side in zip(_BOX, sides, strict=True) if side is None)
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


def _path(folder: str, text: str) -> str:
    if "\n" in text or "\r" in text:
        raise ValueError("runs over several lines: is a quotation mark not closed?")
    if text.lower().startswith("file://"):
        text = unquote(urlsplit(text).path)
    elif _URI.match(text):
        return text
    if os.name != "nt" and _WINDOWS_ROOT.match(text):
        raise ValueError("is a path on a Windows machine: give it relative to the manifest")
    text = text.replace("\\", "/")
    return os.path.normpath(os.path.join(folder, text))  # noqa: PTH118 (pathlib takes five times as long)


def _word(words: dict[Any, str], text: str) -> Any:
    typed = re.sub(r"[\s-]+", "_", text.lower())
    for word, spellings in words.items():
        if typed == str(word).lower() or typed in spellings.split():
            return word
    raise ValueError(f"is not known: write {', '.join(map(str, words))}, or leave it empty")


def _descriptor(text: str) -> str:
    """Lower case; hyphens join several descriptors, so the one in "ill-defined" is not kept."""
    return re.sub(r"\s+", "_", re.sub(r"\s*-\s*", "-", text.lower())).replace("ill-defined", "ill_defined")


def _pixels(decimal_marks: set[str], text: str) -> float:
    value = cells.number(text.lower().removesuffix("px").rstrip(), decimal_marks)
    if abs(value) > 1e6:
        raise ValueError("is too large to be in pixels")
    return value


def _millimetres(text: str) -> float:
    value = cells.number(text.lower().removesuffix("mm").rstrip())
    if abs(value) > 1e6:
        raise ValueError("is too large to be in millimetres")
    return value


def _distance(most: float, text: str) -> float:
    value = _millimetres(text)
    if not 0 < value <= most:
        raise ValueError(f"must be in millimetres, above 0 and at most {most}")
    return value


def _frame(text: str) -> int:
    value = cells.number(text, decimal_marks="")
    if not (0 <= value <= 1e6 and value.is_integer()):
        raise ValueError("must be a whole number, from 0")
    return int(value)
