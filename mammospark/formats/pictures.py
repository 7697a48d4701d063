"""PNG, JPEG, TIFF, PGM and BMP files. They say nothing of the patient, and their dots per inch are not a spacing."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from mammospark.formats.codestreams import decode_jpeg, jpeg_layout
from mammospark.formats.header import MAX_FRAMES, Header, Image, check_size, white_level
from mammospark.records import Greyscale, InputError

_PGM_GAP = rb"(?:\s|#[^\r\n]*+)++"
_PGM_HEADER = re.compile(rb"P([25])" + (_PGM_GAP + rb"(\d{1,9})") * 3 + rb"\s")


def read_png(data: bytes) -> Image:
    """Grey with alpha keeps its alpha, as a second channel."""
    columns, rows, bits = struct.unpack_from(">IIB", data, 16)
    return _single(rows, columns, lambda: imagecodecs.png_decode(data), white=None if bits == 16 else 255)


def read_jpeg(data: bytes) -> Image:
    layout = jpeg_layout(data)
    if layout.channels not in (1, 3):
        raise InputError("the JPEG file is in printing colours (CMYK): save it as grey or RGB")
    white = None if layout.bits == 16 else 2**layout.bits - 1
    return _single(layout.rows, layout.columns, lambda: decode_jpeg(data, layout), white)


def read_bmp(data: bytes) -> Image:
    from PIL.BmpImagePlugin import BmpImageFile

    picture = BmpImageFile(io.BytesIO(data))
    mode = {"1": "L", "P": "RGB"}.get(picture.mode, picture.mode)
    return _single(picture.height, picture.width, lambda: np.array(picture.convert(mode)), white=255)


def read_pgm(data: bytes) -> Image:
    """Read here because the libraries either rescale the values to 8 or 16 bits, or drop the stated maximum."""
    found = _PGM_HEADER.match(data)
    if not found or not 0 < int(found[4]) < 2**16:
        raise InputError("the PGM file's header is truncated or damaged")
    kind, columns, rows, maximum = map(int, found.groups())
    dtype = np.dtype(np.uint8 if maximum < 256 else np.uint16)

    def decode() -> NDArray[Any]:
        if kind == 2:
            return np.array(data[found.end() :].split()[: rows * columns], dtype).reshape(rows, columns)
        values = np.frombuffer(data, dtype.newbyteorder(">"), rows * columns, found.end())
        return values.astype(dtype).reshape(rows, columns)

    return _single(rows, columns, decode, white=None if maximum == 65535 else maximum)


def read_tiff(file: BinaryIO) -> Image:
    """Each page is a frame, except thumbnails."""
    import tifffile

    tiff = tifffile.TiffFile(file)
    chain: dict[int, Any] = {}
    for each in islice(tiff.pages, MAX_FRAMES + 1):
        if each.offset in chain:  # tifffile would go round for ever
            raise InputError("the TIFF file is damaged: its pages form a loop")
        chain[each.offset] = each.aspage()
    pages = [page for page in chain.values() if not page.is_reduced]
    first: Any = pages[0]
    check_size(first.imagelength, first.imagewidth, len(pages))
    check_size(1, 1, len(chain))  # thumbnails count too, so that no page lies past those that were looked at
    for page in pages:  # a tile is decoded whole, however small the image
        check_size(page.tilelength or 1, page.tilewidth or 1, page.tiledepth or 1)
    # The directory of pages is a chain, which tifffile follows for as long as the file lasts.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    ends_properly = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    ends = (
        offset + count for page in pages for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)
    )
    if not ends_properly or max(ends) > tiff.filehandle.size:
        raise InputError("the TIFF file is truncated: copy it again")
    if any((page.shape, page.dtype) != (first.shape, first.dtype) for page in pages):
        raise InputError("the TIFF file's pages differ in size or depth: save each as a file of its own")
    if first.dtype is None or first.dtype.kind not in "buif":
        raise InputError("the TIFF file's samples are not plain numbers: save it with 8 or 16 bits")
    colours = tifffile.PHOTOMETRIC
    readable = [colours.MINISBLACK, colours.MINISWHITE, colours.RGB, colours.PALETTE]
    if first.compression == tifffile.COMPRESSION.JPEG:
        readable.append(colours.YCBCR)  # the JPEG decoder makes it RGB
    if first.photometric not in readable or first.samplesperpixel > 4 or first.imagedepth > 1:
        raise InputError("the TIFF file is neither grey, RGB nor a palette image: save it as one of these")
    palette = eight_bit(np.asarray(first.colormap).T) if first.photometric == colours.PALETTE else None

    def frames() -> Iterator[NDArray[Any]]:
        for page in pages:
            pixels = page.asarray(maxworkers=1)
            pixels = np.moveaxis(pixels, 0, -1) if first.axes.startswith("S") else pixels
            pixels = pixels.astype(np.uint8) if pixels.dtype == bool else pixels
            yield pixels if palette is None else palette[pixels]

    black, white = 0.0, 255.0 if palette is not None else 2.0**first.bitspersample - 1
    if first.dtype.kind in "if" or white >= 65535:
        black, white = _unstated_range(frames())
    greyscale = Greyscale((black, white), (1, 0) if first.photometric == colours.MINISWHITE else (0, 1))
    return Image(Header(first.imagelength, first.imagewidth, len(pages), greyscale), frames())


def eight_bit(palette: NDArray[Any]) -> NDArray[np.uint8]:
    """A palette's 16-bit entries as bytes. Some writers put plain bytes in them.

    >>> eight_bit(np.array([0, 0x8080, 0xFFFF])), eight_bit(np.array([0, 128, 255]))
    (array([  0, 128, 255], dtype=uint8), array([  0, 128, 255], dtype=uint8))
    """
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)


def _unstated_range(frames: Iterable[NDArray[Any]]) -> tuple[float, float]:
    """Black and white for samples of 16 bits or more, which seldom fill their type."""
    black = brightest = 0.0
    for pixels in frames:
        colours = pixels[..., :-1] if pixels.shape[2:] in ((2,), (4,)) else pixels
        low, high = float(colours.min()), float(colours.max())
        if not np.isfinite([low, high]).all():
            raise InputError("the file holds NaN or infinite samples: replace them with 0")
        black, brightest = min(black, low), max(brightest, high)
    if pixels.dtype.kind == "f" and brightest - black < 128:  # fractions or standard scores, not grey levels
        return black, max(brightest, 1.0)
    return black, black + white_level(brightest - black)


def _single(rows: int, columns: int, decode: Callable[[], NDArray[Any]], white: float | None) -> Image:
    """One frame, decoded at once only where `white` has to be told from the pixels."""
    check_size(rows, columns)
    frames = (decode() for _ in range(1))
    if white is None:
        pixels = decode()
        _, white = _unstated_range([pixels])
        frames = (frame for frame in [pixels])
    return Image(Header(rows, columns, 1, Greyscale((0, white), (0, 1))), frames)
