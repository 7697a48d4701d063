"""DICOM's grey-level pipeline (PS3.3 C.11: rescale or table, window or table, inversion) as one curve."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammospark.formats.dicom.attributes import Attributes
from mammospark.records import Greyscale

_Values = NDArray[np.float64]
_KNOTS = 250


def has_window(attributes: Attributes) -> bool:
    return bool(_window(attributes) or attributes.items("VOILUTSequence"))


def greyscale(attributes: Attributes, lowest: int, highest: int) -> Greyscale:
    """For a grey image whose stored values can run from `lowest` to `highest`. A table is preferred to a window."""
    slope, intercept = attributes.number("RescaleSlope") or 1.0, attributes.number("RescaleIntercept") or 0.0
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
    stored, grey = _with_black_padding(stored, grey, attributes, signed=lowest < 0)
    return Greyscale(tuple(stored.tolist()), tuple(grey.tolist()))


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


def _with_black_padding(
    stored: _Values, grey: _Values, attributes: Attributes, signed: bool
) -> tuple[_Values, _Values]:
    """Padding is no tissue, so it is black wherever the window would put it."""
    ends = attributes.numbers("PixelPaddingValue")[:1]
    if not ends:
        return stored, grey
    ends += attributes.numbers("PixelPaddingRangeLimit")[:1]
    ends = [end - 2**16 if signed and end >= 2**15 else end for end in ends]
    low, high = min(ends), max(ends)
    if not np.interp([low, high], stored, grey).any():
        return stored, grey
    knots = np.union1d(stored[(stored < low - 1) | (stored > high + 1)], [low - 1, low, high, high + 1])
    return knots, np.where((low <= knots) & (knots <= high), 0, np.interp(knots, stored, grey))
