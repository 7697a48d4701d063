"""The image that exported objects refer to, as its own header describes it."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass
from typing import BinaryIO, cast

from pydicom import Dataset, uid

from mammospark.formats.dicom.attributes import Attributes
from mammospark.formats.dicom.parsing import parse
from mammospark.formats.guarded import GuardedFile
from mammospark.formats.images import decoding, format_of
from mammospark.records import InputError

_UIDS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
# What an archive files an object under. They must be present, if only empty.
_REQUIRED = ("PatientName", "PatientID", "StudyID", "AccessionNumber", "ReferringPhysicianName")
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")
_ONE_FRAME, _MANY_FRAMES = uid.SecondaryCaptureImageStorage, uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
_QUALIFIERS = ("UniversalEntityID", "UniversalEntityIDType")


@dataclass(frozen=True)
class Plane:
    """Where a frame lies in the patient, in the header's own numbers."""

    position: list[float]
    orientation: list[float]
    spacing: list[float]
    thickness: float


@dataclass(frozen=True)
class Source:
    attributes: Attributes

    @classmethod
    def read(cls, file: BinaryIO) -> Source:
        guarded = GuardedFile(file)
        with decoding("DICOM", guarded, {}):
            if format_of(guarded.read(4096)) != "DICOM":
                raise InputError("the source is not a DICOM file, so there is nothing to refer to")
            attributes = Attributes(parse(cast(BinaryIO, guarded))[0])
            if lacking := [keyword for keyword in _UIDS if not attributes.identifier(keyword)]:
                raise InputError(f"the source has no {lacking[0]}, so nothing can refer to it")
        return cls(attributes)

    @property
    def uid(self) -> str:
        return self.attributes.text("SOPInstanceUID")

    @property
    def orientation(self) -> str:
        """Towards which sides of the patient the rows and columns run; empty if the header holds something else."""
        stated = self.attributes.text("PatientOrientation")
        return stated if re.fullmatch(r"[APRLHF]{1,3}\\[APRLHF]{1,3}", stated) else ""

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.attributes.dataset.Rows), int(self.attributes.dataset.Columns)

    def frame_numbers(self, frames: list[int]) -> list[int] | None:
        """DICOM counts frames from 1, and numbers none in an image that has only one."""
        return [frame + 1 for frame in frames] if (self.attributes.number("NumberOfFrames") or 1) > 1 else None

    def reference(self, frames: list[int]) -> tuple[str, str, list[int] | None]:
        """Class, instance and frames, for highdicom. The class is one that it knows, until `finish` puts it right."""
        numbers = self.frame_numbers(frames)
        return _MANY_FRAMES if numbers else _ONE_FRAME, self.uid, numbers

    def planes(self, frames: list[int]) -> list[Plane] | None:
        """Of parallel slices in a frame of reference. Mammograms and ultrasound images have no such place."""
        planes = []
        for frame in (Attributes(self.attributes.dataset, frame) for frame in frames):
            numbers = [
                frame.numbers(key) for key in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
            ]
            thickness = frame.number("SliceThickness")
            if list(map(len, numbers)) != [3, 6, 2] or not thickness:
                return None
            planes.append(Plane(numbers[0], numbers[1], numbers[2], thickness))
        parallel = all(plane.orientation == planes[0].orientation for plane in planes)
        return planes if parallel and self.attributes.identifier("FrameOfReferenceUID") else None

    def stand_in(self) -> Dataset:
        """A plain image of one pixel with the source's identity, for highdicom to copy from.

        Given the source itself, it would refuse a malformed date, a retired or private class, or a cine loop.
        """
        text, image = self.attributes.identifier, Dataset()
        for keyword in (*_UIDS, *_REQUIRED, *filter(text, _OPTIONAL)):
            setattr(image, keyword, text(keyword))
        for stated in self.attributes.items("IssuerOfPatientIDQualifiersSequence")[:1]:
            if all(map(stated.identifier, _QUALIFIERS)):
                image.IssuerOfPatientIDQualifiersSequence = [Dataset()]
                image.IssuerOfPatientIDQualifiersSequence[0].update({key: stated.text(key) for key in _QUALIFIERS})
        image.PatientBirthDate, image.StudyDate = _date(text("PatientBirthDate")), _date(text("StudyDate"))
        time = re.fullmatch(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", text("StudyTime").replace(":", ""))
        image.StudyTime = time[0] if time else ""
        image.PatientSex = text("PatientSex") if text("PatientSex") in ("F", "M", "O") else ""
        image.LossyImageCompression = "01" if text("LossyImageCompression") == "01" else "00"
        image.SOPClassUID, image.Modality = _ONE_FRAME, "OT"
        image.Rows = image.Columns = 1
        return image

    def finish(self, exported: Dataset) -> Dataset:
        """Make references to the stand-in true of the source, and name a character set that holds the text."""
        for element in list(exported.iterall()):
            if element.keyword == "ReferencedSOPClassUID":
                element.value = self.attributes.text("SOPClassUID")
            elif element.VR in ("PN", "LO", "SH", "ST", "LT", "UT", "UC") and not str(element.value).isascii():
                exported.SpecificCharacterSet = "ISO_IR 192"
        return exported


def _date(text: str) -> str:
    """
    >>> _date("1950.02.01"), _date("00000000")
    ('19500201', '')
    """
    try:
        return datetime.date.fromisoformat(text.replace(".", "")).isoformat().replace("-", "")
    except ValueError:
        return ""
