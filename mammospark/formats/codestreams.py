"""What a JPEG, JPEG-LS or JPEG 2000 stream says of itself, and whether it is whole."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from mammospark.records import InputError

_START_OF_SCAN = 0xDA
_START_OF_TILE = b"\xff\x90"
_END = b"\xff\xd9"
_LOSSLESS = 0xC3
# C4, C8 and CC lie among the start-of-frame markers but are none. F7 is JPEG-LS's.
_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_CUT_SHORT = "the compressed pixels stop before their end: the file is truncated, so copy it again"


@dataclass(frozen=True)
class Layout:
    rows: int
    columns: int
    channels: int
    bits: int
    lossless_jpeg: bool = False


def jpeg_layout(data: bytes) -> Layout:
    """Also refuses a stream with no end marker, whose missing part libjpeg would silently fill with grey."""
    at, layout = 2, None
    while 0 <= (at := data.find(b"\xff", at)) < len(data) - 10:
        marker = data[at + 1]
        if marker == 0xFF:  # a fill byte
            at += 1
            continue
        if marker in _START_OF_FRAME:
            bits, rows, columns, channels = struct.unpack_from(">BHHB", data, at + 4)
            layout = Layout(rows, columns, channels, bits, marker == _LOSSLESS)
        elif marker == _START_OF_SCAN:
            # Searching from here passes over the end marker of an embedded thumbnail.
            if layout and data.rfind(_END, at) > 0:
                return layout
            break
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    raise InputError(_CUT_SHORT)


def decode_jpeg(data: bytes, layout: Layout, colour_space: str | None = None) -> NDArray[Any]:
    """Colour becomes RGB, unless a `colour_space` is named: then the channels are left as they are stored."""
    decode = partial(imagecodecs.jpeg8_decode, colorspace=colour_space, outcolorspace=colour_space)
    pixels: NDArray[Any] = decode(data)
    # A stream that was cut and then closed ends in mid-grey. So might a whole one, but more data would not change that.
    if (pixels[-1, -1] == 2 ** (layout.bits - 1)).all():
        end = data.rfind(_END)
        if not np.array_equal(pixels, decode(data[:end] + bytes(range(255)) * 16 + _END)):
            raise InputError(_CUT_SHORT)
    return pixels


def jpeg2000_layout(data: bytes) -> Layout:
    """Also refuses a stream whose tiles are not all there: any first part would decode, as a blurred image."""
    at = data.find(b"\xff\x4f\xff\x51")
    if not 0 <= at < len(data) - 45:
        raise InputError(_CUT_SHORT)
    right, bottom, left, top, channels, depth = struct.unpack_from(">4I16xHB", data, at + 8)
    at += 2
    while (marker := data[at : at + 2]) != _END:
        if not marker.startswith(b"\xff"):
            raise InputError(_CUT_SHORT)
        if marker == _START_OF_TILE:  # a length of 0 means up to the end marker
            at += int.from_bytes(data[at + 6 : at + 10]) or max(data.rfind(_END) - at, 1)
        else:
            at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return Layout(bottom - top, right - left, channels, (depth & 0x7F) + 1)
