"""Public collections as they are downloaded. Each reader only translates its table to the manifest."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mammospark.formats.collections import bus_bra, cbis_ddsm, coco, mias
from mammospark.formats.collections.cases import Case, Collection
from mammospark.formats.manifest import Manifest, manifest_of
from mammospark.formats.sheets import Sheet, SheetRow
from mammospark.records import InputError

__all__ = ["read_collection", "tables_in"]

_COLLECTIONS = (mias.COLLECTION, cbis_ddsm.COLLECTION, bus_bra.COLLECTION, coco.COLLECTION)


def read_collection(path: Path) -> Manifest | None:
    """None if the file is no known collection's table, which its first few kilobytes tell."""
    path = _absolute(path)
    if (collection := _collection_of(path)) is None:
        return None
    rows = [_row(case) for case in collection.cases(path)]
    if not rows:
        raise InputError(f"{path.name} lists no images: download it again")
    columns = list({column: None for row in rows for column in row.cells})
    manifest = manifest_of(Sheet(columns, rows, None), str(path.parent))
    if not collection.stretch_masks:
        return manifest
    return Manifest([replace(row, stretch_mask=row.mask is not None) for row in manifest.rows], manifest.problems)


def tables_in(folder: Path) -> list[Path]:
    """The tables of a downloaded collection, of those whose images are mostly in this folder."""
    folder = _absolute(folder)
    named = {
        path: collection
        for collection in _COLLECTIONS
        for pattern in collection.tables
        for path in _matches(folder / pattern)
        if _collection_of(path) is collection
    }
    return sorted(path for path, collection in named.items() if _is_mostly_in(folder, collection, path))


def _matches(pattern: Path) -> Iterable[Path]:
    # Plain names are not looked for by listing, as the folder may be an archive of millions.
    return pattern.parent.glob(pattern.name) if "*" in pattern.name else [pattern]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolving links would change where the images are sought)


def _collection_of(path: Path) -> Collection | None:
    fitting = [collection for collection in _COLLECTIONS if path.suffix.lower() == collection.suffix]
    try:
        if not fitting or not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(1 << 16)
    except OSError:
        return None  # whoever reads it next gives the cause
    return next((collection for collection in fitting if collection.recognises(start)), None)


def _is_mostly_in(folder: Path, collection: Collection, table: Path) -> bool:
    try:
        images = {case.name: case.image for case in collection.cases(table) if case.name}
    except InputError:
        return False
    return 2 * sum(image is not None and image.is_relative_to(folder) for image in images.values()) > len(images)


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode().strip()  # JSON can hold half a character, and no table can


def _row(case: Case) -> SheetRow:
    if case.image is None:
        # Part of a collection is a sound download, so this is a fault of the row, which fails no job.
        return SheetRow(case.line, {}, _text(case.fault or f"the image {case.name[:200]} is not in this download"))
    cells = {column: _text(value) for column, value in case.cells.items() if value not in (None, "")}
    cells["image"] = str(case.image)
    try:
        if not case.fault and (mask := case.mask()):
            cells["mask"] = str(mask)
    except InputError as error:
        return SheetRow(case.line, cells, str(error))
    return SheetRow(case.line, cells, case.fault)
