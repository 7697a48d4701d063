import io
import shutil
import subprocess
from dataclasses import replace

import highdicom as hd
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from scipy import ndimage
from skimage.draw import ellipse

from mammospark.formats.dicom.export.files import exported_files
from mammospark.formats.dicom.export.results import Examined, Outlined, Results
from mammospark.formats.dicom.export.source import Source
from mammospark.formats.images import read_image
from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.imaging import phantoms
from mammospark.imaging.patches import contour
from mammospark.records import Box, InputError, Skipped, Spacing
from tests.formats.dicom_files import item

# Not a whole number of bytes, so each frame of bits starts in the middle of one.
SHAPE = (95, 77)
PHANTOM = phantoms.mammogram(0, malignant=True, shape=SHAPE)


def disc(row, column, down, across):
    mask = np.zeros(SHAPE, bool)
    mask[ellipse(row, column, down, across, SHAPE, rotation=0.4)] = True
    return mask


def outlined(mask, frame=0, origin="detected", **facts):
    return Outlined(frame, origin, contour(mask, Box(0, 0, *SHAPE[::-1])).tolist(), **facts)


def mammogram(**attributes):
    return item(phantom_dataset(PHANTOM, "MG"), **attributes)


def cine():
    dataset = phantom_dataset(phantoms.ultrasound(0, malignant=False, shape=SHAPE), "US")
    dataset.set_pixel_data(np.stack([dataset.pixel_array] * 4), "MONOCHROME2", 8, generate_instance_uid=False)
    return item(dataset, SOPClassUID=uid.UltrasoundMultiFrameImageStorage)


def volume(growth=0.0):
    dataset = mammogram(SOPClassUID=uid.BreastTomosynthesisImageStorage, FrameOfReferenceUID="2.25.7")
    dataset.set_pixel_data(np.stack([PHANTOM.pixels] * 4), "MONOCHROME2", 12, generate_instance_uid=False)
    dataset.SharedFunctionalGroupsSequence = [
        item(PlaneOrientationSequence=[item(ImageOrientationPatient=[0, -1, 0, -1, 0, 0])])
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[5, 6, 10 + z])],
            PixelMeasuresSequence=[item(PixelSpacing=[0.125 + growth * z] * 2, SliceThickness=1)],
        )
        for z in range(4)
    ]
    return dataset


def source_of(dataset):
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return Source.read(file)


def results(findings, frames=1, **facts):
    examined = [Examined(frame, "scored", ["mass"], []) for frame in range(frames)]
    return replace(Results("pixels", "m-1", "reader", "3", examined, findings, "MG", "L", "CC"), **facts)


def read_back(dataset, results):
    outlines, report = exported_files(source_of(dataset), results).values()
    return outlines and hd.seg.segread(io.BytesIO(outlines)), hd.sr.srread(io.BytesIO(report))


MASKS = [disc(30, 30, 12, 20), disc(36, 40, 9, 9), disc(92, 74, 8, 6), disc(0, 0, 0.5, 0.5)]
SCORED = {"lesion_type": "mass", "p_malignant": 1 / 3, "lesion_p_malignant": 0.5}
FINDINGS = [
    outlined(MASKS[0], origin="marked", outline_source="mask", predicted_margin="microlobulated-spiculated", **SCORED),
    outlined(MASKS[1], confidence=0.25, **SCORED),
    outlined(MASKS[2], origin="marked"),
    outlined(MASKS[3], lesion_type="calcification", confidence=1e-7),
]
IN_SLICES = [replace(finding, frame=frame) for finding, frame in zip(FINDINGS, (2, 0, 2, 3), strict=True)]
JAPANESE = {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": "Yamada^Hanako=山田^花子"}
CASES = {
    "mammogram": (mammogram(), results(FINDINGS, spacing=Spacing(0.2, 0.1))),
    "one finding": (mammogram(), results(FINDINGS[:1])),
    "no finding": (mammogram(), results([])),
    "Japanese": (mammogram(**JAPANESE), results(FINDINGS, model_name="é\\" * 50)),
    "cine": (cine(), results(IN_SLICES, 4, modality="US", laterality=None, view=None)),
    "volume": (volume(), results(IN_SLICES, 4)),
    "one in a volume": (volume(), results(IN_SLICES[:1], 4)),
    "tapering volume": (volume(2**-10), results(IN_SLICES, 4)),
}


@pytest.mark.parametrize("case", [name for name in CASES if name != "no finding"])
def test_both_objects_read_back_to_the_same_outlines_on_the_same_frames(case):
    dataset, told = CASES[case]
    outlines, report = read_back(dataset, told)
    if len(told.frames) == 1:
        masks = outlines.get_pixels_by_source_instance([dataset.SOPInstanceUID])
    else:
        masks = outlines.get_pixels_by_source_frame(
            dataset.SOPInstanceUID, [1, 2, 3, 4], assert_missing_frames_are_empty=True
        )
    groups = report.content.get_planar_roi_measurement_groups()
    for index, (finding, group) in enumerate(zip(told.findings, groups, strict=True)):
        np.testing.assert_array_equal(masks[finding.frame, ..., index], MASKS[index])
        assert masks[..., index].sum() == MASKS[index].sum()
        np.testing.assert_array_equal(group.roi.value[: len(finding.outline)] - 0.5, finding.outline)
        np.testing.assert_array_equal(group.roi.value[0], group.roi.value[-1])
        image = group.roi.ContentSequence[0].ReferencedSOPSequence[0]
        assert image.get("ReferencedFrameNumber") == (finding.frame + 1 if len(told.frames) > 1 else None)
        assert group.tracking_uid == outlines.get_segment_description(index + 1).tracking_uid
    for exported in (outlines, report):
        referred = {(each.keyword, each.value) for each in exported.iterall() if each.VR == "UI"}
        assert {value for key, value in referred if key == "ReferencedSOPClassUID"} == {dataset.SOPClassUID}
        assert {value for key, value in referred if key == "ReferencedSOPInstanceUID"} == {dataset.SOPInstanceUID}
        for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "StudyDate"):
            assert str(exported[keyword].value) == str(dataset[keyword].value)


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dciodvfy, from dicom3tools")
@pytest.mark.parametrize("case", CASES)
def test_the_objects_conform_to_the_standard(case, tmp_path):
    dataset, told = CASES[case]
    for name, content in exported_files(source_of(dataset), told).items():
        if content:
            (tmp_path / "object").write_bytes(content)
            said = subprocess.run(["dciodvfy", tmp_path / "object"], capture_output=True, errors="replace").stderr
            assert ("Segmentation" if "seg" in name else "ComprehensiveSR") in said.splitlines()
            assert "Error" not in said, said


@settings(max_examples=15)
@given(st.integers(0, 2**16))
def test_any_lesion_without_holes_comes_back_pixel_for_pixel(seed):
    parts, _ = ndimage.label(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 1.5) > 0.05)
    mask = ndimage.binary_fill_holes(parts == np.bincount(parts[parts > 0]).argmax())
    content, _ = exported_files(source_of(mammogram()), results([outlined(mask)])).values()
    np.testing.assert_array_equal(pydicom.dcmread(io.BytesIO(content)).pixel_array, mask)


def test_segments_say_who_drew_them_and_whether_they_overlap():
    outlines, _ = read_back(*CASES["mammogram"])
    drawn = [segment.SegmentAlgorithmType for segment in outlines.SegmentSequence]
    assert drawn == ["MANUAL", "AUTOMATIC", "SEMIAUTOMATIC", "AUTOMATIC"]
    assert (outlines.SegmentsOverlap, read_back(*CASES["cine"])[0].SegmentsOverlap) == ("YES", "NO")


def test_a_segment_in_a_volume_lies_where_its_slice_does():
    outlines, _ = read_back(*CASES["tapering volume"])
    assert outlines.FrameOfReferenceUID == "2.25.7"
    for finding, groups in zip(IN_SLICES, outlines.PerFrameFunctionalGroupsSequence, strict=True):
        assert groups.PlanePositionSequence[0].ImagePositionPatient == [5, 6, 10 + finding.frame]
        assert groups.PixelMeasuresSequence[0].PixelSpacing[0] == 0.125 + finding.frame / 1024


def test_the_report_gives_scores_and_sizes_but_invents_no_millimetres():
    def measured(**facts):
        rectangle = Outlined(0, "detected", [[10, 10], [10, 30], [40, 30], [40, 10]], confidence=0.25, **SCORED)
        (group,) = read_back(mammogram(), results([rectangle], **facts))[1].content.get_planar_roi_measurement_groups()
        return {one.name.value: (one.value, one.unit.value) for one in group.get_measurements()}

    scores = {"confidence": (0.25, "1"), "p_malignant": (33.33, "%")}
    assert measured() == scores
    assert measured(spacing=Spacing(0.2, 0.1)) == scores | {"103339001": (5, "mm"), "42798000": (12, "mm2")}


def test_a_report_with_no_finding_says_what_was_searched_for_in_each_frame():
    frames = [Examined(0, "scored", ["mass"], []), Examined(1, "partial", ["mass"], ["blank"])]
    frames += [Examined(3, "scored", [], [])]
    outlines, report = read_back(cine(), replace(results([]), frames=frames))
    assert outlines is None
    assert not report.content.get_planar_roi_measurement_groups()
    said = {
        group.source_images[0].referenced_frame_numbers[0]: [
            one.value.meaning for one in group.get_qualitative_evaluations()
        ]
        for group in report.content.get_image_measurement_groups()
    }
    assert said == {1: ["Succeeded", "mass"], 2: ["Partially Succeeded", "mass", "blank"], 4: ["Not Attempted"]}


def test_uids_change_with_the_image_the_model_and_the_findings_and_with_nothing_else():
    def uids(dataset, told):
        return [[each.value for each in one.iterall() if each.VR == "UI"] for one in read_back(dataset, told)]

    def own(dataset, told):
        return {one[key].value for one in read_back(dataset, told) for key in ("SOPInstanceUID", "SeriesInstanceUID")}

    told = results(FINDINGS[:2])
    assert uids(mammogram(), told) == uids(mammogram(), results(FINDINGS[:2]))
    rescored = results([FINDINGS[0], replace(FINDINGS[1], p_malignant=0.9)])
    others = [(mammogram(SOPInstanceUID="2.25.1"), told), (mammogram(), replace(told, model_id="m-2"))]
    assert len(own(mammogram(), told).union(own(mammogram(), rescored), *(own(*other) for other in others))) == 16


@pytest.mark.filterwarnings("ignore")
def test_an_untidy_header_is_exported_without_a_word_of_it_in_names_or_logs(caplog, recwarn):
    dataset = mammogram(SOPClassUID="1.2.840.10008.5.1.4.1.1.6", SpecificCharacterSet="ISO_IR 100", PatientSex="W")
    item(dataset, PatientName="Sécret", PatientBirthDate="1950.02.01", StudyTime="25:61", IssuerOfPatientID="North")
    del dataset.AccessionNumber
    source = source_of(dataset)
    caplog.clear(), recwarn.clear()
    files = exported_files(source, results(FINDINGS))
    assert not caplog.text and not recwarn.list
    for name, content in files.items():
        assert set(name.rpartition("-")[0]) <= set("0123456789abcdef/")
        written = pydicom.dcmread(io.BytesIO(content))
        assert (written.PatientName, written.PatientBirthDate, written.IssuerOfPatientID) == (
            "Sécret",
            "19500201",
            "North",
        )
        with pytest.raises(Skipped, match="no image"):
            read_image(content)


def test_a_source_that_nothing_can_refer_to_is_refused():
    with pytest.raises(InputError, match="not a DICOM file"):
        Source.read(io.BytesIO(b"P5 1 1 255 \0"))
    with pytest.raises(InputError, match="no SeriesInstanceUID"):
        source_of(mammogram(SeriesInstanceUID=""))
