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

_REUSED = ("statements", "images", "marks", "pictures", "marked")
"""Views that most plans name several times."""


class Lake(Store):
    def __init__(
        self, session: Callable[[], SparkSession], folder: str | Path, create: bool = False, alone: bool = False
    ) -> None:
        self._session = session
        self._views: dict[str, DataFrame] = {}
        super().__init__(folder, create, alone)

    def _open(self) -> None:
        super()._open()
        self._views.clear()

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
            self._views[name] = self._view(name)
        return self._views[name]

    def _view(self, name: str) -> DataFrame:
        if name.startswith("stored_"):
            return self.stored(name.removeprefix("stored_"))
        # The driver runs a small lake's SQL itself, in less time than Spark takes to plan it.
        if self.engine.holds(name):
            return self.from_arrow(self.engine.table_of(f"SELECT * FROM {{{name}}}"))
        rows = self.sql(views.VIEWS[name])
        return self.pinned(rows) if name in _REUSED else rows

    def table_of(self, sql: str) -> pa.Table:
        return super().table_of(sql) if self.engine.is_small else self.sql(sql).toArrow()

    def pinned(self, rows: DataFrame) -> DataFrame:
        """Computed once. On one machine the plan is dropped too, as planning then costs more than the work.

        A cluster keeps it, to compute again what a lost executor held.
        """
        alone = str(self.spark.sparkContext.master).partition("[")[0] == "local"
        return rows.localCheckpoint(eager=False) if alone else rows.cache()

    def sql(self, sql: str) -> DataFrame:
        frames: dict[str, Any] = {name: self[name] for name in views.named_in(sql)}
        return self.spark.sql(views.for_spark(sql), **frames)

    def from_rows(self, rows: list[dict[str, Any]], schema: pa.Schema) -> DataFrame:
        return self.from_arrow(pa.Table.from_pylist(rows, schema))

    def from_arrow(self, rows: pa.Table) -> DataFrame:
        plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary(), pa.uint64(): pa.int64()}
        schema = pa.schema({field.name: plain.get(field.type, field.type) for field in rows.schema})
        return self.spark.createDataFrame(rows.cast(schema).combine_chunks() if len(rows) else schema.empty_table())

    def add(self, table: str, rows: DataFrame) -> list[dict[str, Any]]:
        """Spark writes the files and delta-rs commits them. Returns each new row's `reason`, `status` and `frame`.

        Columns that `rows` lacks are null.
        """
        folder, schema = self.new_folder(table), from_arrow_schema(tables.schema(table))
        revised = rows.withColumn("revision", F.lit(self.revision(table)))
        given = {name: F.col(name) for name in revised.columns}
        typed = revised.select([given.get(f.name, F.lit(None)).cast(f.dataType).alias(f.name) for f in schema])
        typed.write.mode("append").option("compression", "zstd").parquet(f"file:{folder}")
        files = [file for file in sorted(folder.glob("*.parquet")) if pq.read_metadata(file).num_rows]
        for leftover in set(folder.iterdir()) - set(files):
            # A task that was given up for lost may still leave its folder here.
            shutil.rmtree(leftover, ignore_errors=True) if leftover.is_dir() else leftover.unlink()
        self.commit(table, files)
        if not files:
            shutil.rmtree(folder)
        return [row for file in files for row in pq.ParquetFile(file).read(["reason", "status", "frame"]).to_pylist()]

    def commit(self, table: str, files: Iterable[Path], replaced: Iterable[Path] = ()) -> None:
        super().commit(table, files, replaced)
        self._forget(f"stored_{table}")

    def _forget(self, name: str) -> None:
        for other in [other for other in self._views if name in views.built_on(other)]:
            view = self._views.pop(other)
            if other in _REUSED:
                view.unpersist()

    def close(self) -> None:
        for name in _REUSED:
            self._forget(name)
        super().close()
