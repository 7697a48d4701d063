"""A folder of phantom DICOM files with its manifest, for the demonstration and for tests."""

from __future__ import annotations

import csv
import datetime
from dataclasses import asdict
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from mammospark.imaging import phantoms
from mammospark.records import Box, Modality

_VIEW_CODES = {"CC": ("399162004", "cranio-caudal"), "MLO": ("399368009", "medio-lateral oblique")}
_SEEDS_IN_AN_ARCHIVE = 10**7


def write_phantom_archive(
    folder: Path,
    *,
    patients: int,
    modality: Modality,
    seed: int = 0,
    masks: bool = True,
    shape: tuple[int, int] | None = None,
) -> Path:
    """Two views of one mass for each patient, every second one malignant. Returns the manifest's path.

    The same arguments give the same bytes, and more patients only add files.
    """
    for part in ("images", "masks") if masks else ("images",):
        (folder / part).mkdir(parents=True, exist_ok=True)
    rows = []
    for index in range(patients):
        patient, case = f"phantom-{modality.lower()}-{seed}-{index:04d}", seed * _SEEDS_IN_AN_ARCHIVE + index
        # Side and device change at other rhythms than the label, so that neither predicts it.
        malignant, side, device = index % 2 == 1, "LR"[index // 2 % 2], "AB"[index // 4 % 2]
        for view in phantoms.MAMMOGRAM_VIEWS if modality == "MG" else phantoms.ULTRASOUND_VIEWS:
            if modality == "MG":
                size = shape or phantoms.MAMMOGRAM_SHAPE
                phantom = phantoms.mammogram(case, malignant=malignant, shape=size, laterality=side, view=view)
            else:
                phantom = phantoms.ultrasound(
                    case, malignant=malignant, shape=shape or phantoms.ULTRASOUND_SHAPE, view=view
                )
            assert phantom.mask is not None
            image, mask = f"images/{patient}-{view.lower()}.dcm", f"masks/{patient}-{view.lower()}.png"
            dataset = phantom_dataset(phantom, modality, patient_id=patient, laterality=side, view=view)
            dataset.save_as(folder / image, enforce_file_format=True)
            if masks:
                (folder / mask).write_bytes(imagecodecs.png_encode(phantom.mask * np.uint8(255), level=1))
            rows.append(
                {"image": image, "patient_id": patient, "lesion_id": f"{patient}-1", "lesion_type": "mass"}
                | asdict(Box.around(phantom.mask))
                | ({"mask": mask} if masks else {})
                | {
                    "pathology": "malignant" if malignant else "benign",
                    "shape": phantom.shape,
                    "margin": phantom.margin,
                }
                | {"device": f"Phantom {device}"}
            )
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]) if rows else ["image"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return manifest


def phantom_dataset(
    phantom: phantoms.Phantom,
    modality: Modality,
    *,
    patient_id: str = "phantom",
    laterality: str = "L",
    view: str = "CC",
    study_date: datetime.date = datetime.date(2024, 1, 15),
) -> Dataset:
    """A mammogram for presentation or an ultrasound image, to be written with `save_as(enforce_file_format=True)`."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    study = [patient_id, study_date.isoformat()]
    dataset.StudyInstanceUID = uid.generate_uid(entropy_srcs=study)
    dataset.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[*study, laterality, view])
    dataset.SOPInstanceUID = uid.generate_uid(entropy_srcs=[*study, laterality, view, "image"])
    dataset.PatientID, dataset.PatientName = patient_id, "Phantom^"
    dataset.StudyDate, dataset.Manufacturer = study_date.strftime("%Y%m%d"), "mammospark"
    dataset.Modality, dataset.BodyPartExamined, dataset.ImageLaterality = modality, "BREAST", laterality
    dataset.ImageType = ["DERIVED", "PRIMARY", ""]
    dataset.SeriesNumber = dataset.InstanceNumber = 1
    dataset.BurnedInAnnotation, dataset.LossyImageCompression = "NO", "00"
    # The standard wants these present, even when nothing is known.
    for keyword in (
        "PatientBirthDate",
        "PatientSex",
        "StudyTime",
        "StudyID",
        "AccessionNumber",
        "ReferringPhysicianName",
    ):
        setattr(dataset, keyword, "")
    dataset.set_pixel_data(phantom.pixels, "MONOCHROME2", 12 if modality == "MG" else 8, generate_instance_uid=False)
    if modality == "MG":
        _describe_mammogram(dataset, phantom, laterality, view)
    else:
        _describe_ultrasound(dataset, phantom)
    return dataset


def _describe_mammogram(dataset: Dataset, phantom: phantoms.Phantom, laterality: str, view: str) -> None:
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.PresentationIntentType, dataset.PresentationLUTShape = "FOR PRESENTATION", "IDENTITY"
    dataset.ImagerPixelSpacing = [f"{phantom.spacing.row_mm:.10g}", f"{phantom.spacing.column_mm:.10g}"]
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
    dataset.RescaleIntercept, dataset.RescaleSlope, dataset.RescaleType = 0, 1, "US"
    dataset.PixelIntensityRelationship, dataset.PixelIntensityRelationshipSign = "LOG", -1
    dataset.OrganExposed, dataset.PositionerType, dataset.DetectorType = "BREAST", "MAMMOGRAPHIC", ""
    towards_nipple, medial = ("A", "R") if laterality == "L" else ("P", "L")
    dataset.PatientOrientation = [towards_nipple, medial if view == "CC" else f"F{medial}"]
    dataset.AnatomicRegionSequence = [_code("76752008", "Breast")]
    dataset.ViewPosition, dataset.ViewCodeSequence = view, [_code(*_VIEW_CODES[view])]
    dataset.ViewCodeSequence[0].ViewModifierCodeSequence = []
    dataset.AcquisitionContextSequence = []


def _describe_ultrasound(dataset: Dataset, phantom: phantoms.Phantom) -> None:
    dataset.SOPClassUID, dataset.PatientOrientation = uid.UltrasoundImageStorage, ""
    region = Dataset()
    region.RegionSpatialFormat, region.RegionDataType, region.RegionFlags = 1, 1, 0  # two-dimensional, tissue
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = dataset.Columns - 1, dataset.Rows - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3  # centimetres
    region.PhysicalDeltaX, region.PhysicalDeltaY = phantom.spacing.column_mm / 10, phantom.spacing.row_mm / 10
    dataset.SequenceOfUltrasoundRegions = [region]


def _code(value: str, meaning: str) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, "SCT", meaning
    return code
