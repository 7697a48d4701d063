"""What a benchmark returns, and how it is timed and printed."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from benchmarks.papers.markdown import table


@dataclass(frozen=True)
class Row:
    """A comparison, or a plain figure where there is nothing `against` it. It passes when `ratio` reaches `floor`."""

    what: str
    against: str
    ours: float
    theirs: float | None = None
    ratio: float | None = None
    """Higher is better. Unless it is given, it is theirs over ours."""
    floor: float | None = None
    unit: str = "s"
    size: str = ""
    """Of the input, for plain figures that are printed as a grid with a column for each size."""

    def __post_init__(self) -> None:
        if self.ratio is None and self.theirs is not None:
            object.__setattr__(self, "ratio", self.theirs / self.ours)

    @property
    def passes(self) -> bool:
        return self.floor is None or (self.ratio is not None and self.ratio >= self.floor)


def processor_seconds(*actions: Callable[[], object], rounds: int = 3) -> list[float]:
    """The least time of each action. They take turns, so that a busy spell of the machine falls on all of them."""

    def once(action: Callable[[], object]) -> float:
        start = time.process_time()
        action()
        return time.process_time() - start

    return [min(times) for times in zip(*([once(action) for action in actions] for _ in range(rounds)), strict=True)]


def figure(value: float | None, unit: str = "") -> str:
    """
    >>> figure(0.01234, "s"), figure(1234.5, "MB"), figure(None)
    ('12.3 ms', '1,230 MB', '')
    """
    if value is None:
        return ""
    if unit == "s" and value < 1:
        value, unit = 1000 * value, "ms"
    return f"{float(f'{value:.3g}'):,g} {unit}".strip()


def markdown(rows: Sequence[Row]) -> str:
    grid: dict[str, dict[str, str]] = defaultdict(dict)
    for row in (row for row in rows if row.size):
        grid[row.what][row.size] = figure(row.ours, row.unit)
    tables = [
        table(["what", *sizes], ([what, *grid[what].values()] for what in names))
        for sizes, names in groupby(grid, key=lambda what: list(grid[what]))
    ]
    if compared := [_cells(row) for row in rows if not row.size]:
        tables.insert(0, table(["what", "against", "ours", "theirs", "ratio", "floor"], compared))
    return "\n\n".join(tables)


def _cells(row: Row) -> list[str]:
    measures = [figure(row.ours, row.unit), figure(row.theirs, row.unit), figure(row.ratio)]
    return [row.what, row.against, *measures, figure(row.floor) + " **missed**" * (not row.passes)]
