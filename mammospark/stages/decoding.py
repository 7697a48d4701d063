"""Source files to tiles, and claimed marks to checked ones."""

from __future__ import annotations

import hashlib
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, astuple
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa

from mammospark.formats import isolation, tiles, tiling
from mammospark.imaging.marks import on_background, placed
from mammospark.imaging.overview import overview
from mammospark.lake.tables import BOX, COLUMNS
from mammospark.records import Box, Failure, InputError, attempt
from mammospark.stages.loading import frame_of
from mammospark.stages.stage import Row, Stage, outcome, results_for

_PLACES = {"places": pa.list_(pa.struct({"file": pa.string(), "row_group": pa.int32()}))}
_IN_MEMORY = 64 << 20


def decode_files(folder: Path) -> Stage:
    """Rows of `files`, with the `places` in `folder` of each frame's tiles.

    The task writes the tiles itself: sent through the JVM they cost a fifth of the speed and twice the memory.
    """
    read, patience = tiling.tile_source, isolation.PATIENCE_SECONDS

    def decoded(source: str, writer: tiles.TileWriter) -> Row:
        facts: Row = {}
        last: Row = {}
        # Each frame's row holds the image's id, which is known only after the last frame. The others wait on disk.
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as waiting:
            for part in map(outcome, isolation.isolated(read, source, patience=patience)):
                if "tiles" not in part:
                    facts |= part
                    continue
                if last:
                    pickle.dump(last, waiting)
                last = part
            if "reason" in facts:
                return facts | {"image_id": None}
            waiting.seek(0)
            earlier = (pickle.load(waiting) for _ in range(facts["frames"] - 1))
            frames = (frame | {"image_id": facts["image_id"]} for frame in chain(earlier, [last]))
            # Nothing is caught here: a full disk is the job's failure, and not this file's.
            places = [writer.write(pa.Table.from_pylist([frame], tiles.SCHEMA)) for frame in frames]
        return facts | {"places": [{"file": file, "row_group": group} for file, group in places]}

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        with closing(tiles.TileWriter(folder)) as writer:
            for row in rows:
                yield row | decoded(row["source"], writer)

    return Stage(run, pa.schema(COLUMNS["files"] | _PLACES))


def check_marks(tile_folder: Path) -> Stage:
    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            keys = {key: row[key] for key in ("claim", "mask_stamp", "image_id", "frame")}
            result = attempt(_mark, tile_folder, row)
            yield keys | outcome(result)

    return Stage(run, results_for("marks"))


def _mark(tile_folder: Path, row: Row) -> Row | Failure:
    frame, mask = frame_of(tile_folder, row), None
    if row["mask_file"] is not None:
        [read] = isolation.isolated(
            tiling.masks_of, row["mask_file"], row["frame"], patience=isolation.PATIENCE_SECONDS
        )
        if isinstance(read, Failure):
            return read
        mask = read
        if row["stretch_mask"]:
            mask = cv2.resize(read.astype(np.uint8), frame.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    mark = placed(None if row["x"] is None else Box(*(int(row[side]) for side in BOX)), mask, frame.shape)
    if on_background(frame, mark.box, overview(frame)):
        raise InputError("the mark lies on empty background. Is y counted from the bottom, or the image mirrored?")
    identity = hashlib.sha256(f"{row['image_id']} {row['frame']} {astuple(mark.box)}".encode())
    stored = asdict(mark.box)
    if mark.mask is not None and mark.mask_box is not None:
        identity.update(str(astuple(mark.mask_box)).encode() + np.packbits(mark.mask).tobytes())
        stored |= {
            "mask_x": mark.mask_box.x,
            "mask_y": mark.mask_box.y,
            "mask": tiles.encode(mark.mask.astype(np.uint8)),
        }
    return stored | {"mark_id": identity.hexdigest()[:32]}
