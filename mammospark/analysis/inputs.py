"""A row that holds an image, in place of a lake: its frame and marks, read as `ingest` reads a manifest's row."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from mammospark.formats import sources
from mammospark.formats.images import read_image, read_mask
from mammospark.formats.manifest import ManifestRow, manifest_of
from mammospark.formats.manifest_columns import BOX, SPACINGS
from mammospark.formats.sheets import Sheet, SheetRow
from mammospark.imaging.marks import on_background, placed
from mammospark.imaging.overview import overview
from mammospark.learning.descriptors import READING_COLUMNS
from mammospark.records import KINDS, Box, Frame, Greyscale, InputError, Mark, Spacing

Row = Mapping[str, Any]
"""Named as in a manifest. `image`, or else `content`, and `mask` hold the files. `marks` may list several marks."""
Opener = Callable[[Any], AbstractContextManager[bytes | BinaryIO]]

FILES = ("image", "content", "mask")
ABOUT_IMAGE = ("frame", "modality", "laterality", "kind", *SPACINGS)
ABOUT_MARK = (*BOX, "lesion_type", *READING_COLUMNS)


def only_bytes(file: Any) -> AbstractContextManager[bytes]:
    """For a model that is served: a request must not make it read the server's files."""
    if not isinstance(file, bytes | bytearray | memoryview):
        raise InputError(f"image and mask must hold the files' bytes, not {type(file).__name__}")
    return nullcontext(bytes(file))


def bytes_or_path(file: Any) -> AbstractContextManager[bytes | BinaryIO]:
    if not isinstance(file, str):
        return only_bytes(file)
    try:
        return sources.open_source(sources.absolute(file))
    except OSError as error:
        raise InputError(f"{sources.absolute(file)} cannot be opened: {error.strerror or error}") from None


def marks_in(row: Row) -> Sequence[Row]:
    if row.get("marks") is not None:
        return list(row["marks"])
    return [row] if any(_given(row, name) for name in (*BOX, "mask")) else []


def read_row(row: Row, opener: Opener) -> tuple[Frame, list[Mark]]:
    file = next((row[name] for name in FILES[:2] if _given(row, name)), None)
    if file is None:
        raise InputError("the row has no image: put the file in a column named image or content")
    stated, marks = _parsed(row, ABOUT_IMAGE), marks_in(row)
    number = stated.frame or 0
    with opener(file) as opened:
        image = read_image(opened)
        header = image.header
        if number >= header.frames:
            raise InputError(f"there is no frame {number} among {header.frames}; they count from 0")
        if header.frames > 1 and stated.frame is None and not marks:
            raise InputError(f"the file has {header.frames} frames: say which, as the frame, from 0")
        pixels = next(islice(image.frames, number, None))
    sides = stated.row_spacing_mm, stated.column_spacing_mm
    spacing = Spacing(sides[0], sides[1]) if sides[0] and sides[1] else header.spacing
    modality: Any = stated.modality or header.modality
    side, kind = stated.laterality or header.laterality, stated.kind or header.kind or KINDS[0]
    frame = Frame(pixels, header.greyscale, modality, spacing, side, kind)
    return frame, [_mark(mark, frame, number, opener) for mark in marks]


def read_descriptors(row: Row, modality: Any) -> tuple[Frame, list[Mark]]:
    """For a model that reads descriptors alone, one pixel stands in for the image."""
    stated: Any = _parsed(row, ["modality"]).modality
    frame = Frame(np.zeros((1, 1)), Greyscale((0, 1), (0, 1)), stated or modality)
    return frame, [_described(Mark(Box(0, 0, 1, 1)), _parsed(mark, ABOUT_MARK)) for mark in marks_in(row) or [row]]


def _mark(row: Row, frame: Frame, number: int, opener: Opener) -> Mark:
    stated, mask = _parsed(row, ABOUT_MARK), None
    if _given(row, "mask"):
        try:
            with opener(row["mask"]) as opened:
                mask = read_mask(opened, number)
        except InputError as error:
            raise InputError(f"the mask: {error}") from None
    mark = placed(stated.box, mask, frame.shape)
    if on_background(frame, mark.box, overview(frame)):
        raise InputError("the mark lies on empty background. Is y counted from the bottom, or the image mirrored?")
    return _described(mark, stated)


def _described(mark: Mark, stated: ManifestRow) -> Mark:
    read = {name: getattr(stated, name, None) or stated.extra.get(name) for name in READING_COLUMNS}
    return replace(mark, lesion_type=stated.lesion_type, reading={name: v and str(v) for name, v in read.items()})


def _given(row: Row, name: str) -> bool:
    value = row.get(name)
    return bool(value.strip()) if isinstance(value, str) else not np.all(pd.isna(value))


def _parsed(row: Row, columns: Sequence[str]) -> ManifestRow:
    cells = {"image": "image"} | {name: str(row[name]).strip() for name in columns if _given(row, name)}
    manifest = manifest_of(Sheet(list(cells), [SheetRow(1, cells)], None), "/")
    if manifest.problems:
        raise InputError(manifest.problems[0].reason)
    return manifest.rows[0]
