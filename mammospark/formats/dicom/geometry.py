"""Pixel spacing and slice positions."""

from __future__ import annotations

import numpy as np

from mammospark.formats.dicom.attributes import Attributes
from mammospark.records import Spacing

_CENTIMETRES = 3
_TWO_DIMENSIONAL = 1


def spacing(attributes: Attributes, rows: int, columns: int) -> tuple[Spacing | None, str | None]:
    """The spacing in the breast, and the attributes that it came from (PS3.3 10.7.1.1 and C.8.5.5)."""
    if in_regions := _ultrasound_spacing(attributes, rows, columns):
        return in_regions, "SequenceOfUltrasoundRegions"
    stated = _pair(attributes, "PixelSpacing")
    for keyword in ("ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        at_detector = _pair(attributes, keyword)
        if not at_detector:
            continue
        # A PixelSpacing that merely repeats the detector's has not been corrected.
        if stated and (attributes.text("PixelSpacingCalibrationType") or not _alike(stated, at_detector)):
            break
        factor, source = magnification(attributes)
        return Spacing(at_detector.row_mm / factor, at_detector.column_mm / factor), keyword + source
    return stated, "PixelSpacing" if stated else None


def slices(attributes: Attributes, frames: int) -> tuple[float | None, float | None]:
    """The first frame's position and the distance from frame to frame, in millimetres."""
    first = _position(attributes)
    last = _position(Attributes(attributes.dataset, frames - 1)) if frames > 1 else None
    if first is not None and last is not None and first != last:
        return first if last > first else -first, abs(last - first) / (frames - 1)
    return first, abs(attributes.number("SpacingBetweenSlices") or 0) or None


def _position(attributes: Attributes) -> float | None:
    corner, axes = attributes.numbers("ImagePositionPatient"), attributes.numbers("ImageOrientationPatient")
    if len(corner) == 3 and len(axes) == 6:
        return float(np.cross(axes[:3], axes[3:]) @ corner)
    return attributes.number("SliceLocation")


def _pair(attributes: Attributes, keyword: str) -> Spacing | None:
    values = attributes.numbers(keyword)
    # Converters write 1\1 where they know nothing, and no breast image is that coarse.
    if len(values) not in (1, 2) or not _plausible(*values) or set(values) == {1}:
        return None
    return Spacing(values[0], values[-1])


def _plausible(*millimetres: float) -> bool:
    return all(0.001 <= each <= 5 for each in millimetres)


def _alike(one: Spacing, other: Spacing) -> bool:
    return bool(np.allclose((one.row_mm, one.column_mm), (other.row_mm, other.column_mm), rtol=0.002, atol=0))


def magnification(attributes: Attributes) -> tuple[float, str]:
    """How much larger the breast is on the detector, and the formula for `spacing_source`."""
    factor = attributes.number("EstimatedRadiographicMagnificationFactor")
    if factor and 1 <= factor <= 4:
        return factor, " / EstimatedRadiographicMagnificationFactor"
    to_detector, to_patient = (attributes.number(f"DistanceSourceTo{end}") for end in ("Detector", "Patient"))
    if to_detector and to_patient and 1 <= to_detector / to_patient <= 4:
        return to_detector / to_patient, " * DistanceSourceToPatient / DistanceSourceToDetector"
    return 1.0, ""


def _ultrasound_spacing(attributes: Attributes, rows: int, columns: int) -> Spacing | None:
    """The scale that all the 2-D regions share. Traces and colour bars have other units."""
    found = []
    for region in attributes.items("SequenceOfUltrasoundRegions"):
        units = {region.number(f"PhysicalUnits{axis}Direction") for axis in "XY"}
        across, down = region.number("PhysicalDeltaX"), region.number("PhysicalDeltaY")
        if region.number("RegionSpatialFormat") not in (_TWO_DIMENSIONAL, None) or units != {_CENTIMETRES}:
            continue
        # A region well past the image's edge means that the image was shrunk, and its scale left as it was.
        right, bottom = region.number("RegionLocationMaxX1") or 0, region.number("RegionLocationMaxY1") or 0
        if right > 1.05 * columns or bottom > 1.05 * rows:
            return None
        if across and down and _plausible(abs(down) * 10, abs(across) * 10):
            found.append(Spacing(abs(down) * 10, abs(across) * 10))
    return found[0] if found and all(_alike(found[0], other) for other in found) else None
