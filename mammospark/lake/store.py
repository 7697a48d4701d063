"""Snapshots of a lake's Delta tables, and commits to them. Nothing here starts Spark."""

from __future__ import annotations

import json
import secrets
import shutil
import time
import uuid
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Transaction
from deltalake.exceptions import CommitFailedError
from deltalake.transaction import AddAction, RemoveAction

from mammospark.formats.sources import absolute, is_remote
from mammospark.lake import locks, tables
from mammospark.lake.engine import Engine
from mammospark.records import InputError, WrongCall

_NOTES = ("methods", "uses")
"""Tables that any job adds to, whatever they already hold."""


class StoredFile(NamedTuple):
    path: str
    """Within its table's folder."""
    size: int
    rows: int


class Store:
    """The tables as they stood when it was opened, and its own commits since.

    While it is open no file is deleted, unless it has the lake `alone`.
    """

    def __init__(self, folder: str | Path, create: bool = False, alone: bool = False) -> None:
        if is_remote(str(folder)) and not str(folder).lower().startswith("file:"):
            raise WrongCall(f"{folder}: a lake is a path or a file:// URI, on a file system that all executors share")
        self.folder = Path(absolute(folder)).resolve()
        if not (self.folder / "files" / "_delta_log").is_dir() and not create:
            raise WrongCall(f"{folder} is not a lake; `mammospark ingest SOURCE --lake {folder}` makes one")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._held, self._reserved = ExitStack(), False
        jobs = self.folder / ".jobs.lock"
        self._held.enter_context(
            locks.exclusive(jobs, f"another job is using {self.folder}") if alone else locks.shared(jobs)
        )
        if create and not DeltaTable.is_deltatable(str(self.folder / "files")):
            with self._ingest_lock():
                self._create()
        self._open()

    def _open(self) -> None:
        # A table whose row means "done" is opened before those that it vouches for.
        self.snapshots = {"files": DeltaTable(self.folder / "files")}
        if (found := int(self.setting("format") or 0)) != tables.FORMAT:
            raise InputError(
                f"{self.folder} is a lake of format {found}, and this release reads {tables.FORMAT}; upgrade it"
            )
        others = (name for name in (*reversed(tables.COLUMNS), "tiles") if name != "files")
        self.snapshots |= {name: DeltaTable(self.folder / name) for name in others}
        self.engine = Engine(self.snapshots)

    def _create(self) -> None:
        settings = {"mammospark.format": str(tables.FORMAT), "mammospark.salt": secrets.token_hex(16)}
        for name in ("tiles", *tables.COLUMNS):
            (self.folder / name).mkdir(exist_ok=True)
            DeltaTable.create(
                self.folder / name, tables.schema(name), "ignore", configuration=settings, raise_if_key_not_exists=False
            )

    def _ingest_lock(self) -> Any:
        return locks.exclusive(self.folder / ".ingest.lock", f"another job is writing to {self.folder}")

    def reserve_for_ingest(self) -> None:
        """Delta guards each table alone, and an ingest's commits to several depend on each other."""
        if not self._reserved:
            self._held.enter_context(self._ingest_lock())
            self._reserved = True
            self._open()

    def close(self) -> None:
        self._held.close()

    def setting(self, name: str) -> str:
        return self.snapshots["files"].metadata().configuration.get(f"mammospark.{name}", "")

    def configure(self, **settings: str) -> None:
        properties = {f"mammospark.{name}": value for name, value in settings.items()}
        self.snapshots["files"].alter.set_table_properties(properties, raise_if_not_exists=False)

    def is_empty(self) -> bool:
        return not any(self.paths(table) for table in tables.COLUMNS if table not in _NOTES)

    def listing(self, table: str) -> list[StoredFile]:
        """Only these, oldest first: the folder also holds files that were never committed, or were replaced."""
        added = self.snapshots[table].get_add_actions()
        columns = (
            added.column(name).to_pylist() for name in ("modification_time", "path", "size_bytes", "num_records")
        )
        return [StoredFile(*file) for _, *file in sorted(zip(*columns, strict=True))]

    def paths(self, table: str) -> list[str]:
        return sorted(self.snapshots[table].get_add_actions().column("path").to_pylist())

    def files(self, table: str) -> list[Path]:
        return [self.folder / table / path for path in self.paths(table)]

    def revision(self, table: str) -> int:
        """That of the next commit."""
        return self.snapshots[table].version() + 1

    def new_folder(self, table: str) -> Path:
        folder = self.folder / table / uuid.uuid4().hex
        folder.mkdir()
        return folder

    def commit(self, table: str, files: Iterable[Path], replaced: Iterable[Path] = ()) -> None:
        actions: list[AddAction | RemoveAction] = [self._addition(table, file) for file in files]
        now = int(time.time() * 1000)
        actions += [RemoveAction(file.relative_to(self.folder / table).as_posix(), True, now) for file in replaced]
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
        self.engine.changed(table)

    def _addition(self, table: str, file: Path) -> AddAction:
        stat, path = file.stat(), file.relative_to(self.folder / table).as_posix()
        # No column's statistics, which would put patients' values into the log.
        statistics = json.dumps({"numRecords": pq.read_metadata(file).num_rows})
        return AddAction(path, stat.st_size, {}, int(stat.st_mtime * 1000), True, statistics)

    def add_rows(self, table: str, rows: list[dict[str, Any]]) -> None:
        """For the few narrow rows that the driver has at hand."""
        if rows:
            if table in _NOTES:
                self.snapshots[table].update_incremental()
            file, revision = self.new_folder(table) / "rows.parquet", {"revision": self.revision(table)}
            pq.write_table(pa.Table.from_pylist([row | revision for row in rows], tables.schema(table)), file)
            self.commit(table, [file])

    def without_repeated_faults(self, table: str, rows: list[dict[str, Any]], key: str, *same: str) -> list[Any]:
        """A passing fault that comes back unchanged adds no row."""
        faulty = [row[key] for row in rows if row["passing"]]
        stored = self.lookup(table, **{key: faulty}).to_pylist() if faulty else []
        last = {row[key]: [row[name] for name in ("reason", *same)] for row in stored}
        return [row for row in rows if last.get(row[key]) != [row[name] for name in ("reason", *same)]]

    def vacuum(self) -> int:
        """Delete the files that no table lists, and return their number. Only for one who has the lake alone."""
        deleted = 0
        for name, snapshot in self.snapshots.items():
            deleted += len(snapshot.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True))
            snapshot.update_incremental()
            snapshot.create_checkpoint()
            snapshot.cleanup_metadata()
            for folder in (self.folder / name).iterdir():
                # delta-rs passes over what starts with an underscore or a dot, as Spark's unfinished files do.
                for hidden in folder.glob("[._]*") if folder.name != "_delta_log" else []:
                    shutil.rmtree(hidden) if hidden.is_dir() else hidden.unlink()
                if folder.is_dir() and not any(folder.iterdir()):
                    folder.rmdir()
        return deleted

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
        return self.engine.table_of(sql)

    def use(self, **method: Any) -> None:
        """Note the recipe or model that a job is about to use, unless it was the last one too."""
        last = self.last_used(method["kind"]) or {}
        if any(last.get(column) != value for column, value in method.items() if column != "revision"):
            self.add_rows("methods", [method])

    def note_use(self, kind: str, name: str, image_ids: Iterable[str]) -> None:
        """That a model, run or report used these images, so that `forget` can name it."""
        self.add_rows("uses", [{"kind": kind, "name": name, "image_id": image} for image in sorted(set(image_ids))])

    def scored_by(self, model_id: str | None = None) -> dict[str, Any]:
        """What `use` noted of that model, or of the one that was last used."""
        if used := self.last_used("model", **({"method": model_id} if model_id else {})):
            return used
        raise InputError(
            f"{'that model has not scored this lake' if model_id else 'nothing is scored'}; run `score` first"
        )

    def last_used(self, kind: str, **wanted: str) -> dict[str, Any] | None:
        rows = self.lookup("methods", kind=[kind], **{name: [value] for name, value in wanted.items()}).to_pylist()
        return rows[-1] if rows else None
