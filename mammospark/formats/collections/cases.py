"""What a collection's reader gives, and how it finds files that a download has moved or renamed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mammospark.formats.sheets import column_name

_PICTURES = (".pgm", ".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg")


@dataclass(frozen=True)
class Case:
    """One row of a collection's table."""

    line: int
    name: str
    """Of the image, as the table has it."""
    image: Path | None = None
    """None if the download lacks it."""
    cells: Mapping[str, object] = field(default_factory=dict)
    """By the manifest's columns."""
    mask: Callable[[], Path | str | None] = lambda: None
    """Finds or draws the mask, which takes time, or raises `InputError`."""
    fault: str | None = None


@dataclass(frozen=True)
class Collection:
    suffix: str
    recognises: Callable[[bytes], bool]
    """Whether a file that starts with these bytes is the collection's table."""
    tables: tuple[str, ...]
    """Where a download has its tables, with `*` only in a file's name."""
    cases: Callable[[Path], Iterable[Case]]
    stretch_masks: bool = False


def has_titles(titles: set[str], start: bytes) -> bool:
    """Whether a table's header has them all. One that a user has given an `image` column is a manifest."""
    lines = start[:4096].decode(errors="replace").splitlines()
    headers = (set(map(column_name, re.split(r"[,;\t|]", line))) for line in lines)
    return any(titles <= header and "image" not in header for header in headers)


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """In order of name, and none if there is no such folder. Hidden files are what a Mac leaves in a copy."""
    try:
        with os.scandir(folder) as found:
            return sorted((entry for entry in found if not entry.name.startswith(".")), key=lambda entry: entry.name)
    except (OSError, ValueError):
        return []


def pictures_in(*folders: Path) -> dict[str, Path]:
    """By name without its suffix, in lower case. The earlier folder wins, and then the format that loses nothing."""
    pictures: dict[str, Path] = {}
    for folder in folders:
        paths = [Path(entry.path) for entry in entries(folder)]
        for suffix in _PICTURES:
            pictures = {path.stem.lower(): path for path in paths if path.suffix.lower() == suffix} | pictures
    return pictures
