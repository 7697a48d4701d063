"""Pieces of SQL that both Spark and delta-rs run, so that `status` needs no JVM.

`{name}` stands for a view, or as `{stored_name}` for a table. Two aggregates are spelled differently by the two:
in order of `precedence`, `LATEST(column)` is the last value that is not null, and `JOINED(column)` is all as one text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

SPARK = {
    "LATEST": r"max_by(\1, precedence) FILTER (WHERE \1 IS NOT NULL)",
    "JOINED": r"listagg(\1, ',') WITHIN GROUP (ORDER BY precedence)",
}
DELTA = {
    "LATEST": r"last_value(\1 ORDER BY precedence) FILTER (WHERE \1 IS NOT NULL)",
    "JOINED": r"string_agg(\1, ',' ORDER BY precedence)",
}


def spelled(sql: str, dialect: dict[str, str]) -> str:
    for aggregate, spelling in dialect.items():
        sql = re.sub(rf"{aggregate}\(([\w`]+)\)", spelling, sql)
    return sql


def newest(table: str, key: str) -> str:
    """The rows of the last commit that wrote each key."""
    ranked = f"SELECT *, rank() OVER (PARTITION BY {key} ORDER BY revision DESC) AS recency FROM {{stored_{table}}}"
    return f"SELECT * FROM ({ranked}) AS ranked WHERE recency = 1"


def key(*parts: str) -> str:
    """Spelled out, since delta-rs has no hash function."""
    return "concat_ws('|', " + ", ".join(f"coalesce(CAST({part} AS STRING), '')" for part in parts) + ")"


def exact(millimetres: str) -> str:
    """The engines print fractions differently, and whole numbers alike."""
    return f"CAST(round({millimetres} * 1e9) AS BIGINT)"


def each(template: str, columns: Iterable[str]) -> str:
    return ", ".join(template.format(f"`{column}`") for column in columns)
