"""What Spark adds to `ingest` and `score` on full-size mammograms."""

from __future__ import annotations

import json
import multiprocessing
import shutil
import sys
import time
from contextlib import closing
from functools import cache
from pathlib import Path

import cv2
import pyarrow as pa
from threadpoolctl import threadpool_limits

from benchmarks import servers
from benchmarks.speed import archives, specimens
from benchmarks.speed.rows import Row
from mammospark.formats import tiles
from mammospark.formats.tiling import tile_source
from mammospark.records import Frame, Greyscale, Spacing

CORES = 2
_WARM_UP = 12


def measure(quick: bool) -> list[Row]:
    count, first, folder = inputs(quick)
    with archives.workplace() as work:
        bare = _in_a_pool(work, first, folder)
        embedded = through_spark(work, [sys.executable, "-m", __name__], first, folder)
    stored = Row("the lake, for each image", "", embedded["bytes"] / count / 1e6, unit="MB")
    each = [Row(f"`{job}`, core time for each image", "", embedded[job] * CORES / count) for job in ("ingest", "score")]
    return [
        Row(
            f"`ingest` and `score` of {count} images of 14 megapixels", "a bare pool", both(embedded), bare, floor=0.85
        ),
        *each,
        stored,
    ]


def inputs(quick: bool) -> tuple[int, Path, Path]:
    """The number of images, a folder to warm up on, and the one to time."""
    count = 60 if quick else 500
    first, folder = (archives.archive(14, size) / "images" for size in (_WARM_UP, count))
    return count, first, folder


def both(seconds: dict[str, float]) -> float:
    return seconds["ingest"] + seconds["score"]


def through_spark(work: Path, driver: list[object], first: Path, folder: Path) -> dict[str, float]:
    with servers.running([*driver, first, folder], work / "driver.log", {"PYTHONPATH": str(servers.ROOT)}) as process:
        if process.wait():
            raise SystemExit((work / "driver.log").read_text()[-3000:])
    return json.loads((work / "seconds.json").read_text())


def _driver(*folders: str) -> None:
    """The first folder only warms the session up."""
    from mammospark import Lake

    for folder in folders:
        lake, started = Lake("lake"), time.monotonic()
        read = lake.ingest(folder).figures["files_read"]
        ingested = time.monotonic()
        assert lake.score(archives.MODEL).figures["frames_scored"] == read > 0
        seconds = {"ingest": ingested - started, "score": time.monotonic() - ingested}
        size = sum(file.stat().st_size for file in Path("lake").rglob("*.parquet"))
        Path("seconds.json").write_text(json.dumps(seconds | {"bytes": size}))
        shutil.rmtree("lake")


def _in_a_pool(work: Path, *folders: Path) -> float:
    """The same functions and files, with no plan, no table, no child for the decoder and no second step."""
    with multiprocessing.get_context("spawn").Pool(CORES) as pool:
        for folder in folders:
            (work / "tiles").mkdir()
            started = time.monotonic()
            stored = pool.starmap(_ingest, [(file, work / "tiles") for file in folder.rglob("*.dcm")], 1)
            assert all(pool.map(_score, stored, 1))
            seconds = time.monotonic() - started
            shutil.rmtree(work / "tiles")
    return seconds


def _ingest(file: Path, folder: Path) -> dict:
    facts, frame, identity = tile_source(str(file))
    with closing(tiles.TileWriter(folder)) as writer:
        name, _ = writer.write(pa.Table.from_pylist([frame | identity], tiles.SCHEMA))
    return facts | {"file": folder / name}


@cache
def _model():
    model = specimens.trained("standard")
    cv2.setNumThreads(1)
    threadpool_limits(1)
    return model


def _score(row: dict) -> int:
    pixels = tiles.TiledPixels(row["file"], 0, (row["rows"], row["columns"]))
    greyscale = Greyscale(*map(tuple, json.loads(row["greyscale"])))
    spacing = Spacing(row["row_spacing_mm"], row["column_spacing_mm"])
    [analysis] = _model().analyse([(Frame(pixels, greyscale, "MG", spacing, row["laterality"]), [])])
    return len(analysis.detected)


if __name__ == "__main__":
    _driver(*sys.argv[1:])
