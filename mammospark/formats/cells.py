"""Numbers, dates and identifiers as they are typed into tables. Each raises ValueError with the way out."""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Collection, Iterable
from typing import Literal

MISSING = frozenset(
    {"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "unknown", "-", "\u2013", "\u2014", "?"}
)
"""How programs and people write "empty", in lower case."""

_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d{1,2})?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:\s[0-9]{3})+(?:[.,][0-9]+)?")
_TIME = r"(?:(?:T|,? +)\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _TIME + r"|(\d{4})(\d\d)(\d\d)(?:\.0)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})" + _TIME)

DateOrder = Literal["day first", "month first"]


def number(text: str, decimal_marks: Collection[str] = ".,") -> float:
    """With a decimal point or comma. A value like 1,234 is taken only if its mark is one of `decimal_marks`.

    >>> number("0,07"), number("1.234", decimal_marks=".")
    (0.07, 1.234)
    """
    text = text.lower().replace("\u2212", "-")
    if _SPACED_THOUSANDS.fullmatch(text):
        return float("".join(text.split()).replace(",", "."))
    if not _NUMBER.fullmatch(text):
        raise ValueError("is not a number: write it with digits and a decimal point only")
    if (found := _MAYBE_THOUSANDS.fullmatch(text)) and found[1] not in decimal_marks:
        raise ValueError(f"could be {text.replace(found[1], '')} or a fraction: leave out thousands separators")
    return float(text.replace(",", "."))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that these cells use where no thousands separator could stand.

    >>> decimal_marks(["1.234", "0,07", "12"])
    {','}
    """
    plain = (text for text in texts if _NUMBER.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text))
    return {mark for text in plain for mark in ".," if mark in text}


def date(text: str, order: DateOrder | None = None) -> datetime.date:
    """`order` settles a date like 01/02/2024, which is otherwise refused.

    >>> date("25/02/2024"), date("3 Feb 2024")
    (datetime.date(2024, 2, 25), datetime.date(2024, 2, 3))
    """
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = (int(part) for part in found.groups() if part)
    elif found := _YEAR_LAST.fullmatch(text):
        day, month, year = int(found[1]), int(found[3]), int(found[4])
        order = date_order([text]) or order
        if order is None and day != month:
            raise ValueError("could have the day or the month first: write it as YYYY-MM-DD")
        if order == "month first":
            day, month = month, day
    else:
        words = " ".join(re.findall(r"[^\s,./-]+", text))
        for form in ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y"):
            with contextlib.suppress(ValueError):
                return datetime.datetime.strptime(words, form).date()
        raise ValueError("is not a date with its year in full: write it as YYYY-MM-DD")
    try:
        return datetime.date(year, month, day)
    except ValueError:
        raise ValueError("is no day of the calendar: write it as YYYY-MM-DD") from None


def date_order(texts: Iterable[str]) -> DateOrder | None:
    """The order that a column's dates prove, by a day past the 12th or by dots, which only follow a leading day."""
    orders: set[DateOrder] = set()
    for found in filter(None, map(_YEAR_LAST.fullmatch, texts)):
        if int(found[3]) > 12:
            orders.add("month first")
        elif int(found[1]) > 12 or found[2] == ".":
            orders.add("day first")
    return orders.pop() if len(orders) == 1 else None


def identifier(text: str) -> str:
    """As typed, less what spreadsheets and data frames add.

    >>> identifier("007"), identifier('="007"'), identifier("7.0")
    ('007', '007', '7')
    """
    if re.fullmatch(r"\d(?:[.,]\d+)?[eE]\+\d+", text):
        raise ValueError("has lost digits to a spreadsheet's rounding: format the column as text and fill it again")
    found = re.fullmatch(r'="(.+)"|\'(\d+)|(\d+)\.0', text)
    return found[found.lastindex or 0] if found else text
