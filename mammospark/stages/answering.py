"""A user's own DataFrame of images, with each row's results beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import cv2
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BinaryType, StructType

from mammospark.analysis.answers import ANSWER, BATCH, FEATURES, Answerer
from mammospark.analysis.inputs import FILES, bytes_or_path
from mammospark.analysis.model import Model
from mammospark.stages.loading import shipped
from mammospark.stages.stage import Row

_READER_BATCH = "spark.sql.parquet.columnarReaderBatchSize"


def add_findings(
    rows: DataFrame, given: dict[str, str], model: Broadcast[Model], weights: str | None, screen: bool
) -> DataFrame:
    def answers(records: Iterable[Row]) -> Iterator[Row]:
        return (one.row() for one in Answerer(model.value, shipped(weights), screen, bytes_or_path).answers(records))

    return _beside(rows, given, answers, ANSWER)


def add_features(rows: DataFrame, given: dict[str, str], model: Broadcast[Model], weights: str | None) -> DataFrame:
    def features(records: Iterable[Row]) -> Iterator[Row]:
        return Answerer(model.value, shipped(weights), opener=bytes_or_path).features(records)

    return _beside(rows, given, features, FEATURES)


def _beside(
    rows: DataFrame, given: dict[str, str], compute: Callable[[Iterable[Row]], Iterator[Row]], added: pa.Schema
) -> DataFrame:
    """`given` has the column of `rows` for each of a manifest's names. Files' bytes are left out of the result.

    In Arrow and not in pandas, which would change the user's own columns, such as long integers with nulls.
    """
    files = [given[name] for name in FILES if name in given and rows.schema[given[name]].dataType == BinaryType()]
    kept = [column for column in rows.columns if column not in files]
    if files:
        _bound_reading(rows)

    def udf(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        cv2.setNumThreads(1)  # Spark gives each task one core
        for batch in batches:
            results = compute(_records(batch, given))
            for start in range(0, len(batch), BATCH):
                new = pa.RecordBatch.from_pylist(list(islice(results, BATCH)), added)
                own = batch.slice(start, BATCH).select(kept)
                yield pa.RecordBatch.from_arrays([*own.columns, *new.columns], [*kept, *added.names])

    return rows.mapInArrow(udf, StructType([*(rows.schema[column] for column in kept), *from_arrow_schema(added)]))


def _records(batch: pa.RecordBatch, given: dict[str, str]) -> Iterator[Row]:
    return ({name: batch[column][row].as_py() for name, column in given.items()} for row in range(len(batch)))


def _bound_reading(rows: DataFrame) -> None:
    """Spark's Parquet reader takes 4,096 rows at a time whatever their size, and would pass them on as they are."""
    settings = rows.sparkSession.conf
    files: Sequence[str] = rows.inputFiles()
    if any(file.endswith(".parquet") for file in files):
        settings.set("spark.sql.execution.arrow.pythonUDF.columnarInput.enabled", "false")
        settings.set(_READER_BATCH, str(min(int(settings.get(_READER_BATCH) or 4096), 4)))
