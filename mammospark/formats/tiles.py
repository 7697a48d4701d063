"""Frames as lossless tiles: one frame is one row, and one Parquet row group."""

from __future__ import annotations

import hashlib
import math
import struct
import uuid
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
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
    bits = _as_bits(np.array(pixels, order="C"))
    planes = np.empty((bits.itemsize, *bits.shape), np.uint8)
    _split(bits, planes)
    header = _HEADER.pack(pixels.dtype.str.encode(), *(*pixels.shape, 0)[:3])
    return header + _ZSTD.compress(planes.reshape(-1).data, asbytes=True)


def decode(data: bytes | memoryview) -> NDArray[Any]:
    dtype, shape = _layout(data)
    pixels = np.empty(shape, dtype)
    _decode_into(pixels, data, np.s_[0:, 0:])
    return pixels


def _layout(data: bytes | memoryview) -> tuple[np.dtype[Any], tuple[int, ...]]:
    name, rows, columns, channels = _HEADER.unpack_from(data)
    return np.dtype(name.decode()), (rows, columns, channels) if channels else (rows, columns)


def _decode_into(pixels: NDArray[Any], data: bytes | memoryview, window: tuple[slice, slice]) -> None:
    dtype, shape = _layout(data)
    # The kernel checks no index, so a damaged header must stop here.
    if (dtype, shape) != (pixels.dtype, pixels[window].shape):
        raise ValueError(f"a stored tile of {shape} {dtype} does not fit its frame")
    raw = _ZSTD.decompress(memoryview(data)[_HEADER.size :], math.prod(shape) * dtype.itemsize)
    planes = np.frombuffer(raw, np.uint8).reshape(dtype.itemsize, shape[0], math.prod(shape[1:]))
    _join(planes, _as_bits(pixels), window[0].start, window[1].start * math.prod(shape[2:]))


def _as_bits(pixels: NDArray[Any]) -> NDArray[Any]:
    """A view of a contiguous array as rows of unsigned integers."""
    return pixels.reshape(len(pixels), math.prod(pixels.shape[1:])).view(f"u{pixels.itemsize}")


@numba.njit(cache=True)
def _split(bits: NDArray[Any], planes: NDArray[np.uint8]) -> None:
    one, sign = np.uint64(1), np.uint64(8 * len(planes) - 1)
    above, steps = np.zeros(bits.shape[1], bits.dtype), np.zeros(bits.shape[1], bits.dtype)
    for y in range(len(bits)):
        row = bits[y]
        for x in range(len(row)):
            steps[x], above[x] = row[x] - above[x], row[x]
        for x in range(len(row)):
            steps[x] = (steps[x] << one) ^ (np.uint64(0) - (steps[x] >> sign))
        for byte in range(len(planes)):
            plane = planes[byte, y]
            for x in range(len(row)):
                plane[x], steps[x] = steps[x], steps[x] >> np.uint64(8)


@numba.njit(cache=True)
def _join(planes: NDArray[np.uint8], bits: NDArray[Any], top: int, left: int) -> None:
    one = np.uint64(1)
    sums, steps = np.zeros(planes.shape[2], bits.dtype), np.zeros(planes.shape[2], bits.dtype)
    for y in range(planes.shape[1]):
        # The last row's bytes leave at the top as this row's come in.
        for byte in range(len(planes) - 1, -1, -1):
            plane = planes[byte, y]
            for x in range(len(plane)):
                steps[x] = (steps[x] << np.uint64(8)) | plane[x]
        row = bits[top + y, left:]
        for x in range(len(steps)):
            sums[x] += (steps[x] >> one) ^ (np.uint64(0) - (steps[x] & one))
            row[x] = sums[x]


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
    """A stored frame. It reads its own row group alone, and decodes a tile once, when a window first touches it.

    Windows are read-only views.
    """

    def __init__(self, file: Path, row_group: int, shape: tuple[int, int]) -> None:
        self.file, self.row_group, self.shape = file, row_group, shape

    @cached_property
    def _stored(self) -> tuple[int, dict[int, memoryview], NDArray[Any]]:
        """The tile size, the tiles not yet decoded, and the frame, which takes memory only as it is filled."""
        row = read_row(self.file, self.row_group, ["tile_size", "tiles"])
        tiles = {number: memoryview(tile.as_buffer()) for number, tile in enumerate(row["tiles"][0].values)}
        size, (dtype, shape) = row["tile_size"][0].as_py(), _layout(tiles[0])
        if len(tiles) != math.prod(-(-side // size) for side in self.shape):
            raise ValueError(f"the stored frame is not {self.shape[0]} by {self.shape[1]} pixels")
        return size, tiles, np.empty((*self.shape, *shape[2:]), dtype)

    def __getitem__(self, window: tuple[slice, slice]) -> NDArray[Any]:
        size, waiting, pixels = self._stored
        (top, bottom, _), (left, right, _) = (part.indices(side) for part, side in zip(window, self.shape, strict=True))
        if top >= bottom or left >= right:
            raise IndexError(f"the window {window} is empty")
        across = -(-self.shape[1] // size)
        for y in range(top - top % size, bottom, size):
            for x in range(left - left % size, right, size):
                if (number := y // size * across + x // size) in waiting:
                    _decode_into(pixels, waiting[number], np.s_[y : y + size, x : x + size])
                    del waiting[number]
        view = pixels[top:bottom, left:right]
        view.flags.writeable = False
        return view

    @cached_property
    def overview(self) -> NDArray[Any]:
        data = read_row(self.file, self.row_group, ["overview"])["overview"][0].as_py()
        return self[:, :] if data is None else decode(data)
