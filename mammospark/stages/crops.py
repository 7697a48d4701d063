"""Small pictures of marked lesions, for a run's gallery."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.enhancements import calipers
from mammospark.imaging.patches import cut
from mammospark.imaging.scan_area import scan_area, within
from mammospark.records import Box, Frame, Mark
from mammospark.stages.loading import scene
from mammospark.stages.stage import Row, Stage, keyed

METHOD = "gallery-1"


def crop(frame: Frame, box: Box) -> tuple[NDArray[np.uint8], Box]:
    """The lesion with its surroundings, and the box in that picture.

    It is black outside the scan area, and text that a sonographer typed over the tissue is painted out.
    """
    piece = cut(frame, Mark(box), context=0.6, longest_side=112)
    shown = within(scan_area(frame), frame.shape, piece.window, piece.patch.pixels.shape)
    return np.round(calipers.enhance(piece.patch).pixels * shown * 255).astype(np.uint8), piece.patch.box


def crop_marks(tiles: Path) -> Stage:
    def packed(row: Row) -> Row:
        seen, buffer = scene(tiles, row), io.BytesIO()
        pixels, box = crop(seen.frame, seen.marks[row["mark_id"]].box)
        np.savez_compressed(buffer, pixels=pixels, box=[box.x, box.y, box.width, box.height])
        return {"sample": buffer.getvalue()}

    return keyed(packed, "samples")


def unpacked(sample: bytes) -> tuple[NDArray[np.uint8], Box]:
    with np.load(io.BytesIO(sample)) as arrays:
        return arrays["pixels"], Box(*arrays["box"].tolist())
