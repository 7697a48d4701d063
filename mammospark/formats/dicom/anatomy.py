"""Which breast an image shows, and from where."""

from __future__ import annotations

import re
from typing import Literal

from mammospark.formats.dicom.attributes import Attributes

# Context group 4014, in SNOMED CT and in the older SNOMED RT codes that much equipment still writes.
_VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "FB": ("399196006", "R-10244"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
    "XCCL": ("399192008", "R-1024A"),
    "XCCM": ("399101009", "R-1024B"),
    "XCC": ("399265009", "R-102CF"),
    "SPECIMEN": ("127457009", "G-8310"),
}
# The breast; the left, the right and both.
_BREAST_CODES = ("76752008", "T-04000", "80248007", "T-04030", "73056007", "T-04020", "63762007", "T-04080")
_BREAST_WORDS = re.compile(r"BREAST|\b(?:MAMM|MAMAS?\b|SEINS?\b|BRUST\b|BORST\b)")
# How the defined terms of PS3.16 Annex L begin. Any other text proves nothing, since sites write in their own
# language. The axilla is left out, being part of a breast examination.
_OTHER_PARTS = re.compile(
    r"\b(?:(ABDOMEN|ADRENAL|ANKLE|AORTA|BLADDER|BRAIN|CALCANEUS|CAROTID|CERVIX|CHEST|CLAVICLE|COCCYX|COLON|ELBOW"
    r"|ESOPHAGUS|EXTREMITY|FEMUR|FETUS|FINGER|FOOT|FOREARM|GALLBLADDER|HAND|HEAD|HEART|HUMERUS|KIDNEY|KNEE|LIVER|LUNG"
    r"|MAXILLA|NECK|ORBIT|OVARY|PANCREAS|PAROTID|PATELLA|PELVIS|PLACENTA|PROSTATE|RECTUM|SCAPULA|SCROTUM|SHOULDER"
    r"|SKULL|SPLEEN|STOMACH|TESTIS|THIGH|THORAX|THUMB|THYROID|UTERUS|VAGINA|WHOLEBODY|WRIST)"
    r"|(ARM|CALF|EAR|EYE|FACE|HIP|JAW|LEG|RIB|TOE)S?\b|[CTLS]{0,2}(SPINE))"
)
_DESCRIPTIONS = ("SeriesDescription", "ProtocolName", "AcquisitionDeviceProcessingDescription")
_SIDE_AND_VIEW = re.compile(r"(?<![A-Z])(?:(L|R|LEFT|RIGHT)[ _-]*)?(CC|MLO|ML|LM|LMO|XCCL|XCCM)(?![A-Z])")


def is_breast(attributes: Attributes) -> bool:
    return (
        any(_BREAST_WORDS.search(name) for name in _body_parts(attributes))
        or any(item.text("CodeValue") in _BREAST_CODES for item in attributes.items("AnatomicRegionSequence"))
        or _coded_view(attributes) is not None
    )


def other_body_part(attributes: Attributes) -> str | None:
    """A word from a fixed list, where the header names a part of the body that is not the breast."""
    names = [name for name in _body_parts(attributes) if not _BREAST_WORDS.search(name)]
    part = next((found[found.lastindex or 0] for name in names if (found := _OTHER_PARTS.search(name))), None)
    return None if part is None or (part in ("CHEST", "THORAX") and is_breast(attributes)) else part.lower()


def _body_parts(attributes: Attributes) -> list[str]:
    regions = [region.text("CodeMeaning") for region in attributes.items("AnatomicRegionSequence")]
    return [name.upper().replace("_", " ") for name in (attributes.text("BodyPartExamined"), *regions)]


def laterality(attributes: Attributes) -> Literal["L", "R"] | None:
    """None for both breasts, as in a cleavage view."""
    stated = (attributes.text(keyword).upper() for keyword in ("FrameLaterality", "ImageLaterality", "Laterality"))
    side = next(filter(None, stated), None) or _described(attributes, 1)
    return "L" if side in ("L", "LEFT") else "R" if side in ("R", "RIGHT") else None


def view(attributes: Attributes) -> str | None:
    """Always one of a fixed list of abbreviations, so that no free text gets through."""
    position = attributes.text("ViewPosition").upper()
    return _coded_view(attributes) or (
        position if position in (*_VIEW_CODES, "AT", "CV") else _described(attributes, 2)
    )


def _coded_view(attributes: Attributes) -> str | None:
    codes = {item.text("CodeValue") for item in attributes.items("ViewCodeSequence")}
    return next((name for name, known in _VIEW_CODES.items() if codes.intersection(known)), None)


def _described(attributes: Attributes, part: int) -> str | None:
    """The side (1) or view (2) in words like "L MLO", where all such words agree."""
    # CBIS-DDSM keeps its view in PatientOrientation.
    keywords = ("ViewPosition", "PatientOrientation", *_DESCRIPTIONS)
    words = {found[part] for keyword in keywords for found in _SIDE_AND_VIEW.finditer(attributes.text(keyword).upper())}
    words = {word[0] if part == 1 else word for word in words if word}
    return words.pop() if len(words) == 1 else None
