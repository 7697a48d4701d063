"""An open file as the image libraries get to see it."""

from __future__ import annotations

import io
from typing import Any, BinaryIO

from mammospark.formats.header import MAX_READ_BYTES
from mammospark.records import InputError

_LEAST_BLOCK, _LARGEST_BLOCK = 2**16, 2**23


class GuardedFile(io.BufferedIOBase):
    """Makes a file safe, and cheap, to parse.

    - A length from a damaged header costs no more memory than the bytes that are really there.
    - Seeks happen only when a read needs them, and small reads come from the last block: in a zip member each step
      back starts again from the beginning, and in an object store each read is a request.
    - `fault` keeps the file's own OSError. Libraries swallow such errors, and raise others for damaged content.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.fault: OSError | None = None
        self._file, self._position = file, 0
        self._block, self._block_start = b"", -1

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            self._call("seek", 0, io.SEEK_END)
            self._block, self._block_start = b"", self._call("tell")
            offset += self._block_start
        elif whence == io.SEEK_CUR:
            offset += self._position
        if not 0 <= offset < 2**43:  # the system would answer with an OSError
            raise ValueError("no such place in a file")
        self._position = offset
        return offset

    def read(self, size: int | None = -1) -> bytes:
        wanted = MAX_READ_BYTES + 1 if size is None or size < 0 else min(size, MAX_READ_BYTES + 1)
        start, parts = self._position, []
        while wanted:
            at = self._position - self._block_start
            if not 0 <= at < len(self._block):
                if self._block_start < 0 or at != len(self._block):
                    self._call("seek", self._position)
                at, self._block_start = 0, self._position
                self._block = self._call("read", min(max(wanted, _LEAST_BLOCK), _LARGEST_BLOCK))
                if not self._block:
                    break
            parts.append(self._block[at : at + wanted])
            self._position += len(parts[-1])
            wanted -= len(parts[-1])
        if self._position - start > MAX_READ_BYTES:
            raise InputError(f"the file holds more than {MAX_READ_BYTES / 10**9} GB in one piece, past the limit")
        return b"".join(parts)

    def _call(self, method: str, *arguments: int) -> Any:
        try:
            return getattr(self._file, method)(*arguments)
        except OSError as error:
            self.fault = error
            raise
