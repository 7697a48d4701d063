"""Tables as Parquet or CSV files."""

from __future__ import annotations

import csv
import json
import math
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

SUFFIXES = (".parquet", ".csv")


def write_table(out: Path, schema: pa.Schema, parts: Iterable[pa.Table]) -> int:
    """Returns the number of rows. An earlier file of this name stays until the new one is whole."""
    out.parent.mkdir(parents=True, exist_ok=True)
    unfinished, rows = out.with_name(f".{uuid.uuid4().hex}{out.suffix}"), 0
    try:
        if out.suffix.lower() == ".parquet":
            with pq.ParquetWriter(unfinished, schema) as parquet:
                for part in parts:
                    parquet.write_table(part.cast(schema))
                    rows += len(part)
        else:
            with unfinished.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(map(cell, schema.names))
                for part in parts:
                    writer.writerows(zip(*(map(cell, column.to_pylist()) for column in part.columns), strict=True))
                    rows += len(part)
        unfinished.replace(out)
    finally:
        unfinished.unlink(missing_ok=True)
    return rows


def cell(value: Any) -> Any:
    """Lists become JSON, and text that a spreadsheet would run as a formula gets an apostrophe.

    >>> cell("=1+1"), cell(-1.5), cell([[1.0, 2.0]])
    ("'=1+1", -1.5, '[[1.0, 2.0]]')
    """
    if isinstance(value, list):
        return json.dumps(value)
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value
