"""One source file to the facts and the tiles that a lake keeps of it."""

from __future__ import annotations

import hashlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import asdict, astuple
from typing import Any

from mammospark.formats import tiles
from mammospark.formats.header import Header
from mammospark.formats.images import format_of, read_image, read_mask
from mammospark.formats.sources import is_archive, members, open_source
from mammospark.records import Failure, InputError, Mask, Skipped, Unread, attempt, failure_of

_NAMED_AS_IMAGE = re.compile(r"\.(dcm|dicom|ima|png|jpe?g|tiff?|pgm|bmp)$", re.IGNORECASE)


def tile_source(source: str) -> Iterator[dict[str, Any]]:
    """The header's facts, each frame's `tiles` row, and last the `image_id`, or at any point the `reason` for none."""
    try:
        yield from _parts(source)
    except (zipfile.BadZipFile, zlib.error):
        yield asdict(Failure("its zip archive is damaged: copy it again"))
    except Exception as error:
        facts = error.facts if isinstance(error, Unread) else {}
        yield facts | asdict(failure_of(error)) | {"skipped": isinstance(error, Skipped)}


def _parts(source: str) -> Iterator[dict[str, Any]]:
    if "\\udc" in source:
        raise InputError("its path is not valid UTF-8; rename it")
    if is_archive(source) and ".zip/" not in source.lower():
        members(source)  # only one that could not be listed comes here, and this gives the cause
    with open_source(source) as file:
        if _NAMED_AS_IMAGE.search(source):
            # Other files are passed over when they hold no image. This one was meant to.
            try:
                format_of(file.read(4096))
            except Skipped as refusal:
                raise InputError(str(refusal)) from None
            file.seek(0)
        image, identity = read_image(file), tiles.Identity()
        yield _facts(image.header)
        for number, pixels in enumerate(image.frames):
            identity.add(pixels)
            yield {"frame": number} | tiles.tile_frame(pixels)
    yield {"image_id": identity.image_id}


def _facts(header: Header) -> dict[str, Any]:
    facts = {name: value for name, value in vars(header).items() if name != "spacing"}
    if header.spacing is not None:
        facts |= {"row_spacing_mm": header.spacing.row_mm, "column_spacing_mm": header.spacing.column_mm}
    curve = json.dumps([[float(knot) for knot in knots] for knots in astuple(header.greyscale)])
    return facts | {"greyscale": curve, "greyscale_id": hashlib.sha256(curve.encode()).hexdigest()[:16]}


def masks_of(source: str, frame: int) -> Iterator[Mask | Failure]:
    """The one mask, in the form that `isolated` takes."""
    yield attempt(_mask, source, frame)


def _mask(source: str, frame: int) -> Mask:
    try:
        with open_source(source) as file:
            return read_mask(file, frame)
    except FileNotFoundError:
        raise InputError(f"there is no mask file {source}; paths are relative to the manifest") from None
    except InputError as error:
        name = "in the table" if source.startswith("data:") else source.rpartition("/")[2]
        raise InputError(f"the mask {name}: {error}") from None
