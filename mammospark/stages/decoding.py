"""Source files to tiles, and claimed marks to checked ones."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
import pyarrow as pa

from mammospark.formats import tiles
from mammospark.formats.images import read_image, read_mask
from mammospark.imaging.marks import on_background, placed
from mammospark.imaging.overview import overview
from mammospark.lake.tables import BOX, COLUMNS, HEADER
from mammospark.records import Box, Failure, InputError, attempt
from mammospark.stages.loading import frame_of
from mammospark.stages.stage import Row, Stage, outcome, results_for

_PLACES = {"places": pa.list_(pa.struct({"file": pa.string(), "row_group": pa.int32()}))}


def decode_files(folder: Path) -> Stage:
    """Rows of `files`, with the `places` in `folder` of each frame's tiles.

    The task writes the tiles itself: sent through the JVM they cost a fifth of the speed and twice the memory.
    """

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        with closing(tiles.TileWriter(folder)) as writer:
            for row in rows:
                decoded = attempt(_decoded, Path(row["source"]))
                if isinstance(decoded, Failure):
                    yield row | outcome(decoded)
                    continue
                # Outside `attempt`: a full disk is the job's failure, and not this file's.
                facts, frames = decoded
                places = [writer.write(pa.Table.from_pylist([frame], tiles.SCHEMA)) for frame in frames]
                yield row | facts | {"places": [{"file": file, "row_group": group} for file, group in places]}

    return Stage(run, pa.schema(COLUMNS["files"] | _PLACES))


def _decoded(source: Path) -> tuple[Row, list[Row]]:
    if "\\udc" in str(source) and not source.exists():
        raise InputError("its path is not valid UTF-8; rename it")
    image = read_image(source.read_bytes())
    header, frames = image.header, tiles.tiled(image.frames)
    facts = {name: getattr(header, name, None) for name in (*HEADER, "rows", "columns", "frames", "spacing_source")}
    if header.spacing is not None:
        facts |= {"row_spacing_mm": header.spacing.row_mm, "column_spacing_mm": header.spacing.column_mm}
    curve = json.dumps([[float(knot) for knot in knots] for knots in astuple(header.greyscale)])
    facts |= {"greyscale": curve, "greyscale_id": hashlib.sha256(curve.encode()).hexdigest()[:16]}
    return facts | {"image_id": frames[0]["image_id"]}, frames


def check_marks(tile_folder: Path) -> Stage:
    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            yield {key: row[key] for key in ("claim", "mask_stamp", "image_id", "frame")} | outcome(
                attempt(_mark, tile_folder, row)
            )

    return Stage(run, results_for("marks"))


def _mark(tile_folder: Path, row: Row) -> Row:
    frame = frame_of(tile_folder, row)
    box = None if row["x"] is None else Box(*(int(row[side]) for side in BOX))
    mark = placed(box, None if row["mask_file"] is None else _mask(Path(row["mask_file"]), row["frame"]), frame.shape)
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


def _mask(file: Path, frame: int) -> np.ndarray:
    try:
        return read_mask(file.read_bytes(), frame)
    except FileNotFoundError:
        raise InputError(f"there is no mask file {file}; paths are relative to the manifest") from None
    except InputError as error:
        raise InputError(f"the mask {file.name}: {error}") from None
