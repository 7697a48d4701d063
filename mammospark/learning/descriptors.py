"""The radiologist's BI-RADS descriptors as canonical terms, and as the numbers of Shinde's (2003) table 4.2."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from mammospark.records import InputError


@dataclass(frozen=True)
class Lexicon:
    """One descriptor's terms with their codes, from the least suspicious to the most, and their other spellings."""

    codes: dict[str, int]
    synonyms: dict[str, str | None]
    """None marks a phrase that readings use, but that names none of the terms."""

    @property
    def spellings(self) -> dict[str, str | None]:
        return {term: term for term in self.codes} | self.synonyms

    def parse(self, text: str | None) -> tuple[str | None, str]:
        """The most suspicious term in a text, and the words that were not understood."""
        spellings = self.spellings
        # Hyphens both join terms and occur within them ("ill-defined"), so whole phrases are matched, longest first.
        phrases = "|".join(sorted(spellings, key=len, reverse=True))
        pattern = re.compile(rf"(?<=_)(?:{phrases})(?=_)")
        words = "_" + re.sub(r"[\W_]+", "_", _text(text).lower()) + "_"
        found = {spellings[phrase] for phrase in pattern.findall(words)}
        term = next((term for term in reversed(self.codes) if term in found), None)
        return term, pattern.sub("", words).strip("_")

    def term(self, text: str | None) -> str | None:
        term, unknown = self.parse(text)
        return None if unknown else term


LEXICONS = {
    "shape": Lexicon(
        {"round": 0, "oval": 1, "lobulated": 2, "irregular": 3, "architectural_distortion": 4},
        {
            "lobular": "lobulated",
            "distortion": "architectural_distortion",
            # CBIS-DDSM files these kinds of finding under shape.
            "lymph_node": None,
            "asymmetric_breast_tissue": None,
            "focal_asymmetric_density": None,
        },
    ),
    "margin": Lexicon(
        # The table's codes do not follow suspicion. It lacks ultrasound's "angular", which gets its neighbour's code.
        {"circumscribed": 0, "obscured": 3, "microlobulated": 1, "indistinct": 2, "angular": 2, "spiculated": 4},
        {
            "well_defined": "circumscribed",
            "micro_lobulated": "microlobulated",
            "ill_defined": "indistinct",
            "not_circumscribed": None,
        },
    ),
    "mass_density": Lexicon(
        {"fat_containing": 3, "low": 2, "equal": 1, "high": 0},
        {"radiolucent": "fat_containing", "radio_lucent": "fat_containing", "iso": "equal", "isodense": "equal"},
    ),
    "breast_density": Lexicon(
        {"1": 1, "2": 2, "3": 3, "4": 4},
        # CBIS-DDSM writes 0 where no density was given.
        {"a": "1", "b": "2", "c": "3", "d": "4", "0": None},
    ),
}
READING_COLUMNS = (*LEXICONS, "age")
OLDEST = 120


def encode_reading(reading: Mapping[str, str | None]) -> dict[str, float]:
    """Shape, margin, mass density and breast composition as table 4.2 codes them, and the age in years.

    A compound counts as its most suspicious term, and what is absent or empty is NaN. The assessment is left out: it
    is the radiologist's diagnosis, not a description.

    >>> encode_reading({"shape": "lobulated-oval", "margin": "ill-defined", "age": "54", "assessment": "5"})
    {'shape': 2.0, 'margin': 2.0, 'mass_density': nan, 'breast_density': nan, 'age': 54.0}
    """
    encoded = {}
    for column, lexicon in LEXICONS.items():
        term, unknown = lexicon.parse(reading.get(column))
        if unknown:
            raise InputError(
                f"the {column} {reading[column]!r} is not a BI-RADS term. Leave it empty, or use one or more of: "
                + ", ".join(lexicon.spellings)
            )
        encoded[column] = math.nan if term is None else float(lexicon.codes[term])
    return encoded | {"age": _years(reading.get("age"))}


def shape_class(text: str | None) -> str | None:
    """The most suspicious BI-RADS shape in a reading; None when it names none, or has an unknown word.

    >>> shape_class("ROUND-LOBULAR"), shape_class("lymph_node")
    ('lobulated', None)
    """
    return LEXICONS["shape"].term(text)


def margin_class(text: str | None) -> str | None:
    """The most suspicious BI-RADS margin in a reading; None when it names none, or has an unknown word.

    >>> margin_class("obscured-ill_defined")
    'indistinct'
    """
    return LEXICONS["margin"].term(text)


def _text(cell: object) -> str:
    """A cell as text. A pandas row gives NaN for an empty cell, and 3.0 for a 3 in a column that has one."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:g}"
    return "" if cell is None else str(cell).strip()


def _years(cell: str | None) -> float:
    text = _text(cell)
    if text in ("", "?"):
        return math.nan
    years = re.fullmatch(r"(\d+(?:\.\d*)?)Y?", text)  # DICOM writes 054Y
    if not years or float(years[1]) > OLDEST:
        raise InputError(f"the age {cell!r} is not a number of years from 0 to {OLDEST}. Correct it, or leave it empty")
    return float(years[1])
