"""Keeping file paths and patients' identifiers out of runs, which more people can read than a lake."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mammospark.analysis.recipe import Recipe

_COLUMNS = r"source|manifest|patient|patient_id|study|study_id|series_id|lesion_id"
_PATH = r"(?:~?/|\.\.?/|[A-Za-z]:[\\/]|\\\\|\w+://)"


def is_private(column: str, value: str = "") -> bool:
    """
    >>> is_private("patient_id"), is_private("folder", "/scans/jane"), is_private("device", "Senographe DS/2")
    (True, True, False)
    """
    return bool(re.fullmatch(_COLUMNS, column, re.IGNORECASE) or re.match(_PATH, value))


def redacted(where: str | None) -> str | None:
    """A filter may name files or patients, which no run holds.

    >>> redacted("source LIKE '/scans/jane/%'"), redacted("folder LIKE '%/jane'"), redacted("device = 'A'")
    ('(names files or patients)', '(names files or patients)', "device = 'A'")
    """
    private = where and re.search(rf"\b({_COLUMNS})\b|['\"]%?{_PATH}", where, re.IGNORECASE)
    return "(names files or patients)" if private else where


def without_paths(text: str) -> str:
    """
    >>> without_paths('a = "/home/jane/weights", b = "facebook/dinov2-small"')
    'a = "(a path)", b = "facebook/dinov2-small"'
    """
    return re.sub(rf'"{_PATH}[^"\n]*"', '"(a path)"', text)


def portable(recipe: Recipe) -> Recipe:
    """A model carries its pretrained weights, so it need not know the folder that they came from."""

    def short(value: Any) -> Any:
        return PurePath(value).name if isinstance(value, str) and re.match(_PATH, value) else value

    families = (
        replace(family, options={key: short(v) for key, v in family.options.items()}) if family.has("fetch") else family
        for family in recipe.features
    )
    return recipe.model_copy(update={"features": tuple(families)})
