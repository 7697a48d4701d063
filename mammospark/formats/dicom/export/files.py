"""One image's results as the bytes of DICOM files, under names that say nothing of the patient."""

from __future__ import annotations

import hashlib
import io

from pydicom import Dataset

from mammospark.formats.dicom.export.report import report
from mammospark.formats.dicom.export.results import Results
from mammospark.formats.dicom.export.segmentation import segmentation
from mammospark.formats.dicom.export.source import Source
from mammospark.formats.images import silenced
from mammospark.records import InputError


def exported_files(source: Source, results: Results) -> dict[str, bytes | None]:
    """By relative path. The paths do not depend on the findings, and None means that there is to be no such file."""
    try:
        with silenced():
            study = _hashed(source.attributes.text("StudyInstanceUID"))
            # Anonymisers sometimes give every image the same UID.
            stem = f"{study}/{_hashed(f'{source.uid} {results.image_id} {results.model_id}')}"
            outlines = _encoded(segmentation(source, results)) if results.findings else None
            return {f"{stem}-seg.dcm": outlines, f"{stem}-sr.dcm": _encoded(report(source, results))}
    except (ValueError, TypeError, AttributeError, KeyError, OverflowError) as error:  # these may quote a name
        raise InputError(f"the source's header has a value that cannot be written ({type(error).__name__})") from None


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _encoded(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()
