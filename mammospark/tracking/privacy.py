"""Keeping file paths and patients' identifiers out of runs, which more people can read than a lake."""

from __future__ import annotations

import hashlib
import re
from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mammospark.analysis.recipe import Recipe

_COLUMNS = r"source|manifest|patient_id|patient|study_id|study|series_id|lesion_id"
_HARMLESS = {
    *("modality", "laterality", "view", "kind", "device", "site", "split", "age", "breast_density", "study_date"),
    *("lesion_type", "pathology", "label_source", "shape", "margin", "assessment", "has_mask"),
    *("width", "height", "rows", "columns", "frames", "row_spacing_mm", "column_spacing_mm"),
    *("and", "or", "not", "in", "is", "null", "like", "rlike", "between", "true", "false", "date"),
}
_PATH = r"(?:~?/|\.\.?/|[A-Za-z]:[\\/]|\\\\|[a-z0-9]+://)"


def subgroup(column: str, value: str) -> str:
    """A subgroup that is a file or a patient goes by a hash.

    >>> subgroup("patient_id", "007"), subgroup("folder", "/scans/jane"), subgroup("device", "Senographe DS/2")
    ('hash_629f4cf9', 'hash_95d7ea52', 'Senographe DS/2')
    """
    return _hashed(value) if re.fullmatch(_COLUMNS, column, re.IGNORECASE) or re.match(_PATH, value) else value


def metric_name(name: str) -> str:
    """A subgroup's metric is named FIGURE_COLUMN_VALUE.

    >>> metric_name("auc_patient_id_007"), metric_name("auc_folder_/scans/jane"), metric_name("auc_study_date_2024")
    ('auc_patient_id_hash_629f4cf9', 'auc_folder_hash_95d7ea52', 'auc_study_date_2024')
    """
    private = re.search(rf"_(?:{_COLUMNS})_(?!date_)|_(?={_PATH})", name, re.IGNORECASE)
    return name[: private.end()] + _hashed(name[private.end() :]) if private else name


def _hashed(value: str) -> str:
    return f"hash_{hashlib.sha256(value.encode()).hexdigest()[:8]}"


def redacted(where: str | None) -> str | None:
    """A filter may name files or patients, also by a manifest's own columns, and no run holds those.

    >>> redacted("source LIKE '/scans/jane/%'"), redacted("mrn <> 777"), redacted("device = 'A' AND age > 50")
    ('(names files or patients)', '(names files or patients)', "device = 'A' AND age > 50")
    """
    words = set(re.findall(r"\b[^\W\d]\w*", re.sub(r"'[^']*'|\"[^\"]*\"", "", (where or "").lower())))
    return where if words <= _HARMLESS else "(names files or patients)"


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
