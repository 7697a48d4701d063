"""imagecodecs as a pydicom decoding plugin. pydicom asks for the three public names here."""

from __future__ import annotations

import struct
from itertools import pairwise
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner

from mammospark.formats.codestreams import decode_jpeg, jpeg2000_layout, jpeg_layout

_JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)

DECODER_DEPENDENCIES = dict.fromkeys((*_JPEG, *_JPEG_LS, *_JPEG_2000, uid.RLELossless), ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode_frame(data: bytes, runner: DecodeRunner) -> bytearray:
    """One frame's samples. YBR stays YBR for pydicom to convert, except JPEG 2000's own colour transforms."""
    if runner.transfer_syntax == uid.RLELossless:
        _check_rle(data, runner.samples_per_pixel * runner.pixel_dtype.itemsize)
        runner.set_option("planar_configuration", 1)
        return bytearray(imagecodecs.dicomrle_decode(data, runner.pixel_dtype))
    runner.set_option("planar_configuration", 0)
    return bytearray(np.ascontiguousarray(_decode(data, runner), runner.pixel_dtype).data)


def _check_rle(data: bytes, segments: int) -> None:
    """The header (PS3.5 G.5) counts the segments and says where each starts. The decoder would crash on a wrong one."""
    count, *starts = struct.unpack_from("<16I", data)
    if count != segments or any(start >= end for start, end in pairwise([63, *starts[:count], len(data)])):
        raise ValueError("the frame's segments are not where its header says")


def _decode(data: bytes, runner: DecodeRunner) -> NDArray[Any]:
    syntax = runner.transfer_syntax
    layout = jpeg2000_layout(data) if syntax in _JPEG_2000 else jpeg_layout(data)
    # The size limit was checked against the header, so the stream must not be another size.
    if (layout.rows, layout.columns, layout.channels) != (runner.rows, runner.columns, runner.samples_per_pixel):
        raise ValueError("the compressed frame is not of the header's size")
    if layout.bits > runner.bits_allocated:
        raise ValueError("the compressed frame is deeper than the header says")
    if runner.pixel_representation:
        # pydicom takes the stream's top bit for the sign, but encoders often state 16 bits for 12.
        runner.set_option(
            "j2k_precision" if syntax in _JPEG_2000 else "jls_precision", min(layout.bits, runner.bits_stored)
        )
    if syntax in _JPEG_2000:
        # For HTJ2K too: htj2k_decode swallows the error in a damaged block, and returns an unfinished image.
        return imagecodecs.jpeg2k_decode(data, planar=False, numthreads=1)
    if syntax in _JPEG_LS:
        return imagecodecs.jpegls_decode(data)
    try:
        return decode_jpeg(data, layout, "RGB" if layout.channels == 3 else None)
    except imagecodecs.Jpeg8Error:
        if not layout.lossless_jpeg:
            raise
        return imagecodecs.jpegsof3_decode(data)  # takes the irregular Huffman tables of older equipment
