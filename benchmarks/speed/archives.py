"""What the benchmarks of jobs work on: folders of phantom mammograms, and a registered model."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.speed import specimens
from mammospark.analysis.model import Parts
from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.imaging.phantoms import mammogram, ultrasound
from mammospark.records import Box
from mammospark.tracking import registry, runs

MODEL = "models:/standard@champion"
_VIEWS = [(side, view) for side in "LR" for view in ("CC", "MLO")]


def archive(megapixels: float, count: int, mammograms: int | None = None) -> Path:
    """Uncompressed DICOM, four views to a woman, with `manifest.csv` beside `images`: it marks at most 200 of them.

    Past the number of `mammograms`, the images are ultrasound with no mark.
    """
    folder, rows = specimens.CACHE / f"archive-{megapixels}-{count}", []
    if (folder / "manifest.csv").exists():
        return folder
    (shape, spacing_mm), drawn = specimens.SIZES[megapixels], 8 if megapixels > 1 else 200
    echo = ultrasound(0, malignant=False, shape=(288, 352))
    for seed in range(min(count, drawn)):
        (side, view), malignant = _VIEWS[seed % 4], seed // 4 % 2 == 1
        phantom = mammogram(
            2000 + seed // 2, malignant=malignant, shape=shape, spacing_mm=spacing_mm, laterality=side, view=view
        )
        for number in range(seed, count, drawn):
            shown, modality = (phantom, "MG") if number < (mammograms or count) else (echo, "US")
            pixels = shown.pixels.copy()
            pixels[0, :2] = divmod(number, 256)  # or it would be stored, and scored, as a copy
            whose = {"patient_id": f"woman-{number // 4}", "laterality": side, "view": view}
            file = folder / "images" / str(number // 1000) / f"{number}.dcm"
            file.parent.mkdir(parents=True, exist_ok=True)
            phantom_dataset(replace(shown, pixels=pixels), modality, **whose).save_as(file, enforce_file_format=True)
            label = {"image": file, "pathology": "malignant" if malignant else "benign"}
            rows += [label | vars(Box.around(phantom.mask))] if number < 200 and modality == "MG" else []
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder


@contextlib.contextmanager
def workplace() -> Iterator[Path]:
    """A working folder whose MLflow store has `MODEL`."""
    model = specimens.trained("standard")
    model = replace(model, parts=model.parts | {"US": Parts()})
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory(dir=specimens.CACHE) as folder, contextlib.chdir(folder):
        with runs.run("train", "for timing", {}):
            registry.register("standard", model, None)
        yield Path(folder)


def elapsed(*command: object) -> float:
    started = time.monotonic()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed: {done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.monotonic() - started
