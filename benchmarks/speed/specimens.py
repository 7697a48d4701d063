"""What the speed benchmarks work on: phantoms of any size, stored as a lake stores them, and models fitted to them."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa

from mammospark.analysis import density
from mammospark.analysis.interpretation import Interpreter
from mammospark.analysis.measuring import Measurer
from mammospark.analysis.model import Model, Parts
from mammospark.analysis.recipe import Recipe, Step, load_recipe
from mammospark.formats.tiles import SCHEMA, TiledPixels, TileWriter, tile_frame
from mammospark.imaging.anatomy import survey
from mammospark.imaging.phantoms import Phantom, mammogram
from mammospark.records import Box, Frame, Greyscale, Mark, Spacing

_ROOT = Path(__file__).parents[2]
CACHE = _ROOT / "build" / "speed"
"""Whatever is slow to make. It may be deleted at any time."""
TWELVE_BITS = Greyscale((0, 4095), (0, 1))
SIZES = {0.1: ((352, 288), 0.4), 1: ((1104, 896), 0.2), 14: ((4096, 3328), 0.07), 25: ((5632, 4416), 0.05)}
"""By megapixels: the shape, and the spacing in millimetres."""
CASES = 1300
"""As many as CBIS-DDSM has masses. Scoring, reasons and similar cases all cost in proportion."""
_PATIENTS = 48

Made = TypeVar("Made")


def cached(name: str, make: Callable[[], Made]) -> Made:
    file = CACHE / f"{name}.pickle"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(make()))
    return pickle.loads(file.read_bytes())


@dataclass(frozen=True)
class Stored:
    """A phantom in tiles."""

    file: Path
    shape: tuple[int, int]
    spacing: Spacing
    lesion: Box

    def frame(self) -> Frame:
        """Opened anew, so that nothing is left decoded from the last time."""
        return Frame(TiledPixels(self.file, 0, self.shape), TWELVE_BITS, "MG", self.spacing)


def stored(megapixels: float, seed: int = 1001) -> Stored:
    """Odd seeds are oblique views with a cluster of calcifications, and even ones craniocaudal with a mass."""

    def make() -> Stored:
        (shape, spacing_mm), odd = SIZES[megapixels], seed % 2 == 1
        looks = {"view": "MLO", "laterality": "R", "calcifications": True} if odd else {}
        phantom = mammogram(seed, malignant=True, shape=shape, spacing_mm=spacing_mm, **looks)
        with closing(TileWriter(CACHE)) as writer:
            name, _ = writer.write(pa.Table.from_pylist([tile_frame(phantom.pixels)], SCHEMA))
        return Stored(CACHE / name, shape, phantom.spacing, Box.around(phantom.mask))

    return cached(f"mammogram-{megapixels}-{seed}", make)


def lesion(mm: float, seed: int = 0) -> tuple[Frame, Mark]:
    """A mass this long, drawn into the tissue and noise of a mammogram of 14 megapixels, with its mask."""
    image, shape = stored(14, 1002), mammogram(seed, malignant=seed % 2 == 0).mask
    figure = shape[Box.around(shape).slices].astype(np.float32)
    zoom = mm / image.spacing.row_mm / max(figure.shape)
    cover = cv2.resize(figure, None, fx=zoom, fy=zoom)
    tight = Box.around(cover >= 0.5)
    cover, frame = cover[tight.slices], image.frame()
    box = Box(1200 + 16 * seed - tight.width // 2, 2048 - tight.height // 2, tight.width, tight.height)
    pixels = frame.pixels[:, :].copy()
    pixels[box.slices] += (600 * cover).astype(np.uint16)
    return replace(frame, pixels=pixels), Mark(box, cover >= 0.5, "mass")


def trained(name: str) -> Model:
    """A built-in recipe with every part fitted to phantoms. It is for timing: its scores mean little."""
    # A pickle outlives the classes that it was made of, so it is named by their source.
    files = sorted(file for layer in ("analysis", "learning") for file in (_ROOT / "mammospark" / layer).rglob("*.*"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files if file.suffix != ".pyc")).hexdigest()[:12]
    return cached(f"model-{name}-{source}", lambda: _trained(load_recipe(name)))


def _trained(recipe: Recipe) -> Model:
    measurer, phantoms = Measurer(recipe), [_patient(seed) for seed in range(_PATIENTS)]
    frames = [Frame(phantom.pixels, TWELVE_BITS, "MG", phantom.spacing) for phantom in phantoms]
    marks = [_mark(phantom) for phantom in phantoms]
    pairs = list(zip(frames, marks, strict=True))

    outliner = grader = None
    if recipe.outliner is not None:
        pieces = (measurer.cut(*pair) for pair in pairs)
        outliner = recipe.outliner.call("fit", [recipe.outliner.call("example", p.patch, p.mask) for p in pieces])
    if recipe.survey:
        grader = density.fit(np.array([density.sample(survey(f)) for f in frames]), 1 + np.arange(_PATIENTS) % 4)
    detectors = {step.name: _detector(step, pairs) for step in recipe.detectors}

    measured = pd.DataFrame([measurer.draft(*pair, outliner, use_mask=False).finding.features for pair in pairs])
    rows = np.arange(CASES if recipe.name == "standard" else _PATIENTS) % _PATIENTS
    jitter = np.random.default_rng(0).normal(0, 0.3, (len(rows), measured.shape[1])) * measured.std().to_numpy()
    labels = pd.DataFrame(
        {
            "mark_id": np.arange(len(rows)).astype(str),
            "group": rows,
            "lesion": np.arange(len(rows)),
            "lesion_type": [marks[row].lesion_type for row in rows],
            "pathology": np.where(rows % 2, "malignant", "benign"),
            "shape": [phantoms[row].shape for row in rows],
            "margin": [phantoms[row].margin for row in rows],
        }
    )
    interpreter = Interpreter.fit(recipe, labels, measured.iloc[rows].reset_index(drop=True) + jitter)
    parts = Parts({"box": interpreter, "detection": interpreter}, outliner, detectors, grader)
    return replace(Model.untrained(recipe), parts={"MG": parts})


def _patient(seed: int) -> Phantom:
    looks = {"calcifications": True, "shape": (1000, 800), "spacing_mm": 0.1} if seed % 8 > 5 else {}
    return mammogram(seed, malignant=seed % 2 == 1, view=("CC", "MLO")[seed // 2 % 2], **looks)


def _mark(phantom: Phantom) -> Mark:
    box = Box.around(phantom.mask)
    return Mark(box, phantom.mask[box.slices], "mass" if phantom.shape else "calcification")


def _detector(step: Step, pairs: list[tuple[Frame, Mark]]) -> Any:
    if not step.has("fit"):
        return None
    fitted = step.call("fit", [step.call("sample", frame, [mark]) for frame, mark in pairs])
    if step.name != "mass":
        return fitted
    # A phantom has one plain mass, but a real mammogram gives nearly the most detections that there can be.
    return replace(fitted, ranker=replace(fitted.ranker, offset=30.0))
