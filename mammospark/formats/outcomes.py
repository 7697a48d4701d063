"""Outcomes: a table of what became of patients, as a registry or a screening programme keeps it."""

from __future__ import annotations

import datetime
import unicodedata
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from mammospark.formats import cells
from mammospark.formats.manifest_columns import Parser, known_word, patient_parser, word
from mammospark.formats.sheets import Sheet, SheetRow, column_name, read_sheet
from mammospark.records import InputError

BOTH = "B"
# Each column's other titles.
_TITLES = {
    "patient_id": "",
    "issuer": "",
    "study_id": "",
    "study_date": "",
    "laterality": "side cancer_side",
    "result": "pathology outcome cancer malignant",
    "diagnosis_date": "date_of_diagnosis cancer_date cancer_diagnosis_date diagnosed_on dx_date",
    "follow_up_end": "end_of_follow_up follow_up_end_date follow_up_until last_follow_up last_follow_up_date",
    "label_source": "",
}
_COLUMNS = {title: column for column, others in _TITLES.items() for title in (column, *others.split())}
_SAID = ("result", "diagnosis_date", "follow_up_end")
_DATES = ("study_date", "diagnosis_date", "follow_up_end")
_RESULTS = dict.fromkeys(("1", "1_0", "true", "yes", "y", "positive", "invasive", "dcis"), "malignant")
_RESULTS |= dict.fromkeys(("0", "0_0", "false", "no", "n", "negative", "no_cancer", "cancer_free"), "normal")
OPINION = "a reader's opinion is no outcome: give it in a manifest, beside its image"


@dataclass(frozen=True, slots=True)
class Outcome:
    """None stands for an empty cell. A row that cannot be used has a `reason`, and says no more than whose it is."""

    line: int
    patient_id: str | None = None
    issuer: str | None = None
    study_id: str | None = None
    study_date: datetime.date | None = None
    laterality: str | None = None
    result: str | None = None
    diagnosis_date: datetime.date | None = None
    follow_up_end: datetime.date | None = None
    label_source: str | None = None
    reason: str | None = None


def is_outcomes(path: Path) -> bool:
    """A table with a `patient_id` and a result or a date of follow-up, and no `image`."""
    try:
        columns = _sheet(path).columns
    except InputError:
        return False
    # With boxes or masks it is a manifest whose `image` column is misnamed, and is refused as one.
    return not {"image", "mask", "x", "width"} & set(columns) and any(_COLUMNS.get(title) in _SAID for title in columns)


def read_outcomes(path: Path) -> list[Outcome]:
    """Other columns are not read: registries hold names and birth dates."""
    sheet, titles = _sheet(path), dict[str, str]()
    for title in (title for title in sheet.columns if title in _COLUMNS):
        if (first := titles.setdefault(_COLUMNS[title], title)) != title:
            raise InputError(f"{path.name} has both `{first}` and `{title}`, which mean the same: keep one")
    unread = [title for title in sheet.columns if title not in _COLUMNS]
    if not titles.keys() & {"result", "diagnosis_date"} and (unread or "laterality" in titles):
        raise InputError(
            f"{path.name} has no `result` or `diagnosis_date` column, so it would clear everyone of cancer. Rename the "
            f"column that tells of cancers; if all are free of it, remove {', '.join(unread) or 'the side'}"
        )
    if not sheet.rows:
        raise InputError(f"{path.name} has a header but no rows")
    parsers = _parsers(sheet, titles)
    return [_outcome(row, titles, parsers) for row in sheet.rows]


def _sheet(path: Path) -> Sheet:
    return read_sheet(path, required=["patient_id"], known=[*_COLUMNS, "image"])


def _parsers(sheet: Sheet, titles: dict[str, str]) -> dict[str, Parser]:
    def texts(*columns: str) -> set[str]:
        return {row.cells.get(titles[name], "") for name in columns if name in titles for row in sheet.rows}

    by_column: dict[str, Parser] = {
        "patient_id": patient_parser(texts("patient_id")),
        **dict.fromkeys(("issuer", "study_id"), cells.identifier),
        **dict.fromkeys(_DATES, partial(_date, cells.date_order(texts(*_DATES)))),
        "laterality": lambda text: BOTH if text.lower() in ("b", "both", "bilateral") else word("laterality", text),
        "result": _result,
        "label_source": lambda text: "follow-up" if text.lower() == "registry" else word("label_source", text),
    }

    def parse(column: str, text: str) -> Any:
        plain = unicodedata.normalize("NFKC", text)
        if column == "diagnosis_date" and plain.lower() in ("unknown", "?"):
            raise ValueError("is unknown, which may mean a cancer: give the result malignant, or leave it empty")
        return None if plain.lower() in cells.MISSING else by_column[column](plain)

    return {column: cache(partial(parse, column)) for column in titles}


def _date(order: cells.DateOrder | None, text: str) -> datetime.date:
    date = cells.date(text, order)
    if not 1901 <= date.year <= 2200:
        raise ValueError("looks like a stand-in for no date: leave the cell empty")
    return date


def _result(text: str) -> str:
    # Registries code "unknown" as -1.
    found = None if text.startswith("-") else _RESULTS.get(column_name(text)) or known_word("pathology", text)
    if found is None:
        raise ValueError("is not known: write malignant, benign or normal, or 1 or 0, or leave it empty")
    return str(found)


def _outcome(row: SheetRow, titles: dict[str, str], parsers: dict[str, Parser]) -> Outcome:
    values: dict[str, Any] = {}
    faults = []
    for column, title in titles.items():
        try:
            values[column] = parsers[column](row.cells[title]) if title in row.cells else None
        except ValueError as error:
            # The cell is not quoted, as in a shifted row it may hold a name.
            faults.append(f"{title} {error}")
    if not faults and not values["patient_id"]:
        faults.append("patient_id is empty or a placeholder, so the row is nobody's")
    if values.get("result") == "normal" and values.get("diagnosis_date"):
        faults.append("the result says no cancer, but there is a diagnosis date: empty one of the two")
    if values.get("label_source") == "reader":
        faults = [OPINION]
    if row.fault or faults:
        return Outcome(row.line, values.get("patient_id"), values.get("issuer"), reason=row.fault or "; ".join(faults))
    return Outcome(row.line, **values)
