"""A DICOM object's frames, one at a time."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder
from pydicom.pixels.decoders.base import Decoder
from pydicom.uid import UID, UncompressedTransferSyntaxes

from mammospark.formats.dicom import plugin
from mammospark.formats.dicom.parsing import UNDEFINED_LENGTH, PixelData
from mammospark.formats.pictures import eight_bit
from mammospark.records import InputError

GREY = ("MONOCHROME1", "MONOCHROME2")
_COLOUR = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_RCT", "YBR_ICT")
_PALETTE = "PALETTE COLOR"


def decode_frames(dataset: Dataset, data: PixelData, frames: int) -> Iterator[NDArray[Any]]:
    """Checks now that the encoding is one that can be read; decodes as the result is iterated."""
    syntax, photometric = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
    if syntax not in UncompressedTransferSyntaxes and not plugin.is_available(syntax):
        name = syntax.name if syntax.is_transfer_syntax else "private"
        raise InputError(f"the DICOM transfer syntax ({name}) is not read: export the image uncompressed")
    if photometric not in (*GREY, _PALETTE, *_COLOUR) or dataset.SamplesPerPixel != (
        3 if photometric in _COLOUR else 1
    ):
        raise InputError("the DICOM image's PhotometricInterpretation is not grey, palette, RGB or full-range YBR")
    if dataset.BitsAllocated not in (1, 8, 16):
        raise InputError("the DICOM image's BitsAllocated is not 8 or 16: export it with 16 bits or fewer")
    if not syntax.is_compressed:
        _check_length(dataset, data.length, frames)
    options = as_pixel_options(dataset, number_of_frames=frames, pixel_keyword="PixelData", pixel_vr=data.vr)
    options["planar_configuration"] = options.get("planar_configuration") or 0
    # Old equipment may keep its bits at the top of the word, which pydicom would cut off.
    high_bit = dataset.get("HighBit", 0) if photometric in GREY and not syntax.is_compressed else 0
    shift = high_bit + 1 - dataset.BitsStored if high_bit in range(dataset.BitsStored, dataset.BitsAllocated) else 0
    options["bits_stored"] += shift
    data.file.seek(data.start)
    label = "imagecodecs" if syntax.is_compressed else ""
    decoded = _decoder(syntax).iter_array(data.file, decoding_plugin=label, **options)
    if photometric == _PALETTE:
        palette = _palette(dataset)
        return (palette[frame] for frame, _ in decoded)
    return (frame >> shift if shift else frame for frame, _ in decoded)


def _check_length(dataset: Dataset, length: int, frames: int) -> None:
    """A little padding is common. Much more means a wrong size, which would shear the image or drop frames."""
    samples = 2 if dataset.PhotometricInterpretation == "YBR_FULL_422" else dataset.SamplesPerPixel
    in_frame = dataset.Rows * dataset.Columns * samples * dataset.BitsAllocated / 8
    if length == UNDEFINED_LENGTH or not 0 <= length - in_frame * frames < max(in_frame / 2, 2):
        raise InputError("the DICOM file is truncated or damaged: its pixels are not of the size that its header gives")


@cache
def _decoder(syntax: UID) -> Decoder:
    """A decoder of our own, so that other users of pydicom in this process see no change."""
    if not syntax.is_compressed:
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (plugin.__name__, "decode_frame"))
    return decoder


def _palette(dataset: Dataset) -> NDArray[np.uint8]:
    colours = apply_color_lut(np.arange(2**dataset.BitsAllocated), dataset)[:, :3]
    # pydicom minds the byte order of a segmented palette, but not of a plain one.
    if "RedPaletteColorLookupTableData" in dataset and not dataset.file_meta.TransferSyntaxUID.is_little_endian:
        colours = colours.byteswap()
    return eight_bit(colours)
