"""What is exported of one image, and the identity and codes that its two objects share."""

from __future__ import annotations

import hashlib
import json
import uuid
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from pydicom.sr.coding import Code

from mammospark import __version__
from mammospark.records import Spacing

PRODUCT = "mammospark"
SCHEME = "99MAMMOSPARK"
"""For what the standard has no code. Private schemes start with 99 (PS3.3 8.2)."""
BREAST = Code("76752008", "SCT", "Breast")
ABNORMAL_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
ALGORITHM_FAMILY = Code("123110", "DCM", "Artificial Intelligence")
_LESION = Code("52988006", "SCT", "Lesion")
_LESION_TYPES = {
    "mass": Code("4147007", "SCT", "Mass"),
    "calcification": Code("309587003", "SCT", "Calcification of breast"),
    "distortion": Code("129792006", "SCT", "Architectural distortion of breast"),
    "asymmetry": Code("129790003", "SCT", "Asymmetric breast tissue"),
}


@dataclass(frozen=True)
class Outlined:
    """A finding, with the columns of the table `findings`."""

    frame: int
    origin: str
    outline: list[list[float]]
    outline_source: str = "box"
    lesion_type: str | None = None
    confidence: float | None = None
    p_malignant: float | None = None
    lesion_p_malignant: float | None = None
    predicted_shape: str | None = None
    predicted_margin: str | None = None

    @property
    def code(self) -> Code:
        return _LESION_TYPES.get(self.lesion_type or "", _LESION)


@dataclass(frozen=True)
class Examined:
    """A frame that the model analysed, with the columns of the table `frames`."""

    frame: int
    status: str
    assessed: list[str]
    flags: list[str]


@dataclass(frozen=True)
class Results:
    image_id: str
    model_id: str
    model_name: str
    model_version: str
    frames: list[Examined]
    findings: list[Outlined]
    modality: str | None = None
    laterality: str | None = None
    view: str | None = None
    spacing: Spacing | None = None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([__version__, asdict(self)]).encode()).hexdigest()

    def label(self, number: int) -> str:
        """Of a finding, counted from 1 as segments are: "2: detected mass"."""
        finding = self.findings[number - 1]
        return f"{number}: {finding.origin} {finding.lesion_type or 'lesion'}"

    def uid(self, source_uid: str, role: str) -> str:
        """The same for the same content, so that an archive which is sent it twice keeps one copy."""
        return derived_uid(source_uid, self.digest, role)

    def instance(self, source_uid: str, role: str, series_number: int) -> dict[str, Any]:
        """A series for each object, since viewers show only one segmentation or report of a series."""
        words = (PRODUCT, role, self.laterality, short_text(self.view or "")[:16], "(research)")
        return {
            "series_instance_uid": self.uid(source_uid, f"{role} series"),
            "sop_instance_uid": self.uid(source_uid, role),
            "series_number": series_number,
            "instance_number": 1,
            "series_description": " ".join(filter(None, words)),
            "manufacturer": PRODUCT,
            "manufacturer_model_name": PRODUCT,
            "software_versions": __version__,
        }


def derived_uid(*names: str) -> str:
    """From a name-based UUID (PS3.5 B.2), which needs no registered root."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([PRODUCT, *names])).int}"


def short_text(text: str) -> str:
    r"""A user's words as one value of at most 64 bytes. In DICOM a backslash would start a second value.

    >>> short_text("a\\b\n"), len(short_text("é" * 50))
    ('a b', 32)
    """
    plain = "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in text)
    return plain.encode()[:64].decode(errors="ignore").strip()
