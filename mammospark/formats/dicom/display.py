"""DICOM's grey-level pipeline (PS3.3 C.11: rescale or table, window or table, inversion) as one curve."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammospark.formats.dicom.attributes import Attributes
from mammospark.formats.header import white_level
from mammospark.records import Greyscale

_Values = NDArray[np.float64]
_KNOTS = 250


def has_curve(attributes: Attributes) -> bool:
    """Whether the header itself says what is black and what is white."""
    return bool(_window(attributes) or attributes.items("VOILUTSequence") or attributes.items("ModalityLUTSequence"))


def rescale(attributes: Attributes) -> tuple[float, float]:
    return attributes.number("RescaleSlope") or 1.0, attributes.number("RescaleIntercept") or 0.0


def used_range(attributes: Attributes, frames: Iterable[NDArray[Any]]) -> tuple[int, int]:
    """The least usual depth that holds all pixels but the padding."""
    padding, lowest, brightest = _padding(attributes), 0, 0
    for frame in frames:
        tissue = frame if padding is None else frame[(frame < padding[0]) | (frame > padding[1])]
        lowest, brightest = min(lowest, int(tissue.min(initial=0))), max(brightest, int(tissue.max(initial=0)))
    return lowest, lowest + white_level(brightest - lowest)


def greyscale(attributes: Attributes, lowest: int, highest: int) -> Greyscale:
    """For a grey image whose stored values can run from `lowest` to `highest`. A table is preferred to a window."""
    slope, intercept = rescale(attributes)
    modality_tables, tables = attributes.items("ModalityLUTSequence"), attributes.items("VOILUTSequence")
    window = _window(attributes)
    sigmoid = attributes.text("VOILUTFunction") == "SIGMOID"
    big_endian = attributes.dataset.original_encoding[1] is False

    if modality_tables or tables or (window and sigmoid):
        stored = np.arange(lowest, highest + 1, dtype=float)
        if modality_tables:
            values, top = _look_up(stored, modality_tables[0], big_endian)
        else:
            values, top = stored * slope + intercept, 1
        if tables:
            values, top = _look_up(values, tables[0], big_endian)
            grey = values / top
        elif window and sigmoid:
            grey = 0.5 + 0.5 * np.tanh((values - sum(window) / 2) * 2 / (window[1] - window[0]))
        else:
            grey = np.interp(values, window or (0, top), (0, 1))
        stored, grey = _thinned(stored, grey)
    else:
        stored = np.sort((np.array(window) - intercept) / slope) if window else np.array([lowest, highest], float)
        grey = np.array([0.0, 1.0] if slope > 0 else [1.0, 0.0])

    # PresentationLUTShape INVERSE only says again what MONOCHROME1 says.
    if attributes.text("PhotometricInterpretation") == "MONOCHROME1":
        grey = 1 - grey
    return Greyscale(tuple(stored.tolist()), tuple(grey.tolist()))


def without_padding(attributes: Attributes, curve: Greyscale, frames: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Padding is no tissue, so it gets the darkest value. Left as it is, a shrunken copy would mix it into the skin."""
    padding = _padding(attributes)
    black = np.floor(curve.stored[0]) if curve.grey[0] <= curve.grey[-1] else np.ceil(curve.stored[-1])
    for frame in frames:
        if padding is not None and np.interp(padding, curve.stored, curve.grey).any():
            limits = np.iinfo(frame.dtype)
            frame[(padding[0] <= frame) & (frame <= padding[1])] = np.clip(black, limits.min, limits.max)
        yield frame


def _window(attributes: Attributes) -> tuple[float, float] | None:
    """The lower and upper edge of the first window."""
    centre, width = attributes.number("WindowCenter"), attributes.number("WindowWidth")
    if centre is None or width is None:
        return None
    # The default function, LINEAR, counts whole levels: centre 2048 and width 4096 mean 0 to 4095.
    last = 0 if attributes.text("VOILUTFunction") in ("LINEAR_EXACT", "SIGMOID") else 1
    return (centre - width / 2, centre + width / 2 - last) if width > last else None


def _look_up(values: _Values, table: Attributes, big_endian: bool) -> tuple[_Values, int]:
    """The table's output, and the highest output that its depth allows."""
    count, first, bits = map(int, table.numbers("LUTDescriptor"))
    count = count % 2**16 or 2**16
    data = table.values("LUTData")
    entries: NDArray[Any]
    if isinstance(data[0], bytes):
        packed = bits == 8 and len(data[0]) < 2 * count
        entries = np.frombuffer(data[0], "u1" if packed else ">u2" if big_endian else "<u2", count)
    else:
        entries = np.array(data) % 2**16
    if first >= 2**15 and values.min() < 0:  # signed, but written as unsigned
        first -= 2**16
    top = 2 ** max(min(bits, 16), int(entries.max()).bit_length(), 1) - 1
    return np.interp(values, first + np.arange(len(entries)), entries), top


def _thinned(stored: _Values, grey: _Values) -> tuple[_Values, _Values]:
    """Drop the flat ends, and keep knots at even steps along the rest of the curve."""
    changing = np.flatnonzero(np.diff(np.round(grey, 5)))
    if not changing.size:
        return stored[[0, -1]], grey[[0, -1]]
    stored, grey = stored[changing[0] : changing[-1] + 2], grey[changing[0] : changing[-1] + 2]
    if len(stored) <= _KNOTS + 6:
        return stored, grey
    along = np.cumsum(np.abs(np.diff(grey, prepend=grey[0])) + 1 / len(stored))
    kept = np.unique(np.searchsorted(along, np.linspace(along[0], along[-1], _KNOTS)))
    return stored[kept], grey[kept]


def _padding(attributes: Attributes) -> tuple[float, float] | None:
    """The lowest and highest stored value that is no part of the image (PS3.3 C.7.5.1.1.2)."""
    ends = attributes.numbers("PixelPaddingValue")[:1]
    if not ends:
        return None
    ends += attributes.numbers("PixelPaddingRangeLimit")[:1]
    ends = [end - 2**16 if attributes.number("PixelRepresentation") and end >= 2**15 else end for end in ends]
    return min(ends), max(ends)
