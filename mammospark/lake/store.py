"""Snapshots of a lake's Delta tables, and commits to them. Nothing here starts Spark."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, QueryBuilder, Transaction
from deltalake.exceptions import CommitFailedError
from deltalake.transaction import AddAction, RemoveAction

from mammospark.lake import tables, views
from mammospark.records import InputError, WrongCall

_FORMAT_KEY = "mammospark.format"


class Store:
    """The tables as they stood when it was opened, and its own commits since."""

    def __init__(self, folder: str | Path, create: bool = False) -> None:
        if "://" in str(folder):
            raise WrongCall(f"{folder}: a lake must be a folder, on a file system that all executors share")
        self.folder = Path(folder).resolve()
        if not (self.folder / "files" / "_delta_log").is_dir():
            if not create:
                raise WrongCall(f"{folder} is not a lake; `mammospark ingest SOURCE --lake {folder}` makes one")
            self._create()
        # A table whose row means "done" is opened before those that it vouches for.
        self.snapshots = {name: DeltaTable(self.folder / name) for name in (*reversed(tables.COLUMNS), "tiles")}
        found = int(self.snapshots["files"].metadata().configuration.get(_FORMAT_KEY, 0))
        if found != tables.FORMAT:
            raise InputError(
                f"{folder} is a lake of format {found}, and this release reads {tables.FORMAT}; upgrade it"
            )

    def _create(self) -> None:
        settings = {_FORMAT_KEY: str(tables.FORMAT)}
        for name in ("tiles", *tables.COLUMNS):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
            DeltaTable.create(
                self.folder / name, tables.schema(name), "ignore", configuration=settings, raise_if_key_not_exists=False
            )

    def files(self, table: str) -> list[Path]:
        """Only these: the folder also holds files that were never committed, or were replaced."""
        paths = self.snapshots[table].get_add_actions().column("path").to_pylist()
        return [self.folder / table / path for path in sorted(paths)]

    def revision(self, table: str) -> int:
        """That of the next commit."""
        return self.snapshots[table].version() + 1

    def new_folder(self, table: str) -> Path:
        folder = self.folder / table / uuid.uuid4().hex
        folder.mkdir()
        return folder

    def commit(self, table: str, files: Iterable[Path]) -> None:
        actions: list[AddAction | RemoveAction] = [self._addition(table, file) for file in files]
        if not actions:
            return
        # A second writer is refused only if both use one transaction id, from the snapshot that they planned on.
        revision, snapshot = self.revision(table), self.snapshots[table]
        once = CommitProperties(app_transactions=[Transaction("mammospark", revision)])
        try:
            snapshot.create_write_transaction(actions, "append", snapshot.schema(), commit_properties=once)
        except CommitFailedError:
            raise InputError(
                f"another job is writing to {self.folder}. Nothing is lost: run this one again when it has finished"
            ) from None
        snapshot.load_as_version(revision)

    def _addition(self, table: str, file: Path) -> AddAction:
        stat, path = file.stat(), file.relative_to(self.folder / table).as_posix()
        statistics = json.dumps({"numRecords": pq.read_metadata(file).num_rows})
        return AddAction(path, stat.st_size, {}, int(stat.st_mtime * 1000), True, statistics)

    def add_rows(self, table: str, rows: list[dict[str, Any]]) -> None:
        """For the few narrow rows that the driver has at hand."""
        if rows:
            file, revision = self.new_folder(table) / "rows.parquet", {"revision": self.revision(table)}
            pq.write_table(pa.Table.from_pylist([row | revision for row in rows], tables.schema(table)), file)
            self.commit(table, [file])

    def lookup(self, table: str, **wanted: Iterable[str]) -> pa.Table:
        """The stored rows whose columns hold one of the wanted values, oldest first."""
        import pyarrow.dataset as ds

        condition = ds.scalar(True)
        for column, values in wanted.items():
            condition &= ds.field(column).isin(pa.array(list(values), pa.string()))
        return ds.dataset(self.files(table), tables.schema(table)).to_table(filter=condition).sort_by("revision")

    def query(self, sql: str) -> list[dict[str, Any]]:
        """SQL on tables and views, named as `{view}`."""
        return self.table_of(sql).to_pylist()

    def table_of(self, sql: str) -> pa.Table:
        engine = QueryBuilder()
        for name in tables.COLUMNS:
            engine.register(f"stored_{name}", self.snapshots[name])
        return pa.table(engine.execute(views.standalone(sql)).read_all())

    def use(self, **method: Any) -> None:
        """Note the recipe or model that a job is about to use, unless it was the last one too."""
        earlier = self.lookup("methods", kind=[method["kind"]]).to_pylist()
        if not earlier or any(earlier[-1][column] != value for column, value in method.items()):
            self.add_rows("methods", [method])

    def note_use(self, kind: str, name: str, image_ids: Iterable[str]) -> None:
        """That a model, run or report used these images, so that `forget` can name it."""
        self.add_rows("uses", [{"kind": kind, "name": name, "image_id": image} for image in sorted(set(image_ids))])

    def last_used(self, kind: str, **wanted: str) -> dict[str, Any] | None:
        rows = self.lookup("methods", kind=[kind], **{name: [value] for name, value in wanted.items()}).to_pylist()
        return rows[-1] if rows else None
