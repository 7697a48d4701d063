"""A lake as Spark DataFrames."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from mammospark.lake import tables, views
from mammospark.lake.store import Store

_REUSED = ("images", "marks", "pictures")
"""Views that most plans name several times."""


class Lake(Store):
    def __init__(self, session: Callable[[], SparkSession], folder: str | Path, create: bool = False) -> None:
        super().__init__(folder, create)
        self._session = session
        self._views: dict[str, DataFrame] = {}

    @cached_property
    def spark(self) -> SparkSession:
        """Started when it is first needed, so that a wrong call is refused at once."""
        return self._session()

    def stored(self, table: str) -> DataFrame:
        """Every row of a table, superseded ones included."""
        schema = from_arrow_schema(tables.schema(table))
        # Hadoop takes a path for a pattern, and for one on the cluster's default file system.
        files = ["file:" + re.sub(r"([\[\]{}*?\\])", r"\\\1", str(file)) for file in self.files(table)]
        return self.spark.read.schema(schema).parquet(*files) if files else self.from_rows([], tables.schema(table))

    def __getitem__(self, name: str) -> DataFrame:
        """One of `views.VIEWS`: the current rows."""
        if name not in self._views:
            view = (
                self.stored(name.removeprefix("stored_")) if name.startswith("stored_") else self.sql(views.VIEWS[name])
            )
            self._views[name] = view.cache() if name in _REUSED else view
        return self._views[name]

    def sql(self, sql: str) -> DataFrame:
        frames: dict[str, Any] = {name: self[name] for name in views.named_in(sql)}
        return self.spark.sql(views.for_spark(sql), **frames)

    def from_rows(self, rows: list[dict[str, Any]], schema: pa.Schema) -> DataFrame:
        if not rows:
            # Unlike an empty collection, this is known to be empty when Spark plans, and starts no task.
            typed = [F.lit(None).cast(field.dataType).alias(field.name) for field in from_arrow_schema(schema)]
            return self.spark.range(0).select(typed).where(F.lit(False))
        return self.spark.createDataFrame(pa.Table.from_pylist(rows, schema))

    def add(self, table: str, rows: DataFrame) -> list[str | None]:
        """Spark writes the files and delta-rs commits them. Returns the `reason` of each new row."""
        folder, schema = self.new_folder(table), from_arrow_schema(tables.schema(table))
        revised = rows.withColumn("revision", F.lit(self.revision(table)))
        typed = revised.select([F.col(field.name).cast(field.dataType) for field in schema])
        typed.write.mode("append").option("compression", "zstd").parquet(f"file:{folder}")
        files = [file for file in sorted(folder.glob("*.parquet")) if pq.read_metadata(file).num_rows]
        for leftover in set(folder.iterdir()) - set(files):
            leftover.unlink()
        self.commit(table, files)
        if not files:
            shutil.rmtree(folder)
        return [reason for file in files for reason in pq.ParquetFile(file).read(["reason"])["reason"].to_pylist()]

    def commit(self, table: str, files: Iterable[Path]) -> None:
        super().commit(table, files)
        self._forget(f"stored_{table}")

    def _forget(self, name: str) -> None:
        view = self._views.pop(name, None)
        if view is not None and name in _REUSED:
            view.unpersist()
        for other in [other for other in self._views if name in views.named_in(views.VIEWS.get(other, ""))]:
            self._forget(other)

    def close(self) -> None:
        for name in _REUSED:
            self._forget(name)
