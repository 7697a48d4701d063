"""An image's findings as a binary DICOM Segmentation: a segment for each, so that they may overlap."""

from __future__ import annotations

import io
from collections.abc import Iterable
from copy import deepcopy
from itertools import groupby

import cv2
import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from mammospark.formats.dicom.export.results import (
    ABNORMAL_STRUCTURE,
    ALGORITHM_FAMILY,
    BREAST,
    PRODUCT,
    Outlined,
    Results,
    short_text,
)
from mammospark.formats.dicom.export.source import Plane, Source
from mammospark.records import InputError, Mask

_SERIES_NUMBER = 9001
_LARGEST_VALUE = 2**32 - 2
_COLOURS = {"marked": (0, 200, 255), "detected": (255, 170, 0)}


def segmentation(source: Source, results: Results) -> Dataset:
    """It has one frame for each finding, of which there must be one at least.

    highdicom describes the segments, on masks of one pixel. Their real frames are put in afterwards: it would want a
    dense array of frames x rows x columns x segments, which for a tomosynthesis volume is hundreds of gigabytes.
    """
    findings = results.findings
    if len(findings) * source.shape[0] * source.shape[1] / 8 > _LARGEST_VALUE:
        raise InputError("the image has more findings than fit in a DICOM segmentation, which holds 4 GB")
    planes, image = source.planes([finding.frame for finding in findings]), source.stand_in()
    if planes:
        image.FrameOfReferenceUID = source.attributes.text("FrameOfReferenceUID")
        image.ImagePositionPatient, image.ImageOrientationPatient = [0, 0, 0], _decimals(planes[0].orientation)
        image.update(_measures(planes[0]))
    made = hd.seg.Segmentation(
        source_images=[image],
        pixel_array=np.ones((1, 1, 1, len(findings)), np.uint8),
        segmentation_type="BINARY",
        segment_descriptions=[_description(source, results, number) for number in range(1, len(findings) + 1)],
        content_label="FINDINGS",
        device_serial_number=short_text(results.model_id),
        **results.instance(source.uid, "outlines", _SERIES_NUMBER),
    )
    made.Rows, made.Columns = source.shape
    made.add_new("PixelData", "OB", _packed(filled(finding, source.shape) for finding in findings))
    made.SegmentsOverlap = "YES" if _overlap(findings, source.shape) else "NO"
    for item in (*made.DimensionOrganizationSequence, *made.DimensionIndexSequence):
        item.DimensionOrganizationUID = results.uid(source.uid, "dimensions")
    for finding, groups in zip(findings, made.PerFrameFunctionalGroupsSequence, strict=True):
        if numbers := source.frame_numbers([finding.frame]):
            groups.add_new("DerivationImageSequence", "SQ", deepcopy(groups.DerivationImageSequence))  # it was shared
            groups.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber = numbers
    if planes:
        _place(made, planes)
    else:
        made.PatientOrientation = source.orientation
    return source.finish(made)


def filled(finding: Outlined, shape: tuple[int, int]) -> Mask:
    """An outline runs through the centres of a lesion's outermost pixels, so those are inside.

    >>> filled(Outlined(0, "marked", [[1, 0], [1, 1], [2, 1], [2, 0]]), (3, 4)).astype(int).tolist()
    [[0, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 0]]
    """
    corners = np.clip(np.rint(finding.outline), 0, (shape[1] - 1, shape[0] - 1)).astype(np.int32)
    return np.asarray(cv2.fillPoly(np.zeros(shape, np.uint8), [corners], (1,))).view(bool)


def _description(source: Source, results: Results, number: int) -> hd.seg.SegmentDescription:
    finding = results.findings[number - 1]
    given = finding.origin == "marked" and finding.outline_source == "mask"
    algorithm = hd.AlgorithmIdentificationSequence(
        short_text(results.model_name), ALGORITHM_FAMILY, short_text(results.model_version), source=PRODUCT
    )
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=results.label(number),
        segmented_property_category=ABNORMAL_STRUCTURE,
        segmented_property_type=finding.code,
        algorithm_type="MANUAL" if given else "SEMIAUTOMATIC" if finding.origin == "marked" else "AUTOMATIC",
        algorithm_identification=None if given else algorithm,
        tracking_id=results.label(number),
        tracking_uid=results.uid(source.uid, f"finding {number}"),
        anatomic_regions=[BREAST],
        display_color=hd.color.CIELabColor.from_rgb(*_COLOURS[finding.origin]),
    )


def _packed(masks: Iterable[Mask]) -> io.BytesIO:
    """A frame's bits follow the last one's with no padding (PS3.5 8.1.1), and the whole has an even length."""
    packed, left_over = io.BytesIO(), np.zeros(0, bool)
    for mask in masks:
        bits = np.concatenate([left_over, mask.ravel()])
        whole = len(bits) - len(bits) % 16
        packed.write(np.packbits(bits[:whole], bitorder="little").data)
        left_over = bits[whole:]
    packed.write(np.packbits(np.pad(left_over, (0, -len(left_over) % 16)), bitorder="little").data)
    packed.seek(0)
    return packed


def _overlap(findings: list[Outlined], shape: tuple[int, int]) -> bool:
    for _, on_frame in groupby(sorted(findings, key=lambda one: one.frame), key=lambda one: one.frame):
        covered = np.zeros(shape, bool)
        for mask in (filled(finding, shape) for finding in on_frame):
            if (covered & mask).any():
                return True
            covered |= mask
    return False


def _place(made: Dataset, planes: list[Plane]) -> None:
    """Give each frame its slice's position, and its slice's spacing: a cone of X-rays makes that differ with height."""
    normal = np.cross(planes[0].orientation[:3], planes[0].orientation[3:])
    _, ranks = np.unique([normal @ plane.position for plane in planes], return_inverse=True)
    shared, alike = (
        made.SharedFunctionalGroupsSequence[0],
        all(_measures(one) == _measures(planes[0]) for one in planes),
    )
    del shared.PixelMeasuresSequence
    for plane, rank, groups in zip(planes, ranks, made.PerFrameFunctionalGroupsSequence, strict=True):
        groups.PlanePositionSequence = [Dataset()]
        groups.PlanePositionSequence[0].ImagePositionPatient = _decimals(plane.position)
        groups.FrameContentSequence[0].DimensionIndexValues[-1] = int(rank) + 1
        (shared if alike else groups).PixelMeasuresSequence = [_measures(plane)]


def _measures(plane: Plane) -> Dataset:
    measures = Dataset()
    measures.PixelSpacing, measures.SliceThickness = _decimals(plane.spacing), _decimals([plane.thickness])
    return measures


def _decimals(numbers: Iterable[float]) -> list[str]:
    return [format_number_as_ds(float(number)) for number in numbers]
