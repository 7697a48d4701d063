"""Tolerant look-up of DICOM attributes."""

from __future__ import annotations

import math
from typing import Any

from pydicom import Dataset, Sequence
from pydicom.multival import MultiValue

# The functional groups in which enhanced multi-frame objects, such as tomosynthesis, keep what others have at the top.
_GROUPS = (
    "PixelMeasuresSequence",
    "FramePixelDataPropertiesSequence",
    "XRayGeometrySequence",
    "FrameAnatomySequence",
    "FrameVOILUTSequence",
    "PixelValueTransformationSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "XRay3DFrameTypeSequence",
)


class Attributes:
    """One frame's attributes, wherever they are kept. An empty or malformed value counts as absent."""

    def __init__(self, dataset: Dataset, frame: int = 0) -> None:
        self.dataset = dataset
        holders = (
            _items(dataset, "PerFrameFunctionalGroupsSequence")[frame:][:1]
            + _items(dataset, "SharedFunctionalGroupsSequence")[:1]
        )
        self._places = [item for holder in holders for group in _GROUPS for item in _items(holder, group)[:1]]
        self._places.append(dataset)

    def values(self, keyword: str) -> list[Any]:
        return next((found for place in self._places if (found := _values(place, keyword))), [])

    def text(self, keyword: str) -> str:
        return "\\".join(str(value) for value in self.values(keyword)).strip(" \0")

    def identifier(self, keyword: str) -> str:
        """Empty if it is none: after a wrong length, a value runs on into its neighbours, such as the birth date."""
        text = self.text(keyword)
        whole = len(text) <= 256 and not any(isinstance(value, bytes | Dataset) for value in self.values(keyword))
        return text if whole and min(text, default=" ") >= " " else ""

    def numbers(self, keyword: str) -> list[float]:
        try:
            numbers = [float(value) for value in self.values(keyword)]
        except (TypeError, ValueError):
            return []
        return numbers if all(map(math.isfinite, numbers)) else []

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def items(self, keyword: str) -> list[Attributes]:
        return [Attributes(item) for item in self.values(keyword) if isinstance(item, Dataset)]


def _values(dataset: Dataset, keyword: str) -> list[Any]:
    try:
        value = dataset.get(keyword)
    except Exception:  # pydicom parses a value when it is first asked for, and fails in many ways
        return []
    if isinstance(value, MultiValue | Sequence | list):
        return list(value)
    return [] if value is None or value == "" else [value]


def _items(dataset: Dataset, keyword: str) -> list[Dataset]:
    return [item for item in _values(dataset, keyword) if isinstance(item, Dataset)]
