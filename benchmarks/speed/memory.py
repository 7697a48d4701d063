"""The most memory that a Python worker takes on a mammogram of 25 megapixels, its imports included. For Linux."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import imagecodecs
from pydicom.encaps import encapsulate
from pydicom.uid import JPEG2000Lossless

from benchmarks.speed import specimens
from benchmarks.speed.rows import Row
from mammospark.analysis.measuring import Measurer
from mammospark.analysis.recipe import load_recipe
from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.formats.tiling import tile_source
from mammospark.imaging.phantoms import Phantom
from mammospark.records import Box, Failure, Mark

LIMIT_MB = 1500
_LARGE_MARK = Mark(Box(2000, 1800, 2000, 2000))
"""100 mm at 0.05 mm."""


def measure(quick: bool) -> list[Row]:
    image = specimens.stored(25)
    jobs: dict[str, Any] = {
        "decoding a JPEG 2000 DICOM file into tiles": (_tile, specimens.cached("dicom-25", lambda: _dicom(image))),
        "`standard` screening, and a 100 mm mark": (_score, specimens.trained("standard"), image),
    }
    if not quick:
        jobs["`top-hat` screening, and a 100 mm mark"] = _score, specimens.trained("top-hat"), image
        jobs["`radiomics` features of a 100 mm mark"] = _extract, image
    rows = []
    for what, job in jobs.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as worker:
            peak = worker.submit(_peak_mb, *job).result()
        rows.append(Row(f"25 megapixels: {what}", "the limit", peak, LIMIT_MB, floor=1, unit="MB"))
    return rows


def _peak_mb(job: Callable[..., None], *arguments: Any) -> float:
    importlib.import_module("mammospark.stages.scoring")
    job(*arguments)
    # Not getrusage, whose peak a child inherits from its parent.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _dicom(image: specimens.Stored) -> Path:
    pixels, file = image.frame().pixels[:, :], specimens.CACHE / "mammogram-25.dcm"
    dataset = phantom_dataset(Phantom(pixels, None, image.spacing), "MG", patient_id="1", laterality="R", view="MLO")
    packed = imagecodecs.jpeg2k_encode(pixels, reversible=True, bitspersample=12, codecformat="j2k")
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encapsulate([packed]), JPEG2000Lossless
    dataset.save_as(file, enforce_file_format=True)
    return file


def _tile(file: Path) -> None:
    if not any(isinstance(part, dict) and "tiles" in part for part in list(tile_source(str(file)))):
        raise SystemExit(f"{file} gave no tiles")


def _score(model: Any, image: specimens.Stored) -> None:
    [analysis] = model.analyse([(image.frame(), [_LARGE_MARK])])
    if analysis.screening.failures or isinstance(analysis.marked[0], Failure):
        raise SystemExit(f"the image could not be scored: {analysis}")


def _extract(image: specimens.Stored) -> None:
    Measurer(load_recipe("radiomics")).draft(image.frame(), _LARGE_MARK)
