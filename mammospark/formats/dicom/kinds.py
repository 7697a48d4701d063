"""How an image was made. A kind other than "2-D" can stop it from being scored, so each needs the header's word."""

from __future__ import annotations

import re

from mammospark.formats.dicom import anatomy, geometry
from mammospark.formats.dicom.attributes import Attributes
from mammospark.records import Modality

# Context group 4015, in SNOMED CT and RT.
_MAGNIFICATION, _SPOT_COMPRESSION = {"399163009", "R-102D6"}, {"399055006", "R-102D7"}
# The top of a thick breast on the detector is enlarged about 1.2 times; magnification stands start at 1.4.
_MAGNIFIED = 1.35
_FEWEST_SLICES = 9

# ImageType and FrameType, from the third value on: the terms of PS3.3 C.8.11.7.1.4, and vendors' own.
_CONTRAST = {"POST_CONTRAST", "SUBTRACTION", "ADDITION", "LOW_ENERGY", "HIGH_ENERGY", "RECOMBINED"}
_BIOPSY = ("STEREO_", "PREFIRE", "POSTFIRE", "POSTBIOPSY", "POSTMARKER", "TOMO_SCOUT")
_SYNTHETIC = {"GENERATED_2D", "INSIGHT_2D", "SYNTHETIC_2D"}
_TOMOSYNTHESIS = {"TOMOSYNTHESIS", "TOMO_PROJ", "TOMO", "VOLUME", "PROJECTION"}

_SYNTHETIC_NAMES = r"[CS]-?VIEW|V[ -]?PREVIEW|(?:INSIGHT|INTELLIGENT|GENERATED|SYNTHETIC|SYNTHESI[SZ]ED) ?2-?D"
_SCREEN = r"SCREEN ?(?:SAVE|SHOT|CAPTURE)"
_DOCUMENT = r"REPORT|WORKSHEET"


def kind(attributes: Attributes, sop_class: str, modality: Modality | None) -> str | None:
    """One of `records.KINDS`. Of several, the one that sets the image furthest from an ordinary view."""
    if attributes.text("PresentationIntentType").upper() == "FOR PROCESSING" or "For Processing" in sop_class:
        return "for processing"
    terms = {str(term).strip().upper() for key in ("ImageType", "FrameType") for term in attributes.values(key)[2:]}
    # Protocol and study descriptions are not read: they cover a whole visit, ordinary views included.
    series = attributes.text("SeriesDescription")
    captured = "Secondary Capture" in sop_class
    if captured and _is_screen(attributes, " ".join([*terms, series]), modality):
        return "screen capture"
    if modality != "MG":
        return None if modality is None else "contrast" if _names_agent(attributes) else "2-D"

    modifiers = {
        modifier.text("CodeValue")
        for holder in (attributes, *attributes.items("ViewCodeSequence"))
        for modifier in holder.items("ViewModifierCodeSequence")
    }
    evidence = {
        "specimen": anatomy.view(attributes) == "SPECIMEN"
        or _says("SPECIMEN", f"{series} {attributes.text('BodyPartExamined')}"),
        "contrast": terms & _CONTRAST or _names_agent(attributes),
        "magnified": modifiers & _MAGNIFICATION or geometry.magnification(attributes)[0] >= _MAGNIFIED,
        "spot": modifiers & _SPOT_COMPRESSION
        or _says("SPOT", attributes.text("PaddleDescription"))
        or any(term.startswith(_BIOPSY) for term in terms),
        # A synthetic view is TOMOSYNTHESIS too, and may be stored in the tomosynthesis class.
        "synthetic 2-D": terms & _SYNTHETIC or _says(_SYNTHETIC_NAMES, series),
        "tomosynthesis": terms & _TOMOSYNTHESIS
        or sop_class.startswith(("Breast Tomosynthesis", "Breast Projection"))
        or (attributes.number("NumberOfFrames") or 1) >= _FEWEST_SLICES
        # Hologic's older volumes are secondary captures, with the slices in private attributes.
        or (captured and _says("TOMOSYNTHESIS (?:RECONSTRUCTION|PROJECTION)", series)),
    }
    return next((name for name, found in evidence.items() if found), "2-D")


def _is_screen(attributes: Attributes, words: str, modality: Modality | None) -> bool:
    """Being a secondary capture shows nothing: so are digitised films, and whatever a converter made of a picture."""
    if attributes.text("ConversionType") in ("SD", "DRW") or _says(_DOCUMENT, words):  # scanned document, drawing
        return True
    if modality == "US":  # every ultrasound image is a picture of the scanner's screen
        return False
    coloured = not attributes.text("PhotometricInterpretation").startswith("MONOCHROME")
    return _says(_SCREEN, words) or (modality == "MG" and coloured and attributes.text("BurnedInAnnotation") == "YES")


def _names_agent(attributes: Attributes) -> bool:
    agent = attributes.text("ContrastBolusAgent")
    named = bool(re.search(r"[^\W\d_]{3}", agent)) and not _says("NO|NONE|NOT|NON|WITHOUT|UNKNOWN|NULL|ANON.*", agent)
    return named or any(item.text("CodeValue") for item in attributes.items("ContrastBolusAgentSequence"))


def _says(pattern: str, text: str) -> bool:
    return bool(re.search(rf"(?<![A-Z])(?:{pattern})(?![A-Z])", text.upper().replace("_", " ")))
