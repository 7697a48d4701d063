"""An image's findings as a structured report (PS3.16 TID 1500), with a planar measurement group (TID 1410) for each."""

from __future__ import annotations

from collections import defaultdict

import cv2
import highdicom as hd
import numpy as np
from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.coding import Code

from mammospark.formats.dicom.export.results import (
    ABNORMAL_STRUCTURE,
    BREAST,
    PRODUCT,
    SCHEME,
    Outlined,
    Results,
    derived_uid,
    short_text,
)
from mammospark.formats.dicom.export.source import Source
from mammospark.records import Spacing

_SERIES_NUMBER = 9002
_MOST_POINTS = 8000  # the length of GraphicData has 16 bits, and a point takes 8 bytes
_PROCEDURES = {"MG": Code("71651007", "SCT", "Mammography"), "US": Code("47079000", "SCT", "Ultrasonography of breast")}
_SIDES = {"L": Code("7771000", "SCT", "Left"), "R": Code("24028007", "SCT", "Right")}
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_PERCENT, _NO_UNITS = Code("%", "UCUM", "percent"), Code("1", "UCUM", "no units")
_LONG_AXIS, _MILLIMETRE = Code("103339001", "SCT", "Long axis"), Code("mm", "UCUM", "millimeter")
_AREA, _SQUARE_MILLIMETRE = Code("42798000", "SCT", "Area"), Code("mm2", "UCUM", "square millimeter")
_DETECTIONS = Code("111064", "DCM", "Summary of Detections")
_SUCCEEDED, _IN_PART = Code("111222", "DCM", "Succeeded"), Code("111223", "DCM", "Partially Succeeded")
_NOT_ATTEMPTED = Code("111225", "DCM", "Not Attempted")
# The standard's "Probability of cancer" and "Certainty of Finding" would claim more than these numbers say.
_P_MALIGNANT = Code("p_malignant", SCHEME, "Chance of malignancy if a lesion like those in training")
_LESION_P_MALIGNANT = Code("lesion_p", SCHEME, "Chance of malignancy from all views of the lesion")
_CONFIDENCE = Code("confidence", SCHEME, "Detector's confidence (a rank, not a probability)")


def report(source: Source, results: Results) -> Dataset:
    """It also says what was searched for, so that a frame with no finding is not taken for more than it is."""
    algorithm = sr.AlgorithmIdentification(results.model_name, results.model_version, [f"model id {results.model_id}"])
    device = sr.DeviceObserverIdentifyingAttributes(
        derived_uid(results.model_id), name=results.model_name, manufacturer_name=PRODUCT
    )
    groups = [_finding(source, results, number, algorithm) for number in range(1, len(results.findings) + 1)]
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device)),
        procedure_reported=_PROCEDURES.get(results.modality or "", Code("363679005", "SCT", "Imaging procedure")),
        imaging_measurements=[*groups, *_searches(source, results)],
    )
    made = hd.sr.ComprehensiveSR(
        evidence=[source.stand_in()],
        content=content,
        is_complete=True,
        coding_schemes=[CodingSchemeIdentificationItem(SCHEME, name=PRODUCT)],
        **results.instance(source.uid, "findings", _SERIES_NUMBER),
    )
    return source.finish(made)


def _finding(
    source: Source, results: Results, number: int, algorithm: sr.AlgorithmIdentification
) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    finding = results.findings[number - 1]
    image = sr.SourceImageForRegion(*source.reference([finding.frame]))
    points = _spatial_coordinates(finding, source.shape)
    words = {"Origin": finding.origin, "Predicted shape": finding.predicted_shape}
    words["Predicted margin"] = finding.predicted_margin
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(results.uid(source.uid, f"finding {number}"), results.label(number)),
        referenced_region=sr.ImageRegion("POLYLINE" if len(points) > 1 else "POINT", points, image),
        finding_category=ABNORMAL_STRUCTURE,
        finding_type=finding.code,
        finding_sites=[sr.FindingSite(BREAST, laterality=_SIDES.get(results.laterality or ""))],
        algorithm_id=algorithm,
        measurements=_measurements(finding, results.spacing),
        qualitative_evaluations=[_evaluation(name, word) for name, word in words.items() if word],
    )


def _spatial_coordinates(finding: Outlined, shape: tuple[int, int]) -> NDArray[np.float64]:
    """A closed line. SCOORD counts from the first pixel's corner (PS3.3 C.18.6), and we from its centre.

    >>> _spatial_coordinates(Outlined(0, "marked", [[0, 0], [0, 1], [2, 1]]), (2, 3)).tolist()
    [[0.5, 0.5], [0.5, 1.5], [2.5, 1.5], [0.5, 0.5]]
    """
    points = np.clip(np.array(finding.outline, float) + 0.5, 0, shape[::-1])
    points = points[:: -(-len(points) // _MOST_POINTS)]
    return points if (points[0] == points[-1]).all() else np.vstack([points, points[:1]])


def _measurements(finding: Outlined, spacing: Spacing | None) -> list[sr.Measurement]:
    """Sizes are the outline's own, as a viewer's ruler would give them."""
    values = [] if finding.confidence is None else [(_CONFIDENCE, finding.confidence, _NO_UNITS)]
    chances = [(_P_MALIGNANT, finding.p_malignant)]
    chances += [(_LESION_P_MALIGNANT, finding.lesion_p_malignant)] if finding.origin == "marked" else []
    values += [(name, 100 * chance, _PERCENT) for name, chance in chances if chance is not None]
    if spacing is not None:
        outline = (np.array(finding.outline) * (spacing.column_mm, spacing.row_mm)).astype(np.float32)
        hull = cv2.convexHull(outline)
        longest = np.linalg.norm(hull - hull[:, 0], axis=2).max()
        values += [(_LONG_AXIS, float(longest), _MILLIMETRE), (_AREA, cv2.contourArea(outline), _SQUARE_MILLIMETRE)]
    return [sr.Measurement(name, float(f"{value:.4g}"), unit) for name, value, unit in values if np.isfinite(value)]


def _searches(source: Source, results: Results) -> list[sr.MeasurementsAndQualitativeEvaluations]:
    """A group for each set of frames that were examined alike."""
    alike = defaultdict(list)
    for frame in results.frames:
        outcome = _NOT_ATTEMPTED if not frame.assessed else _SUCCEEDED if frame.status == "scored" else _IN_PART
        alike[outcome, tuple(frame.assessed), tuple(frame.flags)].append(frame.frame)
    return [
        sr.MeasurementsAndQualitativeEvaluations(
            tracking_identifier=sr.TrackingIdentifier(results.uid(source.uid, f"search {frames[0]}"), "Whole image"),
            source_images=[sr.SourceImageForMeasurementGroup(*source.reference(frames))],
            qualitative_evaluations=[
                sr.QualitativeEvaluation(_DETECTIONS, outcome),
                *(_evaluation("Searched for", lesion_type) for lesion_type in assessed),
                *(_evaluation("Quality flag", flag) for flag in flags),
            ],
        )
        for (outcome, assessed, flags), frames in alike.items()
    ]


def _evaluation(name: str, word: str) -> sr.QualitativeEvaluation:
    """In the words of the exported tables, which are their own codes."""
    return sr.QualitativeEvaluation(Code(name.lower(), SCHEME, name), Code(short_text(word), SCHEME, short_text(word)))
