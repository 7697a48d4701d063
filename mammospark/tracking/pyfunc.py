"""A registered model as `mlflow.pyfunc` loads it: a table in, one row out for each row in, with no Spark."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mammospark.analysis.model import Model
from mammospark.formats.images import read_image, read_mask
from mammospark.imaging.marks import placed
from mammospark.learning.descriptors import READING_COLUMNS
from mammospark.records import Box, Failure, Finding, Frame, Greyscale, InputError, Mark, Spacing, attempt
from mammospark.tracking import packaging

COLUMNS = {"p_malignant": float, "flagged": "boolean", "outline": object, "unusual": object, "error": object}


@dataclass(frozen=True)
class Predictor:
    """Columns are named as in a manifest, but `image` and `mask` hold the files' bytes."""

    model: Model
    weights: Path | None

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        rows = model_input.astype(object).where(model_input.notna(), None).to_dict("records")
        results = [attempt(self._diagnosed, row) for row in rows]
        records = [{"error": one.reason} if isinstance(one, Failure) else one for one in results]
        cells = [[record.get(name) for name in COLUMNS] for record in records]
        return pd.DataFrame(cells, model_input.index, list(COLUMNS)).astype(COLUMNS)

    def _diagnosed(self, row: Mapping[str, Any]) -> dict[str, Any]:
        pictured = bool(self.model.recipe.features)
        frame, mark = _lesion(row) if pictured else _no_picture(row.get("modality") or next(iter(self.model.parts)))
        reading = {key: None if row.get(key) is None else str(row[key]) for key in READING_COLUMNS}
        [analysis] = self.model.analyse([(frame, [replace(mark, reading=reading)])], self.weights, detect=False)
        finding: Finding | Failure = analysis if isinstance(analysis, Failure) else analysis.marked[0]
        if isinstance(finding, Failure):
            raise InputError(finding.reason)
        outline = json.dumps(finding.outline.round(2).tolist()) if pictured else None
        return {name: getattr(finding, name) for name in ("p_malignant", "flagged", "unusual")} | {"outline": outline}


def _no_picture(modality: Any) -> tuple[Frame, Mark]:
    """What stands in for the image when a model reads descriptors alone."""
    return Frame(np.zeros((1, 1)), Greyscale((0, 1), (0, 1)), modality), Mark(Box(0, 0, 1, 1))


def _lesion(row: Mapping[str, Any]) -> tuple[Frame, Mark]:
    if not isinstance(row.get("image"), bytes | bytearray):
        raise InputError("the column image must hold the file's bytes")
    image, number = read_image(bytes(row["image"])), int(row.get("frame") or 0)
    header, pixels = image.header, next(islice(image.frames, number, None), None)
    if pixels is None:
        raise InputError(f"there is no frame {number} among {header.frames}; they count from 0")
    given = row.get("row_spacing_mm") and row.get("column_spacing_mm")
    spacing = Spacing(row["row_spacing_mm"], row["column_spacing_mm"]) if given else header.spacing
    modality, side = row.get("modality") or header.modality, row.get("laterality") or header.laterality
    frame = Frame(pixels, header.greyscale, modality, spacing, side)
    sides = [row.get(name) for name in ("x", "y", "width", "height")]
    box = Box(*(round(float(side)) for side in sides if side is not None)) if None not in sides else None
    mask = None if row.get("mask") is None else read_mask(bytes(row["mask"]), number)
    return frame, replace(placed(box, mask, frame.shape), lesion_type=row.get("lesion_type"))


def _load_pyfunc(data_path: str) -> Predictor:
    return Predictor(*packaging.load(Path(data_path)))
