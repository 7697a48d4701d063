"""COCO's polygons and run lengths as masks, held in the manifest itself so that nothing is written beside the data."""

from __future__ import annotations

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammospark.formats.header import check_size
from mammospark.records import InputError, Mask


def mask_uri(segmentation: Any, image: dict[str, Any], has_box: bool) -> str | None:
    """A PNG file of the image's size as a `data:` URI, or None where the box says all that there is."""
    import cv2  # slow to import

    if not segmentation or segmentation == [[]]:
        return None
    try:
        if isinstance(segmentation, dict):
            mask = _runs(segmentation["counts"], _shape(*segmentation["size"]))
        else:
            parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
            polygons = [np.array(part, float).reshape(-1, 2) for part in parts]
            if has_box and len(polygons) == 1 and _is_rectangle(polygons[0]):
                return None  # tools fill the field with the box's corners, which must not pass for a drawn outline
            mask = _filled(polygons, _shape(image["height"], image["width"]))
    except (ValueError, TypeError, LookupError, OverflowError):
        raise InputError(
            "the segmentation is neither polygons, on an image with a width and a height, nor run lengths with a size"
        ) from None
    if not mask.any():
        if has_box:
            return None
        raise InputError("the segmentation covers no pixel, and the annotation has no bbox")
    _, png = cv2.imencode(".png", np.ascontiguousarray(mask).view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])
    return "data:image/png;base64," + base64.b64encode(png.tobytes()).decode()


def _shape(rows: Any, columns: Any) -> tuple[int, int]:
    shape = int(rows), int(columns)
    check_size(*shape)
    if max(shape) > 100_000:
        raise InputError(f"the annotation's image is said to have {shape[1]} x {shape[0]} pixels: correct its size")
    return shape


def _is_rectangle(points: NDArray[np.float64]) -> bool:
    corners = np.unique(points, axis=0)
    return len(corners) == 4 and len(set(corners[:, 0])) == len(set(corners[:, 1])) == 2


def _filled(polygons: list[NDArray[np.float64]], shape: tuple[int, int]) -> Mask:
    """The pixels whose centre is inside any polygon. In COCO, the first pixel's centre is at (0.5, 0.5).

    >>> _filled([np.array([[1, 0], [3, 0], [3, 1], [1, 1]])], (2, 4)).astype(int).tolist()
    [[0, 1, 1, 0], [0, 0, 0, 0]]
    """
    mask = np.zeros(shape, bool)
    for points in polygons:
        if not (np.abs(points) < 1e6).all():
            raise ValueError
        corners = points - 0.5
        top, bottom = np.clip(np.ceil([corners[:, 1].min(), corners[:, 1].max()]), 0, shape[0]).astype(int)
        # Each edge flips all that lies to its right.
        flips = np.zeros((bottom - top, shape[1] + 1), bool)
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            rows = np.arange(max(math.ceil(min(y0, y1)), top), min(math.ceil(max(y0, y1)), bottom))
            if rows.size:
                columns = np.ceil(x0 + (rows - y0) / (y1 - y0) * (x1 - x0)).clip(0, shape[1]).astype(int)
                flips[rows - top, columns] ^= True
        mask[top:bottom] |= np.logical_xor.accumulate(flips[:, :-1], axis=1)
    return mask


def _runs(counts: str | list[int], shape: tuple[int, int]) -> Mask:
    """Runs go down the columns, and the first is outside."""
    lengths = _unpacked(counts) if isinstance(counts, str) else [int(count) for count in counts]
    if sum(lengths) != shape[0] * shape[1] or min(lengths) < 0:
        raise InputError("the segmentation's run lengths do not add up to its size: export it again")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(shape, order="F")


def _unpacked(text: str) -> list[int]:
    """Each character holds five bits of a signed number, lowest first, and a sixth that says that more follow.

    From the fourth on, a number is the difference from the last but one.

    >>> _unpacked("52:O"), _unpacked("0PP1")
    ([5, 2, 10, 1], [0, 1024])
    """
    lengths: list[int] = []
    value = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        if not 0 <= code < 64 or shift > 35:
            raise ValueError
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths
