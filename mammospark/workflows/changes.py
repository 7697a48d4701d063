"""`export changes`: the breasts whose result differs most between two models."""

from __future__ import annotations

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.lake.breasts import breasts
from mammospark.lake.spark import Lake
from mammospark.records import InputError

_WHOSE = ["patient_id", "issuer", "study_id", "study_date", "laterality"]
_RESULT = ["status", "suspicion", "p_malignant", "recalled"]


def changes(lake: Lake, used: dict[str, Any], since_id: str | None = None) -> DataFrame:
    """A change of recall or of status comes first, and then the largest change of suspicion."""
    earlier = _earlier(lake, used, since_id)
    old = breasts(lake, earlier["method"]).select("breast", *(F.col(name).alias(f"earlier_{name}") for name in _RESULT))
    rows = breasts(lake, used["method"]).join(old, "breast")
    change = (F.col("suspicion") - F.col("earlier_suspicion")).alias("change")
    turned = F.expr("coalesce(recalled <> earlier_recalled, false) OR status <> earlier_status")
    versions = [F.lit(one["version"]).cast("string") for one in (used, earlier)]
    return rows.orderBy(turned.desc(), F.abs(change).desc(), "breast").select(
        *_WHOSE,
        change,
        *(column for name in _RESULT for column in (name, f"earlier_{name}")),
        versions[0].alias("model_version"),
        versions[1].alias("earlier_model_version"),
        "image_ids",
    )


def _earlier(lake: Lake, used: dict[str, Any], since_id: str | None) -> dict[str, Any]:
    """Unless one is named, the last used of the model's lower versions, or else the last used of any other."""
    others = [row for row in lake.lookup("methods", kind=["model"]).to_pylist() if row["method"] != used["method"]]
    others = [row for row in others if since_id in (None, row["method"])]
    if not others:
        raise InputError(f"{'that model has not' if since_id else 'no other model has'} scored this lake before")
    lower = [
        row for row in others if row["name"] == used["name"] and int(row["version"] or 0) < int(used["version"] or 0)
    ]
    return (lower or others)[-1]
