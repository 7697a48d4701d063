"""What each of a manifest's columns may hold. A parser raises ValueError with the way out."""

from __future__ import annotations

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote, urlsplit

from mammospark.formats import cells
from mammospark.formats.header import named_patient
from mammospark.formats.sheets import Sheet

Parser = Callable[[str], Any]

BOX = ("x", "y", "width", "height")
SPACINGS = ("row_spacing_mm", "column_spacing_mm")
_PATHS = ("image", "mask")
_PATHOLOGY = {"benign": "b benign_without_callback", "malignant": "m cancer", "normal": "norm"}
# Each column's values, with their other spellings.
_WORDS: dict[str, dict[Any, str]] = {
    "split": {"train": "training", "validation": "val valid", "test": "testing"},
    "modality": {"MG": "mammo mammogram mammography", "US": "ultrasound sonography"},
    "laterality": {"L": "left lt", "R": "right rt"},
    "lesion_type": {
        "mass": "masses",
        "calcification": "calc calcs calcifications microcalcification microcalcifications",
        "distortion": "architectural_distortion",
        "asymmetry": "focal_asymmetry global_asymmetry",
    },
    "pathology": _PATHOLOGY,
    "opinion": _PATHOLOGY | {"confirmed": "confirm accepted", "rejected": "reject dismissed"},
    "label_source": {
        "biopsy": "biopsied core_biopsy histology histopathology pathology cytology surgery excision",
        "follow-up": "followed_up fu",
        "reader": "radiologist reviewer review reading opinion",
    },
    "breast_density": {1: "a 1.0", 2: "b 2.0", 3: "c 3.0", 4: "d 4.0"},
    "kind": {
        "2-D": "ffdm for_presentation",
        "synthetic 2-D": "synthetic synthesised synthesized synthesised_2d synthesized_2d s2d c_view generated_2d",
        "tomosynthesis": "tomo dbt",
        "for processing": "raw",
        "contrast": "contrast_enhanced cem cesm",
        "spot": "spot_compression",
        "magnified": "mag magnification",
        "specimen": "specimen_radiograph",
        "screen capture": "screenshot",
    },
}
_GAPS = re.compile(r"[\s_-]+")
_SPELLINGS = {
    column: {_GAPS.sub("", each.lower()): word for word, rest in words.items() for each in (str(word), *rest.split())}
    for column, words in _WORDS.items()
}
_VIEWS = {"CRANIOCAUDAL": "CC", "MEDIOLATERALOBLIQUE": "MLO", "MEDIOLATERAL": "ML", "LATEROMEDIAL": "LM"}
_URI = re.compile(r"\w{2,}://[^/]*")
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def parsers(sheet: Sheet, folder: str) -> dict[str, Parser]:
    """Some cells can only be read in the light of their column, so these are for this sheet alone."""

    def texts(*columns: str) -> set[str]:
        given = [name for name in columns if name in sheet.columns]
        return {row.cells.get(name, "") for row in sheet.rows for name in given}

    # Semicolons and decimal commas come from the countries where 1.234 is a thousand and more.
    marks = cells.decimal_marks(texts(*BOX, *SPACINGS)) or (set() if sheet.separator == ";" else {"."})
    path = partial(_path, _local(folder))
    by_column: dict[str, Parser] = {
        "image": path,
        "mask": lambda text: text if text.startswith("data:image/") else path(text),
        "patient_id": patient_parser(texts("patient_id")),
        **dict.fromkeys(("issuer", "study_id", "lesion_id", "series_id", "sweep"), cells.identifier),
        **dict.fromkeys(BOX, partial(_pixels, marks)),
        **dict.fromkeys(SPACINGS, partial(_distance, 5)),
        **dict.fromkeys(("slice_position_mm", "sweep_offset_mm"), _millimetres),
        **dict.fromkeys(("shape", "margin"), _descriptor),
        **{column: partial(word, column) for column in _WORDS},
        "slice_distance_mm": partial(_distance, 50),
        "study_date": partial(cells.date, order=cells.date_order(texts("study_date"))),
        "frame": _frame,
        "device": lambda text: " ".join(text.split()),
        "view": _view,
        "assessment": lambda text: re.sub(r"^bi-?rads|\s|[.,]0+$", "", text.lower()) or None,
    }

    def parse(column: str, text: str) -> Any:
        # Full-width letters and digits mean the plain ones, except in the name of a file.
        plain = text if column in _PATHS else unicodedata.normalize("NFKC", text)
        return None if plain.lower() in cells.MISSING else by_column[column](plain)

    return {column: lru_cache(20_000)(partial(parse, column)) for column in by_column}  # most values come many times


def word(column: str, text: str) -> Any:
    """The value that a cell spells, in a column of fixed words such as `pathology` or `label_source`.

    >>> word("label_source", "Follow up"), word("kind", "2D"), word("laterality", "Left")
    ('follow-up', '2-D', 'L')
    """
    if (found := known_word(column, text)) is None:
        raise ValueError(f"is not known: write {', '.join(map(str, _WORDS[column]))}, or leave it empty")
    return found


def known_word(column: str, text: str) -> Any:
    """As `word`, but None for what is not known."""
    # A leading hyphen is a minus sign.
    return None if text.startswith("-") else _SPELLINGS[column].get(_GAPS.sub("", text.lower()))


def patient_parser(column: Iterable[str]) -> Callable[[str], str | None]:
    """Placeholders name nobody. Zero is one of them, except in a column that numbers its patients 0, 1, 2...

    >>> patient_parser(["0", "1"])("0"), patient_parser(["0", "8841207"])("0"), patient_parser([])("Anonymous")
    ('0', None, None)
    """
    numbered = any(re.fullmatch(r"""[="']*0*[1-9]\d{0,2}(?:\.0|")?""", text) for text in column)

    def patient(text: str) -> str | None:
        identifier = cells.identifier(text)
        return identifier if numbered and identifier.isdigit() else named_patient(identifier)

    return patient


def _local(place: str) -> str:
    return unquote(urlsplit(place).path) if place[:7].lower() == "file://" else place


def _path(folder: str, text: str) -> str:
    """Absolute, or a URI.

    >>> _path("s3://bucket/a/b", "../scans.zip/x.dcm")
    's3://bucket/a/scans.zip/x.dcm'
    """
    text = _local(text)
    if "\n" in text or "\r" in text:
        raise ValueError("runs over several lines: is a quotation mark not closed?")
    if "\0" in text:
        raise ValueError("has a null character, which no file's name can have")
    if _URI.match(text):
        return text
    if os.name != "nt" and _WINDOWS_ROOT.match(text):
        raise ValueError("is a path on a Windows machine: give it relative to the manifest")
    text = text.replace("\\", "/")
    if (bucket := _URI.match(folder)) and not text.startswith("/"):
        return bucket[0] + posixpath.normpath("/" + f"{folder[bucket.end() :]}/{text}".lstrip("/"))
    return os.path.normpath(os.path.join(folder, text))  # noqa: PTH118 (pathlib takes five times as long)


def _view(text: str) -> tuple[str | None, str]:
    """The side, where it is written with the view, and the view.

    >>> _view("L-MLO"), _view("Cranio-caudal"), _view("LM")
    (('L', 'MLO'), (None, 'CC'), (None, 'LM'))
    """
    letters = re.sub(r"[\W_]", "", text.upper())
    if sided := re.fullmatch(r"(L|R|LEFT|RIGHT)(CC|MLO|ML|LM|XCC[LM]?)", letters):
        return sided[1][0], sided[2]
    return None, _VIEWS.get(letters, text.upper().removesuffix("."))


def _descriptor(text: str) -> str:
    """Lower case; hyphens join several descriptors, so the one in "ill-defined" is not kept."""
    return "-".join("_".join(part.split()) for part in text.lower().split("-")).replace("ill-defined", "ill_defined")


def _pixels(decimal_marks: set[str], text: str) -> float:
    value = cells.number(text.lower().removesuffix("px").rstrip(), decimal_marks)
    if abs(value) > 1e6:
        raise ValueError("is too large to be in pixels")
    return value


def _millimetres(text: str) -> float:
    value = cells.number(text.lower().removesuffix("mm").rstrip())
    if abs(value) > 1e6:
        raise ValueError("is too large to be in millimetres")
    return value


def _distance(most: float, text: str) -> float:
    value = _millimetres(text)
    if not 0 < value <= most:
        raise ValueError(f"must be in millimetres, above 0 and at most {most}")
    return value


def _frame(text: str) -> int:
    value = cells.number(text, decimal_marks="")
    if not (0 <= value <= 1e6 and value.is_integer()):
        raise ValueError("must be a whole number, from 0")
    return int(value)
