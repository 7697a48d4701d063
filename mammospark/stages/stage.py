"""A function of rows as a pandas UDF."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
from pyspark import Accumulator, cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from mammospark.lake import tables
from mammospark.records import Failure, attempt

Row = dict[str, Any]
Item = TypeVar("Item")
CHUNK = 16
"""Rows in and out at a time: nothing in Spark bounds what a UDF yields."""


@dataclass(frozen=True)
class Stage:
    """`function` gets a task's rows and yields one result for each; columns that it leaves out are null."""

    function: Callable[[Iterator[Row]], Iterable[Row]]
    schema: pa.Schema
    chunk: int = CHUNK

    def __call__(self, rows: DataFrame, done: Accumulator[int] | None = None) -> DataFrame:
        function, names, size = self.function, self.schema.names, self.chunk

        def udf(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            _one_thread()
            records = (row for batch in batches for row in _records(batch))
            for results in chunks(function(records), size):
                yield pd.DataFrame([[result.get(name) for name in names] for result in results], None, names, object)
                if done is not None:
                    done.add(len(results))

        return rows.mapInPandas(udf, from_arrow_schema(self.schema))


def keyed(compute: Callable[[Row], Row], table: str) -> Stage:
    """Each row's result, or the reason for none, under the row's key."""

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        return ({"method": row["method"], "inputs": row["inputs"]} | outcome(attempt(compute, row)) for row in rows)

    return Stage(run, results_for(table))


def results_for(table: str) -> pa.Schema:
    return pa.schema(tables.COLUMNS[table])


def outcome(result: Row | Failure) -> Row:
    return asdict(result) if isinstance(result, Failure) else result


def chunks(items: Iterable[Item], size: int = CHUNK) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def each_on_spark(
    spark: SparkSession, task: Callable[[int], Item], count: int, done: Accumulator[int] | None = None
) -> Sequence[Item | Failure]:
    """`task(0)`, `task(1)`, ... as one Spark task each, in the Python workers that earlier stages have warmed up."""
    shared = spark.sparkContext.broadcast(cloudpickle.dumps(task))

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            yield {"id": row["id"], "result": pickle.dumps(attempt(pickle.loads(shared.value), row["id"]))}

    stage = Stage(run, pa.schema({"id": pa.int64(), "result": pa.binary()}))
    results = sorted(stage(spark.range(count, numPartitions=count), done).collect())
    shared.destroy()
    return [pickle.loads(row.result) for row in results]


def _records(batch: pd.DataFrame) -> list[Row]:
    return batch.astype(object).where(batch.notna(), None).to_dict("records")


def _one_thread() -> None:
    """Spark gives each task one core. It holds OpenMP and BLAS to that itself, but knows nothing of OpenCV."""
    import cv2

    cv2.setNumThreads(1)
