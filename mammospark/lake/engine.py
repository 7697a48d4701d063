"""The views in delta-rs's own SQL engine, which starts in no time."""

from __future__ import annotations

import re
from collections.abc import Mapping

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from mammospark.lake import views
from mammospark.lake.sql import DELTA, spelled

SMALL = 50_000
"""Up to this many files, frames, manifest rows and marks, the narrow views are held in memory."""
_WIDE = {f"stored_{table}" for table in ("features", "samples", "drawings", "scores", "lesions", "breasts", "uses")}


class Engine:
    def __init__(self, snapshots: Mapping[str, DeltaTable]) -> None:
        self._snapshots, self._session = snapshots, QueryBuilder()
        self._made: dict[str, str] = {}
        self._small: bool | None = None

    @property
    def is_small(self) -> bool:
        if self._small is None:
            counted = ("files", "frames", "entries", "marks", "outcomes")
            self._small = all(self._snapshots[table].count() <= SMALL for table in counted)
        return self._small

    def holds(self, view: str) -> bool:
        """Otherwise it is planned anew wherever it is named, which for a deep view takes longer than computing it."""
        return self.is_small and not views.built_on(view) & _WIDE

    def table_of(self, sql: str) -> pa.Table:
        return pa.RecordBatchReader.from_stream(self._session.execute(self._prepared(sql))).read_all()

    def _prepared(self, sql: str) -> str:
        for name in views.named_in(sql):
            if name in self._made:
                continue
            if name.startswith("stored_"):
                self._session.register(name, self._snapshots[name.removeprefix("stored_")])
                self._made[name] = "TABLE"
            else:
                kind = "TABLE" if self.holds(name) else "VIEW"
                self._session.execute(f"CREATE {kind} {name} AS {self._prepared(views.VIEWS[name])}").read_all()
                self._made[name] = kind
        return re.sub(r"\{(\w+)\}", r"\1", spelled(sql, DELTA))

    def changed(self, table: str) -> None:
        self._small = None
        for name in [name for name in self._made if f"stored_{table}" in views.built_on(name)]:
            self._session.execute(f"DROP {self._made.pop(name)} {name}").read_all()
