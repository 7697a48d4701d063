"""Tables as people save them (CSV, TSV, Excel, Parquet), read as rows of text."""

from __future__ import annotations

import codecs
import csv
import datetime
import io
import math
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from mammospark.records import InputError

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_HEADER_WITHIN = 30
# What pasting from the web and joining files leave behind, beside plain spaces.
_BLANK = " \t\r\n\u00a0\u202f\u200b\ufeff"
# Scripts write formulas with no result, which would read as empty cells. A result of "" has the type "str".
_FORMULA_WITHOUT_RESULT = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')

_Record = tuple[int, list[str] | None]
"""A line number and its cells; None where a quotation mark makes the line unreadable."""


@dataclass(frozen=True, slots=True)
class SheetRow:
    line: int
    """From 1, as an editor or a spreadsheet shows it. In Parquet the first row of values is 1."""
    cells: dict[str, str]
    """The cells that are not empty, by column name."""
    fault: str | None = None
    """Why the cells cannot be trusted, if so."""


@dataclass(frozen=True)
class Sheet:
    columns: list[str]
    rows: list[SheetRow]
    separator: str | None
    """Between the cells of a text file."""


def read_sheet(path: Path, required: Collection[str], known: Collection[str] = ()) -> Sheet:
    """The rows under the first line that names all the `required` columns. Blank rows are left out.

    Column names become lower snake_case, and those `required` or `known` are also recognised when run together.
    Numbers in typed cells are written without a needless ".0", and dates as year-month-day.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name} cannot be opened: {error.strerror}") from None
    spellings = {name.replace("_", ""): name for name in (*required, *known)}

    def names(cells: list[str] | None) -> list[str]:
        return [spellings.get(name.replace("_", ""), name) for name in map(column_name, cells or [])]

    def header(records: Iterable[_Record]) -> tuple[int, list[str]]:
        named = ((line, names(cells)) for line, cells in islice(records, _HEADER_WITHIN))
        fitting = [(line, found) for line, found in named if any(found) and set(required) <= set(found)]
        # A title can hold a column's name too, but the header holds more of them.
        return max(fitting, key=lambda pair: len(set(pair[1]) & set(spellings.values())), default=(-1, []))

    separator = None
    if data.startswith(b"\xd0\xcf\x11\xe0") or path.suffix.lower() == ".ods":
        raise InputError(f"{path.name} is an .xls, .ods or password-protected workbook: save it as plain .xlsx or CSV")
    if data.startswith((b"PK\x03\x04", b"PAR1")):
        tables = _typed_tables(data, path.name)
        fitting = [table for table in tables if header(table)[1]]
        if len(fitting) > 1:
            raise InputError(f"{path.name} has {len(fitting)} worksheets that could be meant: keep one to a file")
        records = iter(next(iter(fitting or tables), []))
    else:
        lines = _lines(data, path.name)
        separator = max(",;\t|", key=lambda mark: len(header(_text_records(lines, mark))[1]))
        records = _text_records(lines, separator)

    top = list(islice(records, _HEADER_WITHIN))
    start, columns = header(top)
    if not columns:
        widest = max((names(cells) for _, cells in top), key=len, default=[])
        if not any(widest):
            raise InputError(f"{path.name} is empty")
        wanted = ", ".join(f"`{name}`" for name in required)
        raise InputError(
            f"{path.name} has no {wanted} column: its header, in the first {_HEADER_WITHIN} rows, needs it"
        )
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise InputError(f"{path.name} has more than one column called `{twice[0]}`: rename or remove the others")
    body = chain((record for record in top if record[0] >= start), records)
    return Sheet([name for name in columns if name], _rows(body, columns, separator is not None), separator)


def column_name(title: str) -> str:
    """A column's title in lower snake_case.

    >>> column_name(" Row spacing (mm)"), column_name("PatientID")
    ('row_spacing_mm', 'patient_id')
    """
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", title)).strip("_").lower()


def _rows(records: Iterator[_Record], columns: list[str], is_text: bool) -> list[SheetRow]:
    titles = [cell.strip(_BLANK) for cell in next(records)[1] or []]
    stripped = lru_cache(50_000)(lambda cell: cell.strip(_BLANK))  # so that equal cells are one object in memory
    rows, widths, long = [], Counter[int](), []
    for line, raw in records:
        if raw is None:
            rows.append(SheetRow(line, {}, "a quotation mark is not closed, or text follows it in its cell"))
            continue
        cells = list(map(stripped, raw))
        if not any(cells) or cells == titles:
            continue
        widths[len(cells)] += 1
        if is_text and len(cells) > len(columns):
            long.append((len(rows), len(cells), any(cells[len(columns) :])))
        rows.append(SheetRow(line, {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}))
    # Some programs end every row with a separator. An odd long row, though, has had its cells shifted.
    usual = max(widths, key=lambda width: (widths[width], -width), default=0)
    for index, width, spills in long:
        if spills or width > usual:
            fault = (
                f"the row has {width} cells and the header {len(columns)}: "
                "put quotation marks round a value that holds the separator, such as a decimal comma"
            )
            rows[index] = replace(rows[index], fault=fault)
    return rows


def _lines(data: bytes, name: str) -> list[str]:
    try:
        if b"\0" not in data:
            return [line.decode() for line in data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)]
        at = data.index(b"\0")
    except UnicodeDecodeError as error:
        at = data.index(error.object)
    line = data.count(b"\n", 0, at) + 1
    raise InputError(f'{name} is not UTF-8 text (see line {line}): save it as "CSV UTF-8" or as an Excel workbook')


def _text_records(lines: list[str], separator: str) -> Iterator[_Record]:
    done = swallowed = 0
    while done < len(lines):
        start = done
        # A mark opened among swallowed lines would run on to the same bad end, so each of them is read by itself.
        rest = map(lines.__getitem__, range(start, start + 1 if start + 1 < swallowed else len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield done + 1, cells
                done = start + reader.line_num
        except csv.Error:
            # An open quotation mark swallows the lines after it, so start again from the next one.
            done, swallowed = done + 1, max(swallowed, start + reader.line_num)
            yield done, None


def _typed_tables(data: bytes, name: str) -> list[list[_Record]]:
    is_parquet = data.startswith(b"PAR1")
    try:
        with warnings.catch_warnings(action="ignore"):  # of workbook features that do not bear on values
            return [_parquet_records(data)] if is_parquet else _worksheets(data, name)
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        kind = "Parquet" if is_parquet else "Excel"
        raise InputError(f"{name} is not a whole {kind} file ({type(error).__name__}): save it again") from error


def _parquet_records(data: bytes) -> list[_Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    # By way of text, a 32-bit 0.1 stays 0.1.
    columns = (each.cast("string").cast("double") if each.type == pa.float32() else each for each in table.columns)
    texts = [[_text(value) for value in column.to_pylist()] for column in columns]
    titles = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return list(enumerate([titles, *map(list, zip(*texts, strict=True))]))


def _worksheets(data: bytes, name: str) -> list[list[_Record]]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as parts:
        markup = b"".join(parts.read(part) for part in parts.namelist() if "worksheets/" in part)
    if b"</f>" in markup and _FORMULA_WITHOUT_RESULT.search(markup):
        raise InputError(f"{name} has formulas that were never worked out: open it in a spreadsheet and save it")
    merges = b"mergeCell " in markup
    tables: list[list[_Record]] = []
    # The quick, read-only mode does not know which cells are merged.
    for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=not merges, data_only=True).worksheets:
        if sheet.sheet_state != "visible":
            continue
        if not merges:
            sheet.reset_dimensions()  # some writers state a wrong size
        rows = [[_cell_text(cell) for cell in row] for row in sheet.iter_rows()]
        for span in sheet.merged_cells.ranges if merges else ():
            for row in rows[span.min_row : span.max_row]:
                row[span.min_col - 1] = rows[span.min_row - 1][span.min_col - 1]
        tables.append(list(enumerate(rows, 1)))
    return tables


def _cell_text(cell: Any) -> str:
    text = _text(cell.value)
    # The format 00000 is how a spreadsheet keeps the leading zeros of a number.
    if text.isdigit() and not isinstance(cell.value, str) and not cell.number_format.strip("0"):
        return text.zfill(len(cell.number_format))
    return text


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float | Decimal):
        number = float(value)
        # Past 15 digits a floating-point number has lost some, and keeps its exponent to show it.
        whole = number.is_integer() and (abs(number) < 1e15 or isinstance(value, Decimal))
        return "" if math.isnan(number) else f"{value:.0f}" if whole else f"{number:.15g}"
    return str(value)
