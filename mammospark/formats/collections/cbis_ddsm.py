"""CBIS-DDSM as The Cancer Imaging Archive gives it: four tables, and DICOM files (Lee et al. 2017)."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mammospark.formats.collections.cases import Case, Collection, entries, has_titles
from mammospark.formats.sheets import SheetRow, read_sheet
from mammospark.records import InputError

_TITLES = {"left_or_right_breast", "image_file_path", "roi_mask_file_path"}
_BREAST = ("patient_id", "left_or_right_breast", "abnormality_type")
_NEEDED = (*_BREAST, "image_view", "abnormality_id", "image_file_path", "roi_mask_file_path")
_RENAMED = {
    "patient_id": "patient_id",
    "left_or_right_breast": "laterality",
    "image_view": "view",
    "abnormality_type": "lesion_type",
    "mass_shape": "shape",
    "mass_margins": "margin",
    **{name: name for name in ("pathology", "assessment", "subtlety", "calc_type", "calc_distribution")},
}
# The archive calls each mammogram a subject, and each abnormality too, with its number added.
_SUBJECT_OR_SERIES = re.compile(r"(?:Mass|Calc)-(?:Training|Test)_P_\d+_\w+|\d+(?:\.\d+){4,}")
_SPLITS = {"-Training_": "train", "-Test_": "test"}


class _Size(NamedTuple):
    rows: int
    columns: int
    bits: int


def _cases(table: Path) -> Iterator[Case]:
    rows = read_sheet(table, required=[*_NEEDED, "pathology"]).rows
    folders: dict[str, Path] = {}
    _find_folders(table.parent.parent if table.parent.name == "csv" else table.parent, folders, depth=4)
    in_view = Counter((_breast(row), row.cells.get("image_view")) for row in rows)
    with_several = {breast for (breast, _), count in in_view.items() if count > 1}
    for row in rows:
        name = row.cells.get("image_file_path", "").partition("/")[0]
        image = next(iter(_files(folders, row, "image_file_path")), None)
        lacking = next((f"the {column} cell is empty" for column in _NEEDED if column not in row.cells), None)
        if fault := row.fault or lacking:
            yield Case(row.line, name, image, fault=fault)
        elif image is None:
            yield Case(row.line, name)
        else:
            yield Case(row.line, name, image, _cells(row, with_several), partial(_mask, folders, row, image))


def _breast(row: SheetRow) -> str:
    return "_".join(row.cells.get(column, "") for column in _BREAST)


def _cells(row: SheetRow, with_several: set[str]) -> dict[str, object]:
    given, breast = row.cells, _breast(row)
    # Abnormalities are numbered in each view by itself, so the numbers cannot pair several of them across views.
    view = f"_{given['image_view']}" if breast in with_several else ""
    return {new: given.get(old) for old, new in _RENAMED.items()} | {
        "study_id": given["patient_id"],  # the headers make each film a patient and a study of its own
        "lesion_id": f"{breast}{view}_{given['abnormality_id']}",
        "split": next((split for word, split in _SPLITS.items() if word in given["image_file_path"]), None),
        "modality": "MG",
        "kind": "2-D",  # scanned film, which the headers call a secondary capture
        "breast_density": None if given.get("breast_density") == "0" else given.get("breast_density"),
        "without_callback": "yes" if "WITHOUT_CALLBACK" in given.get("pathology", "") else "no",
    }


def _find_folders(folder: Path, found: dict[str, Path], depth: int) -> None:
    for entry in entries(folder):
        if _SUBJECT_OR_SERIES.fullmatch(entry.name):
            found.setdefault(entry.name, Path(entry.path))
        elif depth > 1 and entry.is_dir():
            _find_folders(Path(entry.path), found, depth - 1)


def _files(folders: dict[str, Path], row: SheetRow, column: str) -> list[Path]:
    """The tables write subject/study/series/file. Downloaders rename all but the subject, or keep only the series."""
    parts = row.cells.get(column, "").split("/")
    folder = next((folders[name] for name in (parts[0], *parts[2:3]) if name in folders), None)
    return sorted(folder.rglob("[!.]*.dcm")) if folder else []


def _mask(folders: dict[str, Path], row: SheetRow, image: Path) -> Path:
    """Names do not tell a mask from its crop. A mask covers the whole film, at some scale, and has 8 bits, not 16."""
    film = _size(image)
    files = {*_files(folders, row, "roi_mask_file_path"), *_files(folders, row, "cropped_image_file_path")} - {image}
    sizes = {file: _size(file) for file in sorted(files)}

    def may_be_mask(size: _Size) -> bool:
        down, across = size.rows / film.rows, size.columns / film.columns
        if len(sizes) == 1 and size.bits > 8:  # a large crop, with no mask beside it to be compared with
            return down == across == 1
        return min(down, across) >= 1 / 3 and 0.9 <= down / across <= 1.1

    if masks := [file for file, size in sizes.items() if may_be_mask(size)]:
        return max(masks, key=lambda file: (sizes[file].bits <= 8, sizes[file].rows))
    name = row.cells["roi_mask_file_path"].partition("/")[0]
    if sizes:
        raise InputError(f"no file of {name} has the shape of its mammogram, as a mask must: download it again")
    raise InputError(f"the mask {name} is not in this download: add the series of ROI mask images")


def _size(file: Path) -> _Size:
    import pydicom  # slow to import

    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=["Rows", "Columns", "BitsAllocated"])
            size = _Size(int(header.Rows), int(header.Columns), int(header.BitsAllocated))
    except Exception:
        size = _Size(0, 0, 0)
    if not all(size):
        raise InputError(f"{Path(*file.parts[-4:])} is not a whole DICOM image: download it again")
    return size


COLLECTION = Collection(
    ".csv",
    partial(has_titles, _TITLES),
    tuple(
        f"{folder}{kind}_case_description_{split}_set.csv"
        for folder in ("", "csv/", "CBIS-DDSM/")
        for kind in ("mass", "calc")
        for split in ("train", "test")
    ),
    _cases,
    stretch_masks=True,
)
