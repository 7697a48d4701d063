"""Images with their marks and all their manifests' columns, as `--where` and subgroups see them."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mammospark.lake.spark import Lake
from mammospark.lake.tables import ABOUT_IMAGE, ABOUT_MARK, BOX, HEADER
from mammospark.records import WrongCall

_IMAGE = ["source", "image_id", "frame", "rows", "columns", "frames", *HEADER, *ABOUT_IMAGE, "manifest"]
_IMAGE += ["patient", "study"]
_MARK = ["mark_id", *BOX, *ABOUT_MARK, "opinion", "by_reader"]
_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"
"""A leading zero marks an identifier, which stays text."""


def subjects(lake: Lake, where: str | None = None, columns: Sequence[str] = ()) -> DataFrame:
    """A row for each source and mark, or for a frame with none. It has those of `columns` that the lake knows."""
    rows = (
        lake["pictures"]
        .select(*_IMAGE, "image_pathology")
        .join(lake["marks"], ["image_id", "frame"], "left")
        .withColumn(
            "pathology", F.when(F.col("mark_id").isNull(), F.col("image_pathology")).otherwise(F.col("pathology"))
        )
        .select(*_IMAGE, "image_pathology", *_MARK, F.col("mask").isNotNull().alias("has_mask"))
    )
    wanted = {column for column in columns if column not in rows.columns}
    if not where and not wanted:
        return rows
    extras = {name: numeric for name, numeric in _extra_columns(lake).items() if name not in rows.columns}
    known = [*rows.columns, *extras]
    rows = _with_extras(lake, rows, {name: numeric for name, numeric in extras.items() if where or name in wanted})
    try:
        return rows.where(where) if where else rows
    except (AnalysisException, ParseException) as error:
        problem = str(error).strip().split("SQLSTATE")[0].split("] ", 1)[-1].strip()
        raise WrongCall(f"--where {where}: {problem} Text goes in 'quotes'. Columns: {', '.join(known)}") from None


def _extra_columns(lake: Lake) -> dict[str, bool]:
    """The manifests' other columns, and whether each holds numbers only."""
    cells = lake["statements"].select(F.explode("extra"))
    return dict(sorted(cells.groupBy("key").agg(F.every(F.col("value").rlike(_NUMBER))).collect()))


def _with_extras(lake: Lake, rows: DataFrame, extras: dict[str, bool]) -> DataFrame:
    """A mark has the values of its own rows; a frame with no mark, those of its file's."""
    if not extras:
        return rows

    def latest(name: str) -> Column:
        value = F.try_element_at("extra", F.lit(name))
        newest = F.max_by(value, F.when(value.isNotNull(), F.col("precedence")))
        return newest.cast("double" if extras[name] else "string").alias(name)

    said = lake["statements"].join(lake["claims"].select("claim", "mark_id"), "claim", "left")
    values = said.withColumn("owner", F.explode(F.array_compact(F.array("source", "mark_id"))))
    values = values.groupBy("owner").agg(*map(latest, extras))
    return rows.withColumn("owner", F.coalesce("mark_id", "source")).join(values, "owner", "left").drop("owner")
