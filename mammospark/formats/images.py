"""Images and masks from a file's bytes. The content tells the format; the name is never looked at."""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammospark.formats import pictures
from mammospark.formats.header import Header, Image
from mammospark.records import InputError, Mask

__all__ = ["Header", "Image", "read_image", "read_mask"]

_PICTURES: dict[str, tuple[tuple[bytes, ...], Callable[[bytes], Image]]] = {
    "PNG": ((b"\x89PNG\r\n\x1a\n",), pictures.read_png),
    "JPEG": ((b"\xff\xd8\xff",), pictures.read_jpeg),
    "TIFF": ((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), pictures.read_tiff),
    "PGM": (tuple(kind + bytes([gap]) for kind in (b"P2", b"P5") for gap in b" \t\r\n#"), pictures.read_pgm),
    "BMP": ((b"BM",), pictures.read_bmp),
}
# Without the 128-byte preamble, DICOM starts with its first element, which is in group 2 or 8.
_BARE_DICOM = (b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00")
_IMAGE_COLUMN = re.compile(rb'(?:^|[,;\t\xbf])[ "]*image[ "]*(?:[,;\t\r]|$)', re.IGNORECASE | re.MULTILINE)


def read_image(data: bytes) -> Image:
    """The header now, and the frames as they are asked for. Either step raises `InputError` for an unusable file."""
    kind = _format(data)
    image = _open(data, kind, any_modality=False)
    without_alpha = (frame[..., 0] if frame.shape[2:] == (2,) else frame for frame in image.frames)
    return Image(image.header, (np.ascontiguousarray(frame) for frame in without_alpha))


def read_mask(data: bytes, frame: int = 0) -> Mask:
    """True where the file is neither zero nor transparent. `frame` chooses among several; a single one serves all."""
    kind = _format(data)
    image = _open(data, kind, any_modality=True)
    if 1 < image.header.frames <= frame:
        raise InputError(f"the mask has {image.header.frames} frames, counted from 0, and so no frame {frame}")
    pixels = next(islice(image.frames, frame if image.header.frames > 1 else 0, None))
    if kind == "JPEG":
        # Compression leaves faint ripples round the edge, which are not lesion.
        grey = image.header.greyscale(pixels)
        return grey > grey.max() / 2
    if pixels.ndim == 2:
        return pixels != 0
    if pixels.shape[2] == 3:
        return np.asarray(pixels.any(axis=2))
    coloured, opaque = np.asarray(pixels[..., :-1].any(axis=2)), pixels[..., -1] != 0
    if opaque.all() or not opaque.any():
        return coloured
    visible = coloured & opaque
    return visible if visible.any() else opaque  # the latter: painted in black on a clear layer


def _format(data: bytes) -> str:
    if not data:
        raise InputError("the file is empty")
    if data[128:132] == b"DICM" or data.startswith(_BARE_DICOM):
        return "DICOM"
    for kind, (signatures, _) in _PICTURES.items():
        # Two letters alone would take a table that starts with "BMI" for a bitmap.
        if data.startswith(signatures) and (kind != "BMP" or data[15:18] == bytes(3)):
            return kind
    is_zip = data.startswith(b"PK\x03\x04")
    is_workbook = (is_zip and b"xl/workbook" in data[-65536:]) or data.startswith(b"\xd0\xcf\x11\xe0")
    is_table = b"\0" not in data[:4096] and _IMAGE_COLUMN.search(data[:4096])
    if is_workbook or is_table or data.startswith(b"PAR1"):
        raise InputError("not an image. If it is a manifest, name it as a source itself, instead of its folder")
    if is_zip:
        raise InputError("not an image but a zip archive: unpack it first")
    raise InputError("not an image in a format that is read: DICOM, PNG, JPEG, TIFF, PGM or BMP")


def _open(data: bytes, kind: str, any_modality: bool) -> Image:
    with _decoding(kind):
        if kind == "DICOM":
            from mammospark.formats.dicom.reader import read_dicom  # pydicom is slow to import

            image = read_dicom(data, any_modality)
        else:
            image = _PICTURES[kind][1](data)
    return Image(image.header, _checked(image, kind))


def _checked(image: Image, kind: str) -> Iterator[NDArray[Any]]:
    """As many frames as the header says, of the size that it says."""
    header = image.header
    for index in range(header.frames):
        with _decoding(kind):
            frame = next(image.frames, None)
        if frame is None:
            raise InputError(f"the {kind} file ends after {index} of its {header.frames} frames: it is truncated")
        if frame.shape[:2] != (header.rows, header.columns) or frame.shape[2:] not in ((), (2,), (3,), (4,)):
            raise InputError(f"the {kind} file is damaged: its pixels are not of the size that its header gives")
        yield frame.astype(frame.dtype.newbyteorder("="), copy=False)


@contextmanager
def _decoding(kind: str) -> Iterator[None]:
    """Libraries quote header values in their warnings, logs and errors, so none of these may get out."""
    loggers = [logging.getLogger(name) for name in ("pydicom", "tifffile", "imagecodecs")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise InputError(f"the {kind} file is truncated or damaged ({type(error).__name__}): copy it again") from None
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
