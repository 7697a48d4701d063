"""Images and masks from a file or its bytes. The content tells the format; the name is never looked at."""

from __future__ import annotations

import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from mammospark.formats import pictures
from mammospark.formats.guarded import GuardedFile
from mammospark.formats.header import Header, Image
from mammospark.records import Damaged, InputError, Mask, Skipped

__all__ = ["Header", "Image", "read_image", "read_mask"]

_SIGNATURES = {
    "PNG": (b"\x89PNG\r\n\x1a\n",),
    "JPEG": (b"\xff\xd8\xff",),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "PGM": tuple(kind + bytes([gap]) for kind in (b"P2", b"P5") for gap in b" \t\r\n#"),
    "BMP": (b"BM",),
}
_READ_WHOLE: dict[str, Callable[[bytes], Image]] = {
    "PNG": pictures.read_png,
    "JPEG": pictures.read_jpeg,
    "PGM": pictures.read_pgm,
    "BMP": pictures.read_bmp,
}
# Without the 128-byte preamble, DICOM starts with its first element, which is in group 2 or 8.
_BARE_DICOM = (b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00")
# GIF, WebP, JPEG 2000 as a file and as a stream, HEIF and AVIF, PPM, NRRD.
_OTHER_IMAGES = re.compile(rb"GIF8[79]a|RIFF....WEBP|....jP  |\xff\x4f\xff\x51|....ftyp(?:hei|avi)|P[36]\s|NRRD", re.S)
# zip, gzip, 7-Zip, RAR, tar.
_ARCHIVES = re.compile(rb"PK\x03\x04|\x1f\x8b\x08|7z\xbc\xaf|Rar!\x1a|.{257}ustar", re.S)
_OFFICE = re.compile(rb"PK\x03\x04.{26}(?:\[Content_Types]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0", re.S)
_IMAGE_COLUMN = re.compile(rb'(?:^|[,;\t\xbf])[ "]*image[ "]*(?:[,;\t\r]|$)', re.IGNORECASE | re.MULTILINE)


def read_image(data: bytes | BinaryIO) -> Image:
    """The header now, and the frames as they are asked for. A file must be seekable, and stay open until then.

    Either step raises `InputError` for an unusable file: `Skipped` for a sound one that is no breast image, and
    `Damaged` where the header told whose view it is. An `OSError` from the file itself passes through.
    """
    _, image = _open(data, is_mask=False)
    without_alpha = (frame[..., 0] if frame.shape[2:] == (2,) else frame for frame in image.frames)
    return Image(image.header, (np.ascontiguousarray(frame) for frame in without_alpha))


def read_mask(data: bytes | BinaryIO, frame: int = 0) -> Mask:
    """True where the file is neither zero nor transparent. `frame` chooses among several; a single one serves all."""
    file_format, image = _open(data, is_mask=True)
    if 1 < image.header.frames <= frame:
        raise InputError(f"the mask has {image.header.frames} frames, counted from 0, and so no frame {frame}")
    pixels = next(islice(image.frames, frame if image.header.frames > 1 else 0, None))
    if file_format == "JPEG":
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


def format_of(start: bytes) -> str:
    """A file's format, from its first 4096 bytes."""
    if not start:
        raise InputError("the file is empty")
    if start[128:132] == b"DICM" or start.startswith(_BARE_DICOM):
        return "DICOM"
    for name, signatures in _SIGNATURES.items():
        # Two letters alone would take a table that starts with "BMI" for a bitmap.
        if start.startswith(signatures) and (name != "BMP" or not any(start[15:18])):
            return name
    beginnings = (bytes(128) + b"DICM", *_BARE_DICOM, *(each for known in _SIGNATURES.values() for each in known))
    if any(beginning.startswith(start) for beginning in beginnings):
        raise InputError("the file is truncated: copy it again")
    if _OFFICE.match(start) or start.startswith(b"PAR1") or (b"\0" not in start and _IMAGE_COLUMN.search(start)):
        raise Skipped("not an image. If it is a manifest, name it as a source itself, instead of its folder")
    # These two may well hold mammograms, which must not go missing quietly.
    if _ARCHIVES.match(start):
        raise InputError("not an image but an archive (gzip, tar, a zip inside a zip or the like): unpack it first")
    refusal = InputError if _OTHER_IMAGES.match(start) else Skipped
    raise refusal("not an image in a format that is read: DICOM, PNG, JPEG, TIFF, PGM or BMP")


def _open(data: bytes | BinaryIO, is_mask: bool) -> tuple[str, Image]:
    file = GuardedFile(io.BytesIO(data) if isinstance(data, bytes | bytearray | memoryview) else data)
    facts: dict[str, Any] = {}
    with decoding("image", file, facts):
        file_format = format_of(file.read(4096))
    file.seek(0)
    with decoding(file_format, file, facts):
        if file_format == "DICOM":
            from mammospark.formats.dicom.reader import read_dicom  # pydicom is slow to import

            image = read_dicom(cast(BinaryIO, file), facts, is_mask)
        elif file_format == "TIFF":
            image = pictures.read_tiff(cast(BinaryIO, file))
        else:
            image = _READ_WHOLE[file_format](file.read())
    return file_format, Image(image.header, _checked(image, file_format, file, facts))


def _checked(image: Image, name: str, file: GuardedFile, facts: dict[str, Any]) -> Iterator[NDArray[Any]]:
    """As many frames as the header says, of the size that it says."""
    header = image.header
    for index in range(header.frames):
        with decoding(name, file, facts):
            frame = next(image.frames, None)
            if frame is None:
                raise InputError(f"the {name} file ends after {index} of its {header.frames} frames: it is truncated")
            if frame.shape[:2] != (header.rows, header.columns) or frame.shape[2:] not in ((), (2,), (3,), (4,)):
                raise InputError(f"the {name} file is damaged: its pixels are not of the size that its header gives")
        yield frame.astype(frame.dtype.newbyteorder("="), copy=False)


@contextmanager
def decoding(name: str, file: GuardedFile, facts: dict[str, Any]) -> Iterator[None]:
    """Sorts whatever goes wrong into the file's own fault, `Skipped`, `Damaged` and any other `InputError`."""
    try:
        with silenced():
            yield
    except Skipped as refusal:
        raise Skipped(str(refusal), facts) from None
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        unexplained = f"the {name} file is truncated or damaged ({type(error).__name__}): copy it again"
        message = str(error) if isinstance(error, InputError) else unexplained
        raise (Damaged(message, facts) if facts else InputError(message)) from None
    finally:
        if file.fault:  # also where a library swallowed it, and went on with what it had
            raise file.fault from None


@contextmanager
def silenced() -> Iterator[None]:
    """Libraries quote header values in their warnings, logs and errors, so none of these may get out."""
    loggers = [logging.getLogger(name) for name in ("pydicom", "highdicom", "tifffile", "imagecodecs")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
