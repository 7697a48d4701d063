"""A DICOM file as a header and frames, or the reason why it is no image to analyse."""

from __future__ import annotations

import datetime
import io
import re

import pydicom
from pydicom import uid

from mammospark.formats.dicom import anatomy, display, geometry
from mammospark.formats.dicom.attributes import Attributes
from mammospark.formats.dicom.pixels import GREY, decode_frames
from mammospark.formats.header import Header, Image, check_size, white_level
from mammospark.records import Greyscale, InputError, Modality

# What anonymisers and converters write for every patient alike. Taken at its word, it would make them all one person.
_PLACEHOLDER = re.compile(
    r"[\W_0]*|x+|anon|anonymous|anonymi[sz]ed|de-?identified|removed|redacted|unknown|none|null|n/?a|no ?id"
    r"|id|patient|patient[ _]?id|dummy",
    re.IGNORECASE,
)
_PIXEL_DESCRIPTION = (
    *("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "PixelRepresentation"),
)
_OTHER_MODALITIES = ("CT", "MR", "PT", "NM", "XA", "RF", "SM", "ES", "XC", "OP", "IO", "PX", "SEG", "BMD", "RTIMAGE")


def read_dicom(data: bytes, any_modality: bool = False) -> Image:
    """`any_modality` is for masks, whose headers say little that is true."""
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    attributes = Attributes(dataset)
    kind = _sop_class(attributes)
    if "PixelData" not in dataset:
        if kind and "Image" not in kind:
            raise InputError(f"a DICOM object that is no image ({kind})")
        raise InputError("the DICOM file has no pixels: it is truncated, or only a header")
    modality = None if any_modality else _modality(attributes, kind)
    if lacking := [keyword for keyword in _PIXEL_DESCRIPTION if not attributes.values(keyword)]:
        raise InputError(f"the DICOM file is damaged: it lacks {', '.join(lacking)}")
    rows, columns = int(dataset.Rows), int(dataset.Columns)
    count = int(attributes.number("NumberOfFrames") or 1)
    check_size(rows, columns, count)
    frames = decode_frames(dataset, count)

    bits = min(dataset.BitsStored, dataset.BitsAllocated)
    lowest = -(2 ** (bits - 1)) if dataset.PixelRepresentation else 0
    highest = lowest + 2**bits - 1
    if dataset.PhotometricInterpretation not in GREY:
        greyscale = Greyscale((0, highest if dataset.SamplesPerPixel == 3 else 255), (0, 1))
    else:
        if highest == 65535 and count == 1 and not display.has_window(attributes):
            # Converters state 16 bits whatever they were given.
            only = next(frames)
            highest, frames = white_level(int(only.max())), iter([only])
        greyscale = display.greyscale(attributes, lowest, highest)

    patient = attributes.text("PatientID")
    spacing, spacing_source = geometry.spacing(attributes, rows, columns)
    position, distance = geometry.slices(attributes, count)
    header = Header(
        rows,
        columns,
        count,
        greyscale,
        modality=modality,
        patient_id=None if _PLACEHOLDER.fullmatch(patient) else patient,
        study_id=attributes.text("StudyInstanceUID") or None,
        study_date=_study_date(attributes),
        laterality=anatomy.laterality(attributes),
        view=None if modality == "US" else anatomy.view(attributes),
        spacing=spacing,
        spacing_source=spacing_source,
        series_id=attributes.text("SeriesInstanceUID") or None,
        slice_position_mm=position,
        slice_distance_mm=distance,
    )
    return Image(header, frames)


def _sop_class(attributes: Attributes) -> str:
    """The standard's name for this kind of object; empty for a private one."""
    in_meta = Attributes(attributes.dataset.file_meta).text("MediaStorageSOPClassUID")
    sop_class = uid.UID(attributes.text("SOPClassUID") or in_meta)
    if sop_class == uid.MediaStorageDirectoryStorage:
        return "a DICOMDIR, which only lists other files"
    return sop_class.name if sop_class.type == "SOP Class" else ""


def _modality(attributes: Attributes, kind: str) -> Modality | None:
    stated = attributes.text("Modality").upper()
    if stated in ("", "OT", "SC"):  # "other", and converted pictures
        stated = "MG" if "Mammography" in kind or "Breast" in kind else "US" if "Ultrasound" in kind else ""
    if stated in ("CR", "DX", "RG"):
        if not anatomy.is_breast(attributes):
            raise InputError(f"a radiograph ({stated}) whose header does not say that it is of a breast")
    elif stated not in ("MG", "US", ""):
        named = f" ({stated})" if stated in _OTHER_MODALITIES else ""
        raise InputError(f"an image of another modality{named} than mammography or ultrasound")
    if attributes.text("PresentationIntentType").upper() == "FOR PROCESSING" or "For Processing" in kind:
        raise InputError('a raw image "for processing", not meant for display: use its "for presentation" twin')
    return "US" if stated == "US" else "MG" if stated else None


def _study_date(attributes: Attributes) -> datetime.date | None:
    for keyword in ("StudyDate", "SeriesDate", "AcquisitionDate"):
        try:
            return datetime.date.fromisoformat(attributes.text(keyword).replace(".", ""))  # dots are the old style
        except ValueError:
            continue
    return None
