"""mini-MIAS: `Info.txt`, with a centre and a radius for each abnormality (Suckling et al. 1994)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mammospark.formats.collections.cases import Case, Collection, pictures_in
from mammospark.formats.images import read_image
from mammospark.records import Failure, InputError, attempt

_SIDE = 1024
_SPACING_MM = 0.2
_START = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*mdb\d{3}[ \t]+[FGD][ \t]+[A-Z]{4}\b", re.MULTILINE)
_ROW = re.compile(
    r"mdb(?P<number>\d{3}) (?P<tissue>[FGD]) (?:NORM|(?P<sign>CIRC|SPIC|MISC|CALC|ARCH|ASYM) (?P<severity>[BM])"
    r"(?: (?P<x>\d{1,4}) (?P<y>\d{1,4}) (?P<radius>\d{1,4})| \*NOTE 3\*)?)",
    re.ASCII,
)
_SIGNS = {
    "CIRC": ("mass", "circumscribed"),
    "SPIC": ("mass", "spiculated"),
    "MISC": ("mass", "indistinct"),
    "CALC": ("calcification", None),
    "ARCH": ("distortion", None),
    "ASYM": ("asymmetry", None),
}
# Three classes of the collection's own, which are not those of BI-RADS.
_TISSUES = {"F": "fatty", "G": "fatty-glandular", "D": "dense-glandular"}


def _cases(table: Path) -> Iterator[Case]:
    folder = table.parent
    images = pictures_in(folder, folder / "all-mias", folder / "images", folder.parent / "images")
    _check_scale(images)
    lesions: Counter[str] = Counter()
    for line, text in enumerate(table.read_text("utf-8-sig", errors="replace").split("\n"), 1):
        text = " ".join(text.split())
        if not re.match(r"mdb\d{3} [A-Z] ", text):
            continue  # a title, or the notes that some copies have
        name = text[:6]
        if row := _ROW.fullmatch(text):
            lesions[name] += 1
            yield Case(line, name, images.get(name), _cells(row, f"{name}-{lesions[name]}"))
        else:
            yield Case(line, name, images.get(name), fault="the row is not like `mdb001 G CIRC B 535 425 197`")


def _check_scale(images: dict[str, Path]) -> None:
    """Copies that were shrunk go round with the same table. One image tells."""
    films = (path for name, path in sorted(images.items()) if re.fullmatch(r"mdb\d{3}", name))
    headers = (attempt(lambda film: read_image(film.read_bytes()).header, film) for film in films)
    header = next((header for header in headers if not isinstance(header, Failure)), None)
    if header and (header.rows, header.columns) != (_SIDE, _SIDE):
        raise InputError(
            f"the images have {header.columns} x {header.rows} pixels, but the places in mini-MIAS's table are for "
            f"{_SIDE} x {_SIDE}: download the collection at its own size"
        )


def _cells(row: re.Match[str], lesion_id: str) -> dict[str, object]:
    # Consecutive films are one woman's, the right breast first.
    number = int(row["number"])
    cells: dict[str, object] = {
        "patient_id": f"mias-{(number + 1) // 2:03}",
        "modality": "MG",
        "laterality": "R" if number % 2 else "L",
        "view": "MLO",
        "row_spacing_mm": _SPACING_MM,
        "column_spacing_mm": _SPACING_MM,
        "pathology": row["severity"] or "normal",
        "tissue": _TISSUES[row["tissue"]],
    }
    if row["sign"]:
        cells["lesion_id"] = lesion_id
        cells["lesion_type"], cells["margin"] = _SIGNS[row["sign"]]
    if row["radius"]:
        # The origin is at the bottom left.
        x, y, radius = int(row["x"]), _SIDE - int(row["y"]), int(row["radius"])
        left, top = max(x - radius, 0), max(y - radius, 0)
        cells |= {"x": left, "y": top, "width": min(x + radius, _SIDE) - left, "height": min(y + radius, _SIDE) - top}
    return cells


COLLECTION = Collection(".txt", lambda start: bool(_START.search(start)), ("Info.txt", "all-mias/Info.txt"), _cases)
