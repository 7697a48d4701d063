"""The report on disk: `index.html`, and a folder of files that are named by their content."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mammospark.records import WrongCall

FILES = "report-files"
SIGNATURE = '<meta name="generator" content="mammospark report">'
_OURS = re.compile(r"ms-[0-9a-f]{32}\.(js|css|jpg|png|html)")


@dataclass(frozen=True)
class File:
    name: str
    content: bytes

    @classmethod
    def of(cls, content: bytes, suffix: str) -> File:
        return cls(f"ms-{hashlib.sha256(content).hexdigest()[:32]}{suffix}", content)

    @property
    def address(self) -> str:
        return address(self.name)


def address(name: str) -> str:
    return f"{FILES}/{name}"


class Folder:
    """An earlier report stays whole until the new one is, and then none of it is left. No other file is touched."""

    def __init__(self, out: Path) -> None:
        self.index, self.files = out / "index.html", out / FILES
        self._kept: set[str] = set()
        if any(folder.exists() and not folder.is_dir() for folder in (*out.parents, out, self.files)):
            raise WrongCall(f"--out {out}: a file is in the way; name a folder")
        if self.index.exists() and not (self.index.is_file() and SIGNATURE.encode() in self.index.read_bytes()):
            raise WrongCall(f"--out {out}: its index.html is not a report, and would be lost; name another folder")

    def add(self, files: Iterable[File]) -> None:
        self.files.mkdir(parents=True, exist_ok=True)
        for file in files:
            if file.name not in self._kept:
                (self.files / file.name).write_bytes(file.content)
                self._kept.add(file.name)

    def publish(self, index: str) -> None:
        page = File.of(index.encode(), ".html")
        self.add([page])
        (self.files / page.name).replace(self.index)
        for file in self.files.iterdir():
            if _OURS.fullmatch(file.name) and file.name not in self._kept:
                file.unlink()
