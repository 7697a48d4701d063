"""`export`: a table's current rows as one file."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from mammospark.analysis.breasts import density_class
from mammospark.formats.exports import SUFFIXES, write_table
from mammospark.lake.breasts import breasts
from mammospark.lake.findings import findings, frame_scores
from mammospark.lake.spark import Lake
from mammospark.lake.tables import ABOUT_IMAGE, FINDING, HEADER, SCREENING
from mammospark.records import InputError, WrongCall
from mammospark.workflows.changes import changes
from mammospark.workflows.extract import feature_table
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted

_KEYS = ["source", "image_id", "frame", "patient_id", "issuer", "study_id", "mark_id", "lesion_id"]


def export(
    job: Job,
    table: str,
    out: Path,
    model_id: str | None = None,
    recipe_key: str | None = None,
    since_id: str | None = None,
) -> Summary:
    """For the model or recipe that was last used, unless one is named."""
    if out.suffix.lower() not in SUFFIXES:
        raise WrongCall(f"--out {out}: the name must end in {' or '.join(SUFFIXES)}")
    if table == "features":
        written = _export_features(job.lake, out, recipe_key)
    else:
        rows = rows_of(job.lake, table, model_id, since_id)
        written = write_table(out, to_arrow_schema(rows.schema), _streamed(rows))
    summary = Summary()
    summary.say(f"Wrote {counted(written, 'row')} of {table} to {out}.", rows=written)
    return summary


def rows_of(lake: Lake, table: str, model_id: str | None = None, since_id: str | None = None) -> DataFrame:
    """Any table but `features`."""
    if table in (held := {"images": _images, "rejects": _rejects, "labels": _labels}):
        return held[table](lake)
    scored: dict[str, Callable[[Lake, dict[str, Any]], DataFrame]] = {
        "findings": _findings,
        "frames": _frames,
        "breasts": _breasts,
        "changes": partial(changes, since_id=since_id),
    }
    return scored[table](lake, lake.scored_by(model_id))


def _images(lake: Lake) -> DataFrame:
    columns = ["source", "image_id", *HEADER, "spacing_source", "rows", "columns", "frames", *ABOUT_IMAGE]
    return lake["images"].select(columns).orderBy("source")


def _rejects(lake: Lake) -> DataFrame:
    return lake["rejects"].orderBy("source", "stage", "reason")


def _labels(lake: Lake) -> DataFrame:
    whose = ["source", "patient_id", "issuer", "study_id", "study_date", "laterality", "view"]
    return lake["images"].select(whose).join(lake["labels"], "source").orderBy("source", "manifest", "line")


def _keyed(lake: Lake, rows: DataFrame) -> DataFrame:
    images = lake["images"].select("source", "patient_id", "issuer", "study_id")
    return rows.join(images, "source").join(lake["marks"].select("mark_id", "lesion_id"), "mark_id", "left")


def _named(used: dict[str, Any]) -> list[Column]:
    return [F.lit(used[key]).cast("string").alias(f"model_{key}") for key in ("name", "version")]


def _frames(lake: Lake, used: dict[str, Any]) -> DataFrame:
    """Every frame, so that one which was never scored does not look like a clear one."""
    keys = ["source", "image_id", "frame", "patient_id", "issuer", "study_id", "laterality", "view", "kind"]
    pictures = lake["pictures"].select(*keys, F.coalesce("study", "image_id").alias("study"))
    rows = pictures.join(frame_scores(lake, used["method"]), keys[:3], "left")
    studies = rows.dropDuplicates(["study", "inputs"]).groupBy("study").agg(F.avg("density_grade").alias("mean_grade"))
    rows = rows.join(studies, "study")
    status = F.coalesce("status", F.lit("unscored")).alias("status")
    graded = F.pandas_udf(lambda grades: pd.Series(density_class(grades)).astype("Int32"), "int")("mean_grade")  # type: ignore[call-overload]
    graded = graded.alias("breast_density")
    return rows.select(*keys, status, *SCREENING, graded, "reason", *_named(used)).orderBy("source", "frame")


def _breasts(lake: Lake, used: dict[str, Any]) -> DataFrame:
    rows = breasts(lake, used["method"]).orderBy(
        "patient_id", "issuer", "study_date", "study_id", "laterality", "breast"
    )
    return rows.drop("patient", "study", "breast").select("*", *_named(used))


def _findings(lake: Lake, used: dict[str, Any]) -> DataFrame:
    own = [name for name in FINDING.names if name not in ("mark_id", "names", "values")]
    own.insert(own.index("p_malignant") + 1, "lesion_p_malignant")
    rows = _keyed(lake, findings(lake, used["method"]))
    return rows.select(*_KEYS, *own, *_named(used)).orderBy(
        "source", "frame", F.desc("origin"), F.desc("confidence"), "mark_id"
    )


def feature_vectors(lake: Lake, recipe_key: str | None) -> tuple[DataFrame, list[str]]:
    """Each mark's keys with its `names` and `values`, and all the names."""
    used = lake.last_used("recipe", **({"recipe_key": recipe_key} if recipe_key else {}))
    if used is None:
        raise InputError(f"no features were measured{' in that way' if recipe_key else ''}; run `extract` first")
    measured = lake["marked_features"].where((F.col("method") == used["method"]) & F.col("reason").isNull())
    names = list(
        dict.fromkeys(name for row in sorted(measured.select("names").distinct().collect()) for name in row.names)
    )
    return _keyed(lake, measured).select(*_KEYS, "names", "values"), names


def _export_features(lake: Lake, out: Path, recipe_key: str | None) -> int:
    rows, names = feature_vectors(lake, recipe_key)
    rows = rows.orderBy("source", "frame", "mark_id")
    schema = pa.schema([*to_arrow_schema(rows.select(_KEYS).schema), *((name, pa.float64()) for name in names)])

    # Spark is slow to plan a thousand columns, so they are made here.
    def widened(part: pa.Table) -> pa.Table:
        features = feature_table(part.select(["names", "values"]).to_pylist()).reindex(columns=names)
        columns = [pa.array(features[name], pa.float64(), from_pandas=True) for name in names]
        return pa.table([*part.select(_KEYS).columns, *columns], schema.names)

    return write_table(out, schema, map(widened, _streamed(rows)))


def _streamed(rows: DataFrame) -> Iterator[pa.Table]:
    """One partition at a time, so that the driver's memory does not grow with the lake."""

    def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch({"batch": pa.array([pickle.dumps(batch)], pa.binary())}) for batch in batches)

    for row in rows.mapInArrow(packed, "batch binary").toLocalIterator(prefetchPartitions=True):
        yield pa.table(pickle.loads(row.batch))
