"""Frames as lossless tiles: one frame is one row, and one Parquet row group."""

from __future__ import annotations

import hashlib
import math
import struct
import uuid
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from mammospark.imaging.overview import reduced

SCHEMA = pa.schema(
    {
        "image_id": pa.string(),
        "frame": pa.int32(),
        "shape": pa.list_(pa.int32()),
        "tile_size": pa.int32(),
        "overview": pa.binary(),
        "tiles": pa.list_(pa.binary()),
    }
)
TILE_SIZE = 256
FILE_BYTES = 256 << 20
FILE_FRAMES = 256
"""Whoever reads one frame parses the whole footer, which grows with the row groups."""
_HEADER = struct.Struct("<3s3I")
_ZSTD = pa.Codec("zstd", compression_level=1)


def encode(pixels: NDArray[Any]) -> bytes:
    """Differences between rows, folded so that small ones of either sign are small, in byte planes, then zstd.

    Differences wrap round in unsigned arithmetic, so any bit pattern comes back, floats included.

    >>> decode(encode(np.array([[-3, 7], [30000, -30000]], np.int16))).tolist()
    [[-3, 7], [30000, -30000]]
    """
    size = pixels.dtype.itemsize
    steps = np.array(pixels, order="C").view(f"u{size}")
    steps[1:] -= steps[:-1].copy()
    signed = steps.view(f"i{size}")
    folded = (signed << 1) ^ (signed >> (8 * size - 1))
    planes = np.ascontiguousarray(folded.reshape(-1).view(np.uint8).reshape(-1, size).T)
    header = _HEADER.pack(pixels.dtype.str.encode(), *(*pixels.shape, 0)[:3])
    return header + _ZSTD.compress(planes.reshape(-1).data, asbytes=True)


def decode(data: bytes | memoryview) -> NDArray[Any]:
    name, rows, columns, channels = _HEADER.unpack_from(data)
    dtype, shape = np.dtype(name.decode()), (rows, columns, channels) if channels else (rows, columns)
    raw = _ZSTD.decompress(memoryview(data)[_HEADER.size :], math.prod(shape) * dtype.itemsize)
    planes = np.frombuffer(raw, np.uint8).reshape(dtype.itemsize, *shape)
    folded = planes[-1].astype(f"u{dtype.itemsize}")
    for plane in planes[-2::-1]:
        folded <<= 8
        folded |= plane
    steps = (folded >> 1) ^ -(folded & 1)
    return np.cumsum(steps, axis=0, dtype=steps.dtype).view(dtype)


class Identity:
    """An image's id, which hashes its decoded frames in order, whatever file they came in."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def add(self, pixels: NDArray[Any]) -> None:
        self._digest.update(f"{pixels.dtype.str}{pixels.shape}".encode())
        self._digest.update(np.ascontiguousarray(pixels).data)

    @property
    def image_id(self) -> str:
        return self._digest.hexdigest()[:32]


def tile_frame(pixels: NDArray[Any], tile_size: int = TILE_SIZE) -> dict[str, Any]:
    """One frame's row, less its `image_id` and `frame`."""
    corners = ((y, x) for y in range(0, pixels.shape[0], tile_size) for x in range(0, pixels.shape[1], tile_size))
    tiles = [encode(pixels[y : y + tile_size, x : x + tile_size]) for y, x in corners]
    return {"shape": pixels.shape, "tile_size": tile_size, "overview": _overview(pixels), "tiles": tiles}


def tiled(frames: Iterable[NDArray[Any]], tile_size: int = TILE_SIZE) -> list[dict[str, Any]]:
    """The rows of one image."""
    identity, rows = Identity(), []
    for number, pixels in enumerate(frames):
        identity.add(pixels)
        rows.append({"frame": number} | tile_frame(pixels, tile_size))
    return [row | {"image_id": identity.image_id} for row in rows]


def _overview(pixels: NDArray[Any]) -> bytes | None:
    """A frame that is small enough is its own overview, and is not stored twice."""
    small = reduced(pixels)
    return None if small is pixels else encode(small)


class TileWriter:
    """Writes rows into new files of bounded size in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writer: pq.ParquetWriter | None = None
        self.name, self.size, self.groups = "", 0, 0

    def write(self, row: pa.Table) -> tuple[str, int]:
        """Returns the file's name and the row group."""
        if self.writer is None or self.size > FILE_BYTES or self.groups == FILE_FRAMES:
            self.close()
            self.name, self.size, self.groups = f"{uuid.uuid4().hex}.parquet", 0, 0
            self.writer = pq.ParquetWriter(
                self.folder / self.name, SCHEMA, compression="none", use_dictionary=False, write_statistics=False
            )
        self.writer.write_table(row)
        self.size += row.nbytes
        self.groups += 1
        return self.name, self.groups - 1

    def close(self) -> None:
        if self.writer is not None:
            self.writer.close()
            self.writer = None


def read_row(file: Path, row_group: int, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(file) as parquet:
        return parquet.read_row_group(row_group, columns, use_threads=False)


class TiledPixels:
    """A stored frame. It reads its own row group alone, and decodes only the tiles that a window touches."""

    def __init__(self, file: Path, row_group: int, shape: tuple[int, int]) -> None:
        self.file, self.row_group, self.shape = file, row_group, shape

    @cached_property
    def _stored(self) -> tuple[int, pa.BinaryArray]:
        row = read_row(self.file, self.row_group, ["tile_size", "tiles"])
        return row["tile_size"][0].as_py(), row["tiles"][0].values

    def __getitem__(self, window: tuple[slice, slice]) -> NDArray[Any]:
        size, tiles = self._stored
        (top, bottom, _), (left, right, _) = (part.indices(side) for part, side in zip(window, self.shape, strict=True))
        across = -(-self.shape[1] // size)
        pixels = None
        for y in range(top - top % size, bottom, size):
            for x in range(left - left % size, right, size):
                tile = decode(memoryview(tiles[y // size * across + x // size].as_buffer()))
                part = tile[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
                if pixels is None:
                    pixels = np.empty((bottom - top, right - left, *tile.shape[2:]), tile.dtype)
                row, column = max(y - top, 0), max(x - left, 0)
                pixels[row : row + part.shape[0], column : column + part.shape[1]] = part
        if pixels is None:
            raise IndexError(f"the window {window} is empty")
        return pixels

    @cached_property
    def overview(self) -> NDArray[Any]:
        data = read_row(self.file, self.row_group, ["overview"])["overview"][0].as_py()
        return self[:, :] if data is None else decode(data)
