"""A DICOM file up to its pixels, at a cost that the file's own claims cannot raise."""

from __future__ import annotations

import io
import struct
import zlib
from dataclasses import dataclass
from typing import BinaryIO, cast

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_partial, read_preamble

from mammospark.formats.guarded import GuardedFile
from mammospark.records import InputError

UNDEFINED_LENGTH = 0xFFFFFFFF
_PIXEL_DATA, _FLOAT_PIXEL_DATA = 0x7FE00010, 0x7FE00008
_LARGEST_VALUE = 2**24
_MOST_READS = 500_000  # an attribute takes two or three, and a volume of 200 slices has some 20,000 attributes
_LARGEST_DEFLATED_HEADER = 2**26


@dataclass(frozen=True)
class PixelData:
    """Where the pixels are: `length` bytes from `start` in `file`."""

    file: BinaryIO
    start: int
    length: int
    vr: str | None


def parse(file: BinaryIO) -> tuple[Dataset, PixelData | None]:
    """The attributes before the pixels, without any that were cut short or are larger than 16 MiB."""
    header = cast(BinaryIO, _Header(file))
    header.seek(0)
    read_preamble(header, force=True)
    meta = FileMetaDataset(read_dataset(header, False, True, stop_when=lambda tag, vr, length: tag.group != 2))
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        # pydicom would inflate all of it at once.
        file = cast(BinaryIO, GuardedFile(cast(BinaryIO, _Inflated(file))))
        header = cast(BinaryIO, _Header(file, _LARGEST_DEFLATED_HEADER))
        dataset = read_dataset(header, False, True, stop_when=_ends_header, defer_size=_LARGEST_VALUE)
        dataset.file_meta = meta
    else:
        header.seek(0)
        dataset = read_partial(header, _ends_header, _LARGEST_VALUE, force=True)
    for tag in list(dataset.keys()):
        raw = dataset.get_item(tag, keep_deferred=True)
        # Half of an identifier would be another patient's.
        if isinstance(raw, RawDataElement) and raw.length and not _is_whole(raw):
            del dataset[tag]
    implicit, little_endian = dataset.original_encoding
    if not dataset.file_meta.get("TransferSyntaxUID"):
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset, _pixel_data(file, "<" if little_endian else ">")


def _ends_header(tag: int, vr: str | None, length: int) -> bool:
    """Zeros are what an interrupted copy leaves in a file whose space was reserved."""
    return tag == 0 or _FLOAT_PIXEL_DATA <= tag <= _PIXEL_DATA


def _is_whole(raw: RawDataElement) -> bool:
    return raw.value is not None and raw.length in (len(raw.value), UNDEFINED_LENGTH)


def _pixel_data(file: BinaryIO, order: str) -> PixelData | None:
    """The element's own bytes tell whether it has a VR, since some files are not in the syntax that they name."""
    start = file.read(8)
    if len(start) < 8 or start[:4] != struct.pack(f"{order}HH", *divmod(_PIXEL_DATA, 2**16)):
        return None
    explicit = start[4:] in (b"OB\0\0", b"OW\0\0", b"UN\0\0")
    length = file.read(4) if explicit else start[4:]
    if len(length) < 4:
        return None
    return PixelData(
        file, file.tell(), struct.unpack(f"{order}I", length)[0], start[4:6].decode() if explicit else None
    )


class _Header:
    """The file, until more has been asked of it than any header needs."""

    def __init__(self, file: BinaryIO, end: int = 2**32) -> None:
        self._file, self._end, self._reads = file, end, 0
        self.seek, self.tell = file.seek, file.tell

    def read(self, size: int) -> bytes:
        self._reads += 1
        if self._reads > _MOST_READS or self.tell() + size > self._end:
            raise InputError("the DICOM header is damaged, or past the limit on its size")
        return self._file.read(size)


class _Inflated:
    """The rest of a deflated file (PS3.5 A.5), inflated only as far as it is read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._start = file, file.tell()
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0

    def seek(self, position: int) -> None:
        if position < self._position:
            self._rewind()
        while position > self._position and self.read(min(position - self._position, 2**20)):
            pass

    def read(self, size: int) -> bytes:
        while not self._inflater.eof:
            deflated = self._inflater.unconsumed_tail or self._file.read(io.DEFAULT_BUFFER_SIZE * 32)
            inflated = self._inflater.decompress(deflated, size)
            if inflated or not deflated:
                self._position += len(inflated)
                return inflated
        return b""
