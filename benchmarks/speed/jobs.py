"""Every job and export on a small and a large lake, each way of calling them, and what they cost with nothing to do."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mlflow
import pandas as pd

import mammospark
from benchmarks.servers import BIN, ROOT
from benchmarks.speed import archives
from benchmarks.speed.archives import MODEL, elapsed
from benchmarks.speed.rows import Row
from mammospark.workflows.session import spark_session

_COMMAND = BIN / "mammospark"
TABLES = ("images", "rejects", "labels", "features", "findings", "frames", "breasts")
_ONE_ROW = "from mammospark.workflows.session import spark_session; spark_session().range(1).count()"


def measure(quick: bool) -> list[Row]:
    most = 200 if quick else 10_000
    small, large = archives.archive(0.1, 10), archives.archive(0.1, most, mammograms=most // 5)
    with archives.workplace():
        calls = [*_from_a_shell(small), *_with_no_lake(large)]
        times = [
            dict(_from_python(folder, name)) for name, folder in (("warm", small), ("small", small), ("large", large))
        ]
        jobs = [
            Row(f"{job} from Python", "", seconds[job], size=f"{count:,} images")
            for job in times[-1]
            for count, seconds in zip((10, most), times[1:], strict=True)
            if job in seconds
        ]
        return [*_idle(large, most), *calls, *jobs]


def _timed(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def _least(rounds: int, *commands: list[object]) -> list[float]:
    return [min(times) for times in zip(*([elapsed(*one) for one in commands] for _ in range(rounds)), strict=True)]


def _idle(folder: Path, count: int) -> list[Row]:
    run = [_COMMAND, "run", folder / "images", "--lake", "large", "--model", MODEL]
    nothing, one_row = _least(3, run, [sys.executable, "-c", _ONE_ROW])
    statuses = [[_COMMAND, "status", "--lake", lake] for lake in ("small", "large")]
    pandas, *ours = _least(5, [sys.executable, "-c", "import pandas"], [_COMMAND, "--help"], *statuses)
    names = ["`--help`", "`status`, 10 images", f"`status`, {count:,} images"]
    return [
        Row(f"`run` with nothing new, {count:,} files", "starting Spark, counting a row", nothing, one_row, floor=0.4),
        *(Row(name, "importing pandas", own, pandas, floor=0.5) for name, own in zip(names, ours, strict=True)),
    ]


def _from_a_shell(folder: Path) -> Iterator[Row]:
    submit = [BIN / "spark-submit", "--properties-file", ROOT / "conf" / "laptop.conf"]
    submit += ["--conf", f"spark.pyspark.python={sys.executable}", ROOT / "jobs" / "run.py"]
    for way, start in (("the command", [_COMMAND, "run"]), ("`spark-submit`", submit)):
        seconds = elapsed(*start, folder / "images", "--lake", way.strip("`"), "--model", MODEL)
        yield Row(f"`run` by {way}, 10 images, with start-up", "", seconds)


def _with_no_lake(folder: Path) -> Iterator[Row]:
    files = [folder / "images" / "0" / f"{number}.dcm" for number in range(32)]
    rows, spark = pd.DataFrame({"image": [file.read_bytes() for file in files]}), spark_session()
    mlflow.set_tracking_uri(f"sqlite:///{Path.cwd() / 'mlflow.db'}")
    served, applied = mlflow.pyfunc.load_model(MODEL), mlflow.pyfunc.spark_udf(spark, MODEL)
    table = spark.createDataFrame(rows).repartition(2)
    ways = {
        "`mammospark.analyse`": lambda: [mammospark.analyse(file, model=MODEL) for file in files],
        "`mlflow.pyfunc`": lambda: served.predict(rows),
        "`spark_udf`, two cores": table.select(applied(table["image"].alias("image"))).collect,
        "`with_findings`, two cores": mammospark.with_findings(table, MODEL).drop("image").collect,
    }
    for way, action in ways.items():
        yield Row(f"screening by {way}, for each image", "", min(_timed(action), _timed(action)) / len(files))


def _from_python(folder: Path, name: str) -> Iterator[tuple[str, float]]:
    lake = mammospark.Lake(name)
    steps = {
        "`ingest`": partial(lake.ingest, folder / "images", folder / "manifest.csv"),
        "`extract`": lake.extract,
        "`score`": partial(lake.score, MODEL),
        **{f"`export {table}`": partial(lake.export, table, "rows.parquet") for table in TABLES},
        "`export findings` as CSV": partial(lake.export, "findings", "rows.csv"),
        "`export dicom` of 10": partial(lake.export, "dicom", f"{name}-dicom", where="source RLIKE '/[0-9][.]dcm'"),
        "`report`": partial(lake.report, f"{name}-report"),
        "`evaluate`": partial(lake.evaluate, MODEL),
        "`forget`": partial(lake.job, "forget", "woman-0"),
        "`tidy`": partial(lake.job, "tidy"),
    }
    if name == "large":
        steps["`train`"] = partial(lake.train, "other")
        steps["`calibrate`"] = partial(lake.job, "calibrate", model=MODEL, prevalence=0.01)
    for job, step in steps.items():
        yield job, _timed(step)
    lake.job("run", folder / "images", model=MODEL)
