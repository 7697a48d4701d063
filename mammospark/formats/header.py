"""What every reader gives back, and the limits on an image's size."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from mammospark.records import Greyscale, InputError, Modality, Spacing

MAX_FRAME_PIXELS = 150_000_000
MAX_FRAMES = 10_000
MAX_FILE_PIXELS = 5_000_000_000
MAX_READ_BYTES = 1_250_000_000
"""Of a picture file, or of one frame: the largest frame with four channels of 16 bits fits."""

_PLACEHOLDER = re.compile(
    r"[\W_0]*|x+|anon|anonymous|anonymi[sz]ed|de-?identified|removed|redacted|unknown|none|null|nan|n[/.]?a\.?"
    r"|not[ _]?available|(?:no[ _]?|patient[ _]?)?id|(?:(?:anonymous|unknown)[ _]?)?patient|dummy",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    """All that is kept of a file's header. It has no names, birth dates or free text."""

    rows: int
    columns: int
    frames: int
    greyscale: Greyscale
    modality: Modality | None = None
    patient_id: str | None = None
    study_id: str | None = None
    study_date: datetime.date | None = None
    laterality: Literal["L", "R"] | None = None
    view: str | None = None
    spacing: Spacing | None = None
    spacing_source: str | None = None
    series_id: str | None = None
    slice_position_mm: float | None = None
    """Of the first frame, along the direction in which the frames follow each other."""
    slice_distance_mm: float | None = None
    issuer: str | None = None
    """Who gave out `patient_id`."""
    device: str | None = None
    """Manufacturer and model."""
    kind: str | None = None
    """One of `records.KINDS`."""
    instance_id: str | None = None
    """By which a damaged file is known when it is sent again."""


@dataclass(frozen=True)
class Image:
    """`frames` decodes stored values as it is iterated: rows x columns, and x 3 (RGB) or x 4 (RGBA) if coloured."""

    header: Header
    frames: Iterator[NDArray[Any]]


def named_patient(text: str | None) -> str | None:
    """The identifier, or None for what anonymisers write for everyone alike, which would make them all one person.

    >>> [named_patient(text) for text in (" 007 ", "ANON12", "", "Anonymous", "000", "N/A")]
    ['007', 'ANON12', None, None, None, None]
    """
    text = (text or "").strip()
    return None if _PLACEHOLDER.fullmatch(text) else text


def check_size(rows: int, columns: int, frames: int = 1) -> None:
    """Refuse a size that no breast image has, before memory is spent on it."""
    if min(rows, columns, frames) < 1:
        raise InputError(f"the header gives {frames} frame(s) of {columns} x {rows} pixels, which is no image")
    if rows * columns > MAX_FRAME_PIXELS:
        raise InputError(
            f"the header claims {columns} x {rows} pixels, past the limit of {MAX_FRAME_PIXELS // 10**6} megapixels"
        )
    if frames > MAX_FRAMES or rows * columns * frames > MAX_FILE_PIXELS:
        raise InputError(
            f"the header claims {frames} frames of {columns} x {rows} pixels, past the limit of {MAX_FRAMES} frames "
            f"and {MAX_FILE_PIXELS // 10**9} gigapixels for one file"
        )


def white_level(brightest: float) -> int:
    """White in samples whose true depth is not stated: the top of the least usual depth that holds them.

    >>> white_level(3100), white_level(4096)
    (4095, 16383)
    """
    return next((2**bits - 1 for bits in (8, 10, 12, 14, 16) if brightest < 2**bits), int(brightest))
