"""The dictionary of features, as Markdown: `python -m mammospark.analysis.dictionary > docs/features.md`."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from mammospark.analysis import methods
from mammospark.records import Feature

LONG_RUN = 12
"""So many features in a row that differ only by their number share one row."""

INTRODUCTION = """\
# Features

Every built-in feature family, with the columns that its default options give. A feature that does not apply, such as
millimetres with no spacing, is NaN. The IBSI column has the identifier from the Image Biomarker Standardisation
Initiative's manual; [radiomics.md](radiomics.md) covers those families' options and filtered columns.

This page is generated: `python -m mammospark.analysis.dictionary > docs/features.md`.
"""


def feature_dictionary() -> str:
    families = methods.built_in("features")
    contents = "Families: " + ", ".join(f"[{family}](#{family})" for family in families) + ".\n"
    return "\n".join([INTRODUCTION, contents, *map(_section, families)])


def _section(family: str) -> str:
    method, prefix = methods.find("features", family), family.replace("-", "_")
    lines = [f"## {family}", "", inspect.getdoc(method.module) or "", ""]
    if options := methods.keyword_options(method.function):
        lines += ["Options: " + ", ".join(f"`{name}`" for name in options) + ".", ""]
    lines += ["| column | unit | definition | IBSI |", "| --- | --- | --- | --- |"]
    for run in _runs(method.module.FEATURES):
        first, last = run[0], run[-1]
        column = f"`{prefix}_{first.name}`" + (f" to `{prefix}_{last.name}`" if len(run) > 1 else "")
        definition = first.definition
        if last.definition != definition:
            definition += f" ... {last.definition}"
        cells = (column, first.unit, definition, first.ibsi)
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _runs(features: Iterable[Feature]) -> Iterator[list[Feature]]:
    """The features of each row of the table."""
    for _, alike in groupby(features, _unnumbered):
        run = list(alike)
        yield from [run] if len(run) >= LONG_RUN else ([feature] for feature in run)


def _unnumbered(feature: Feature) -> Feature:
    return replace(feature, name=re.sub(r"\d+$", "", feature.name), definition=re.sub(r"\d+", "", feature.definition))


if __name__ == "__main__":
    sys.stdout.buffer.write(feature_dictionary().encode())
