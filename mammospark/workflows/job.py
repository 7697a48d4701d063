"""What all jobs share: a lake, and working off a difference in bounded batches."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pyspark import Accumulator, SparkContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.lake.spark import Lake
from mammospark.records import Failure, InputError
from mammospark.stages.stage import Item, Stage, each_on_spark
from mammospark.workflows.session import spark_session
from mammospark.workflows.summary import Progress, Tally, no_progress

BATCH_PER_CORE = 256
"""Rows that one core works through between commits, and so the most that a killed job loses."""


@dataclass(frozen=True)
class Job:
    lake: Lake
    progress: Progress
    scratch: Path
    """A local folder that lasts as long as the job."""
    _kept: list[DataFrame] = field(default_factory=list)

    @property
    def tiles(self) -> Path:
        return self.lake.folder / "tiles"

    @property
    def cores(self) -> int:
        return self.lake.spark.sparkContext.defaultParallelism

    def kept(self, rows: DataFrame) -> DataFrame:
        """Computed once, and held until the job ends."""
        self._kept.append(self.lake.pinned(rows))
        return self._kept[-1]

    @contextmanager
    def _counting(self, label: str, total: int) -> Iterator[Accumulator[int]]:
        done = self.lake.spark.sparkContext.accumulator(0)
        with self.progress(label, total, lambda: done.value):
            yield done

    def in_batches(
        self,
        label: str,
        todo: DataFrame,
        key: str,
        work: Callable[[DataFrame, Accumulator[int]], None],
        ready: Callable[[], object] = tuple,
        per_core: int | None = None,
    ) -> int:
        """Share the rows out by `key`, and have `work` commit each batch. Returns their number.

        `ready` is called first, if there is any work.
        """
        todo, cores = self.lake.pinned(todo), self.cores
        try:
            total = todo.count()
            if not total:
                return 0
            ready()
            batches = -(-total // ((per_core or BATCH_PER_CORE) * cores))
            tasks = min(total, cores * (4 if total > 32 * cores else 1))
            with self._counting(label, total) as done:
                for batch in range(batches):
                    work(todo.where(F.pmod(F.xxhash64(key), batches) == batch).repartition(tasks), done)
            return total
        finally:
            todo.unpersist()

    def complete(self, label: str, table: str, method: str, wanted: DataFrame, stage: Callable[[], Stage]) -> Tally:
        """Give a result in `table` to each wanted row, known by its `inputs`, that has none or met a passing fault."""
        lake, tally = self.lake, Tally()
        known = lake[table].where(F.col("method") == method)
        settled = known.where("passing IS NOT TRUE").select("inputs")
        # A fault that comes back unchanged adds no row.
        repeated = known.where("passing").select("inputs", "reason")
        todo = wanted.join(settled, "inputs", "anti").withColumn("method", F.lit(method))
        prepared = cache(stage)

        def work(batch: DataFrame, done: Accumulator[int]) -> None:
            added = lake.add(table, prepared()(batch, done).join(F.broadcast(repeated), ["inputs", "reason"], "anti"))
            tally.skip(row["reason"] for row in added if row.get("status") == "skipped")
            added = [row for row in added if row.get("status") != "skipped"]
            tally.count(row["reason"] for row in added)
            tally.partial += sum(row.get("status") == "partial" for row in added)
            later = [bool(row["reason"]) and row["status"] != "partial" for row in added if row.get("frame")]
            tally.later_frames.update(later)

        tally.tried = self.in_batches(label, todo, "inputs", work, prepared)
        return tally

    def each(self, label: str, task: Callable[[int], Item], count: int) -> Sequence[Item]:
        """Run tasks that need no pixels, such as the folds of a validation, on the executors."""
        with self._counting(label, count) as done:
            results = each_on_spark(self.lake.spark, task, count, done)
        for result in results:
            if isinstance(result, Failure):
                raise InputError(f"{label.lower()} failed: {result.reason}")
        return [result for result in results if not isinstance(result, Failure)]

    def ship(self, weights: Path | None) -> str | None:
        return ship(self.lake.spark.sparkContext, weights)


def ship(context: SparkContext, weights: Path | None) -> str | None:
    """Send a folder to the executors, which may have no network. Returns its name there, a hash of its content."""
    if weights is None:
        return None
    name = f"weights-{content_hash(weights)}"
    if not any(name in archive for archive in context.listArchives):
        # In the session's own folder: executors fetch an archive when they first need it, at any time.
        archive = shutil.make_archive(str(Path(context._temp_dir, name)), "zip", weights)
        context.addArchive(f"{Path(archive).as_uri()}#{name}")
    return name


def content_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        with file.open("rb") as content:
            digest.update(
                file.relative_to(folder).as_posix().encode() + hashlib.file_digest(content, "sha256").digest()
            )
    return digest.hexdigest()[:16]


@contextmanager
def open_job(
    lake: str | Path, progress: Progress = no_progress, create: bool = False, alone: bool = False
) -> Iterator[Job]:
    opened, kept = Lake(spark_session, lake, create, alone), list[DataFrame]()
    try:
        with tempfile.TemporaryDirectory(prefix="mammospark-") as scratch:
            yield Job(opened, progress, Path(scratch), kept)
    finally:
        for rows in kept:
            rows.unpersist()
        opened.close()
