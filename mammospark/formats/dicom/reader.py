"""A DICOM file as a header and frames, or the reason why it is no image to analyse."""

from __future__ import annotations

import datetime
import re
from itertools import islice
from typing import Any, BinaryIO

from pydicom import uid

from mammospark.formats.dicom import anatomy, display, geometry, kinds
from mammospark.formats.dicom.attributes import Attributes
from mammospark.formats.dicom.parsing import PixelData, parse
from mammospark.formats.dicom.pixels import GREY, decode_frames
from mammospark.formats.header import Header, Image, check_size, named_patient
from mammospark.records import Greyscale, InputError, Modality, Skipped

_PIXEL_DESCRIPTION = (
    *("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "PixelRepresentation"),
)
_RADIOGRAPHS = ("CR", "DX", "RG")
_OTHER_MODALITIES = ("CT", "MR", "PT", "NM", "XA", "RF", "SM", "ES", "XC", "OP", "IO", "PX", "SEG", "BMD", "RTIMAGE")
_NO_IMAGES = ("SR", "PR", "KO", "DOC", "REG", "RTSTRUCT", "RTPLAN", "ECG", "AU")
_LONGEST_DEVICE = 64


def read_dicom(file: BinaryIO, facts: dict[str, Any], is_mask: bool = False) -> Image:
    """`facts` is filled with whose view this is as soon as that is known, so that the caller has it after a failure.

    A mask's header says little that is true, so no mask is skipped.
    """
    dataset, pixels = parse(file)
    attributes = Attributes(dataset)
    sop_class = _sop_class(attributes)
    facts |= {"patient_id": named_patient(attributes.identifier("PatientID")), "issuer": _issuer(attributes)}
    modality = None if is_mask else _modality(attributes, sop_class, has_pixels=pixels is not None)
    facts |= {
        "instance_id": attributes.identifier("SOPInstanceUID") or None,
        "study_id": attributes.identifier("StudyInstanceUID") or None,
        "study_date": _study_date(attributes),
        "modality": modality,
        "laterality": anatomy.laterality(attributes),
        "view": None if modality == "US" else anatomy.view(attributes),
        "kind": kinds.kind(attributes, sop_class, modality),
    }
    if pixels is None:
        raise InputError("the DICOM file has no whole-number pixels: it is truncated, or only a header")
    return _image(attributes, pixels, facts)


def _image(attributes: Attributes, pixels: PixelData, facts: dict[str, Any]) -> Image:
    dataset = attributes.dataset
    if lacking := [keyword for keyword in _PIXEL_DESCRIPTION if not attributes.values(keyword)]:
        raise InputError(f"the DICOM file is damaged: it lacks {', '.join(lacking)}")
    rows, columns = int(dataset.Rows), int(dataset.Columns)
    count = int(attributes.number("NumberOfFrames") or 1)
    check_size(rows, columns, count)
    # One curve and one spacing serve all frames. A volume's outer slices lie beside the breast, so the middle speaks.
    middle = Attributes(dataset, count // 2)
    if len({display.rescale(Attributes(dataset, frame)) for frame in range(0, count, -(-count // 32))}) > 1:
        raise InputError("the DICOM image's frames are each rescaled differently: export them as single images")
    frames = decode_frames(dataset, pixels, count)

    bits = min(dataset.BitsStored, dataset.BitsAllocated)
    lowest = -(2 ** (bits - 1)) if dataset.PixelRepresentation else 0
    highest = lowest + 2**bits - 1
    if dataset.PhotometricInterpretation not in GREY:
        greyscale = Greyscale((0, highest if dataset.SamplesPerPixel == 3 else 255), (0, 1))
    else:
        if bits == 16 and not display.has_curve(middle):
            # Converters state 16 bits whatever they were given. A volume is decoded twice rather than held.
            held = list(islice(frames, 1)) if count == 1 else None
            lowest, highest = display.used_range(middle, held or frames)
            frames = iter(held) if held else decode_frames(dataset, pixels, count)
        greyscale = display.greyscale(middle, lowest, highest)
        frames = display.without_padding(middle, greyscale, frames)

    spacing, spacing_source = geometry.spacing(middle, rows, columns)
    position, distance = geometry.slices(attributes, count)
    header = Header(
        rows,
        columns,
        count,
        greyscale,
        spacing=spacing,
        spacing_source=spacing_source,
        series_id=attributes.identifier("SeriesInstanceUID") or None,
        slice_position_mm=position,
        slice_distance_mm=distance,
        device=_device(attributes),
        **facts,
    )
    return Image(header, frames)


def _sop_class(attributes: Attributes) -> str:
    """The standard's name for this kind of object; empty for a private one."""
    in_meta = Attributes(attributes.dataset.file_meta).text("MediaStorageSOPClassUID")
    sop_class = uid.UID(attributes.text("SOPClassUID") or in_meta)
    if sop_class == uid.MediaStorageDirectoryStorage:
        return "a DICOMDIR, which only lists other files"
    return sop_class.name if sop_class.type == "SOP Class" else ""


def _modality(attributes: Attributes, sop_class: str, has_pixels: bool) -> Modality | None:
    """Raises `Skipped` for what is no breast image. What a truncated header leaves unsaid is no ground for that."""
    stated = attributes.text("Modality").upper()
    # The one class of images without that word in its name is Enhanced US Volume.
    if sop_class and "Image" not in sop_class and "US Volume" not in sop_class:
        raise Skipped(f"a DICOM object that is no image ({sop_class})")
    if stated in _NO_IMAGES:
        raise Skipped(f"a DICOM object that is no image ({stated})")
    if not (sop_class or has_pixels or attributes.values("Rows")) and attributes.text("SOPClassUID"):
        raise Skipped("a DICOM object that is no image (a private class)")
    if stated in ("", "OT", "SC"):  # "other", and converted pictures
        of_breast = "Mammography" in sop_class or "Breast" in sop_class
        stated = "MG" if of_breast else "US" if "Ultrasound" in sop_class or "US Volume" in sop_class else ""
    if stated not in ("MG", "US", "", *_RADIOGRAPHS):
        named = f" ({stated})" if stated in _OTHER_MODALITIES else ""
        raise Skipped(f"an image of another modality{named} than mammography or ultrasound")
    if part := anatomy.other_body_part(attributes):
        raise Skipped(f"not an image of a breast: its header names another body part ({part})")
    if stated in _RADIOGRAPHS and not anatomy.is_breast(attributes):
        if not has_pixels:
            return None
        raise Skipped(f"a radiograph ({stated}) whose header does not say that it is of a breast")
    return "US" if stated == "US" else "MG" if stated else None


def _issuer(attributes: Attributes) -> str | None:
    qualifiers = attributes.items("IssuerOfPatientIDQualifiersSequence")
    stated = [
        attributes.identifier("IssuerOfPatientID"),
        *(item.identifier("UniversalEntityID") for item in qualifiers),
    ]
    return next(filter(None, map(named_patient, stated)), None)


def _device(attributes: Attributes) -> str | None:
    """Such as "HOLOGIC Inc. Selenia Dimensions". It names a subgroup in reports, so it keeps only plain characters."""
    maker, model = (
        " ".join(re.findall(r"\w[\w.+/-]*", named_patient(attributes.identifier(keyword)) or ""))
        for keyword in ("Manufacturer", "ManufacturerModelName")
    )
    name = model if model.casefold().startswith(maker.casefold()) else f"{maker} {model}"
    return name[:_LONGEST_DEVICE].strip() or None


def _study_date(attributes: Attributes) -> datetime.date | None:
    for keyword in ("StudyDate", "SeriesDate", "AcquisitionDate"):
        try:
            return datetime.date.fromisoformat(attributes.text(keyword).replace(".", ""))  # dots are the old style
        except ValueError:
            continue
    return None
