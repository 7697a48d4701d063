"""BI-RADS readings with their biopsy results and no images: a table with a header, or UCI's as downloaded."""

from __future__ import annotations

import re
from pathlib import Path

import pandas as pd

from mammospark.formats import cells
from mammospark.formats.manifest_columns import Parser, known_word, patient_parser
from mammospark.formats.sheets import SheetRow, read_sheet
from mammospark.records import InputError

COLUMNS = ("shape", "margin", "mass_density", "breast_density", "age", "pathology")
_CBIS_NAMES = {"mass_shape": "shape", "mass_margins": "margin"}
_SEVERITIES = {"0": "benign", "1": "malignant"}

_UCI_COLUMNS = ("assessment", "age", "shape", "margin", "mass_density", "pathology")
_UCI_ROW = re.compile(rb"((\d+|\?),){5}[01]")
# From mammographic_masses.names. They start at 1, and are not in the order of the thesis's codes.
_UCI_WORDS = {
    "shape": ("round", "oval", "lobulated", "irregular"),
    "margin": ("circumscribed", "microlobulated", "obscured", "indistinct", "spiculated"),
    "mass_density": ("high", "equal", "low", "fat_containing"),
}


def read_descriptor_table(path: Path | str) -> pd.DataFrame:
    """One row for each mass, indexed by its line in the file. Cells are text, or None where empty.

    The columns are `COLUMNS`, after `patient_id` if the file has one. `pathology` is benign, malignant or None. The
    assessment is never returned. Descriptors stay as they were typed; encoding them is what checks their words.
    """
    path = Path(path)
    rows = _uci_rows(path) or _headed_rows(path)
    has_patients = any("patient_id" in row.cells for row in rows)
    columns = ("patient_id", *COLUMNS) if has_patients else COLUMNS
    patient = patient_parser(row.cells.get("patient_id", "") for row in rows)
    records = []
    for row in rows:
        try:
            records.append(_record(row, columns, patient))
        except ValueError as error:
            raise InputError(f"{path.name}, row {row.line}: {error}") from None
    return pd.DataFrame(records, pd.Index([row.line for row in rows], name="line"), list(columns), dtype=object)


def _record(row: SheetRow, columns: tuple[str, ...], patient: Parser) -> list[str | None]:
    if row.fault:
        raise ValueError(row.fault)
    given = {_CBIS_NAMES.get(name, name): text for name, text in row.cells.items() if text.lower() not in cells.MISSING}
    if "patient_id" in columns:
        given["patient_id"] = patient(given.get("patient_id", ""))
        if not given["patient_id"]:
            raise ValueError(
                "patient_id is empty or a placeholder, so her masses cannot be kept together: fill it in, in every row"
            )
    if text := given.get("pathology"):
        word = _SEVERITIES.get(text) or known_word("pathology", text)
        if word not in _SEVERITIES.values():
            raise ValueError(f"the pathology {text!r} is not known: write benign or malignant, or leave it empty")
        given["pathology"] = word
    return [given.get(column) for column in columns]


def _headed_rows(path: Path) -> list[SheetRow]:
    sheet = read_sheet(path, required=["pathology"], known=["patient_id", *COLUMNS, *_CBIS_NAMES])
    if not {"shape", "margin", *_CBIS_NAMES} & set(sheet.columns):
        raise InputError(f"{path.name} has neither a `shape` nor a `margin` column: add the radiologist's descriptors")
    if not sheet.rows:
        raise InputError(f"{path.name} has a header but no rows")
    return sheet.rows


def _uci_rows(path: Path) -> list[SheetRow]:
    """Empty unless the file starts with a row of UCI's six codes."""
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"{path.name} cannot be opened: {error.strerror}") from None
    if not lines or not _UCI_ROW.fullmatch(lines[0].strip()):
        return []
    return [_uci_row(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def _uci_row(number: int, line: bytes) -> SheetRow:
    if not _UCI_ROW.fullmatch(line):
        return SheetRow(number, {}, "it is not six UCI codes, as the first row is: download the file again")
    row = {name: code for name, code in zip(_UCI_COLUMNS, line.decode().split(","), strict=True) if code != "?"}
    for name, words in _UCI_WORDS.items():
        if name in row:
            if not 1 <= int(row[name]) <= len(words):
                return SheetRow(number, {}, f"the {name} code is {row[name]}, but UCI's run from 1 to {len(words)}")
            row[name] = words[int(row[name]) - 1]
    return SheetRow(number, row)
