"""What a JPEG, JPEG-LS or JPEG 2000 stream says of itself, read before it is decoded."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from mammospark.records import InputError

_START_OF_SCAN = 0xDA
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


def jpeg2000_layout(data: bytes) -> Layout:
    """Also refuses a stream with no end marker: JPEG 2000 decodes any first part of itself, as a blurred image."""
    at = data.find(b"\xff\x4f\xff\x51")
    if not 0 <= at < len(data) - 45 or _END not in data.rstrip(b"\0")[-8:]:
        raise InputError(_CUT_SHORT)
    right, bottom, left, top, channels, depth = struct.unpack_from(">4I16xHB", data, at + 8)
    return Layout(bottom - top, right - left, channels, (depth & 0x7F) + 1)
