"""What each table holds. Rows are only ever added; `revision` is the commit that added them, and the latest wins."""

from __future__ import annotations

import pyarrow as pa

from mammospark.lake import programme

FORMAT = 1

_TEXT, _INT, _LONG, _REAL, _FLAG = pa.string(), pa.int32(), pa.int64(), pa.float64(), pa.bool_()
BOX = dict.fromkeys(("x", "y", "width", "height"), _INT)
_OUTCOME = {"reason": _TEXT, "passing": _FLAG}
"""Why there is no result, and whether the next run should try again."""
_KEY = {"method": _TEXT, "inputs": _TEXT}
"""How a result was computed, and everything that it was computed from."""
_VECTOR = {"names": pa.list_(_TEXT), "values": pa.list_(_REAL)}

HEADER = {
    "patient_id": _TEXT,
    "issuer": _TEXT,
    "study_id": _TEXT,
    "study_date": pa.date32(),
    "modality": _TEXT,
    "laterality": _TEXT,
    "view": _TEXT,
    "kind": _TEXT,
    "device": _TEXT,
    "row_spacing_mm": _REAL,
    "column_spacing_mm": _REAL,
    "series_id": _TEXT,
    "slice_position_mm": _REAL,
    "slice_distance_mm": _REAL,
}
"""Facts about an image that its header may state, and a manifest override."""
ABOUT_IMAGE = {"split": _TEXT, "breast_density": _INT, "sweep": _TEXT, "sweep_offset_mm": _REAL}
ABOUT_MARK = dict.fromkeys(
    ("lesion_id", "lesion_type", "pathology", "label_source", "shape", "margin", "assessment"), _TEXT
)

FINDING = pa.struct(
    {
        "mark_id": _TEXT,
        "origin": _TEXT,
        "lesion_type": _TEXT,
        **BOX,
        "outline": pa.list_(pa.list_(_REAL)),
        "outline_source": _TEXT,
        "confidence": _REAL,
        "measures": pa.list_(pa.struct({"name": _TEXT, "value": _REAL})),
        "p_malignant": _REAL,
        "flagged": _FLAG,
        "predicted_shape": _TEXT,
        "predicted_margin": _TEXT,
        "reasons": pa.list_(pa.struct({"feature": _TEXT, "value": _REAL, "typical": _REAL, "effect": _REAL})),
        "similar_cases": pa.list_(pa.struct({"mark_id": _TEXT, "pathology": _TEXT, "distance": _REAL})),
        "unusual": _TEXT,
        **_VECTOR,
    }
)
SCREENING = {
    "assessed": pa.list_(_TEXT),
    "not_assessed": pa.list_(_TEXT),
    "flags": pa.list_(_TEXT),
    "dense_percent": _REAL,
    "density_grade": _REAL,
}
_DRAWING = pa.struct({"outer": _INT, "box": _TEXT, "dice": _REAL, "ellipse_dice": _REAL, **_VECTOR})

COLUMNS: dict[str, dict[str, pa.DataType]] = {
    # Where each frame lies in `tiles`, so that planning never opens a pixel file.
    "frames": {"image_id": _TEXT, "frame": _INT, "file": _TEXT, "row_group": _INT},
    # A claim, the box and mask file that a row gives for an image, once it has been checked against the pixels.
    "marks": {
        "claim": _TEXT,
        "mask_stamp": _TEXT,
        "mark_id": _TEXT,
        "image_id": _TEXT,
        "frame": _INT,
        **BOX,
        "mask_x": _INT,
        "mask_y": _INT,
        "mask": pa.binary(),
        **_OUTCOME,
    },
    # Manifest rows, and so all labels. The rows of one manifest for one source are replaced together.
    "entries": {
        "manifest": _TEXT,
        "line": _INT,
        "ordinal": _LONG,
        "content": _TEXT,
        "source": _TEXT,
        "image_id": _TEXT,
        "claim": _TEXT,
        **HEADER,
        **ABOUT_IMAGE,
        **ABOUT_MARK,
        "mask_file": _TEXT,
        "opinion": _TEXT,
        "site": _TEXT,
        "reading": _TEXT,
        "extra": pa.map_(_TEXT, _TEXT),
        "reason": _TEXT,
    },
    # The recipes and models that were used, in order.
    "methods": {
        "kind": _TEXT,
        "method": _TEXT,
        "name": _TEXT,
        "version": _TEXT,
        "recipe_key": _TEXT,
        "reading": _FLAG,
        "recipe": _TEXT,
    },
    "features": {**_KEY, "mark_id": _TEXT, "outline_source": _TEXT, **_VECTOR, **_OUTCOME},
    # Bounded examples from which outliners and detectors learn.
    "samples": {**_KEY, "sample": pa.binary(), **_OUTCOME},
    # Features from cross-fitted outlines, for training.
    "drawings": {**_KEY, "drawings": pa.list_(_DRAWING), **_OUTCOME},
    "scores": {
        **_KEY,
        "image_id": _TEXT,
        "frame": _INT,
        "status": _TEXT,
        **SCREENING,
        "findings": pa.list_(FINDING),
        **_OUTCOME,
    },
    "lesions": {**_KEY, "image_id": _TEXT, "lesion_p_malignant": _REAL, **_OUTCOME},
    **programme.COLUMNS,
    # The models, runs and reports that used each image, for `forget` to name.
    "uses": {"kind": _TEXT, "name": _TEXT, "image_id": _TEXT},
    # Salted hashes of forgotten patients and of their images and files, which `ingest` passes over.
    "forgotten": {"token": _TEXT},
    # Created last, so a folder that has this table is a whole lake.
    "files": {
        "source": _TEXT,
        "stamp": _TEXT,
        "image_id": _TEXT,
        "rows": _INT,
        "columns": _INT,
        "frames": _INT,
        "greyscale": _TEXT,
        "greyscale_id": _TEXT,
        **HEADER,
        "spacing_source": _TEXT,
        "default_modality": _TEXT,
        "default_spacing_mm": _REAL,
        "site": _TEXT,
        "instance_id": _TEXT,
        "skipped": _FLAG,
        **_OUTCOME,
    },
}


def schema(table: str) -> pa.Schema:
    if table == "tiles":
        from mammospark.formats.tiles import SCHEMA

        return SCHEMA
    return pa.schema({**COLUMNS[table], "revision": _LONG})
