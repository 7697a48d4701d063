"""Checking a person's mark against its image, and the boxes that stand in for rougher ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from mammospark.records import Box, Frame, Grey, InputError, Mark, Mask


def placed(box: Box | None, mask: Mask | None, shape: tuple[int, int]) -> Mark:
    """A mark inside an image of this shape, from a box, a mask of the whole image, or both."""
    inside = None if box is None else _clipped(box, shape)
    if mask is None:
        if inside is None:
            raise InputError("a mark needs a box or a mask")
        return Mark(inside)
    if mask.shape != shape:
        raise InputError(
            f"the mask is {mask.shape[1]} x {mask.shape[0]} pixels and its image {shape[1]} x {shape[0]}; "
            "they must be of one size"
        )
    if not mask.any():
        raise InputError("the mask is empty; it must be non-zero inside the lesion")
    if inside is not None:
        # One mask file may hold all the lesions of its image: this mark's are the parts that reach into its box.
        parts = cv2.connectedComponents(mask.astype(np.uint8))[1]
        mask = np.isin(parts, np.unique(parts[inside.slices][mask[inside.slices]]))
        if not mask.any():
            raise InputError("the mask and the box do not overlap. Are x and y swapped, or counted from the bottom?")
    tight = Box.around(mask)
    return Mark(inside or tight, mask[tight.slices], mask_box=tight)


def _clipped(box: Box, shape: tuple[int, int]) -> Box:
    inside = box.clipped(shape)
    if 2 * inside.area < box.area or not inside.area:
        swapped = Box(box.y, box.x, box.width, box.height).clipped(shape)
        hint = "Are x and y swapped?" if 2 * swapped.area > box.area else "Was it drawn on an image of another size?"
        raise InputError(
            f"the box (x {box.x}, y {box.y}, width {box.width}, height {box.height}) lies mostly outside the image, "
            f"which is {shape[1]} wide and {shape[0]} high. {hint}"
        )
    return inside


def on_background(frame: Frame, box: Box, overview: Grey) -> bool:
    """Whether the box shows nothing but an even, dark level. Its rim counts too, since a cyst is black inside."""
    shown = frame.grey(box.grown(box.width // 8 + 1, box.height // 8 + 1).clipped(frame.shape))
    middle, top = np.percentile(shown, [50, 98])
    dark, bright = float(np.percentile(overview[::4, ::4], 1)), float(overview.max())
    even = top - middle < 0.03 * (bright - dark)
    return bool(bright == 0 or (even and top < min(dark + 0.1 * (bright - dark), 0.15)))


def loosened(box: Box, shape: tuple[int, int], seed: int) -> Box:
    """As a hurried hand draws it: each side moved outwards by -5% to 20% of the box's size."""
    shares = np.random.default_rng(seed).uniform(-0.05, 0.2, 4)
    left, right, top, bottom = (round(side) for side in shares * (box.width, box.width, box.height, box.height))
    return Box(box.x - left, box.y - top, box.width + left + right, box.height + top + bottom).clipped(shape)


def inscribed_ellipse(box: Box, shape: tuple[int, ...]) -> Mask:
    """
    >>> int(inscribed_ellipse(Box(0, 0, 100, 50), (60, 120)).sum())  # pi x 50 x 25 = 3927
    3936
    """
    (x, y), (rows, columns) = box.centre, np.ogrid[: shape[0], : shape[1]]
    return ((columns - x) / box.width) ** 2 + ((rows - y) / box.height) ** 2 <= 0.25


def moved(mark: Mark, columns: int) -> Mark:
    return replace(mark, box=mark.box.moved(columns, 0), mask_box=mark.mask_box and mark.mask_box.moved(columns, 0))


def united(marks: Sequence[Mark]) -> Mark:
    """The pieces of one lesion as one mark, which has a mask only if all of them do."""
    box = reduce(Box.joined, (mark.box for mark in marks))
    if any(mark.mask is None for mark in marks):
        return replace(marks[0], box=box, mask=None, mask_box=None)
    place = reduce(Box.joined, (mark.mask_box or mark.box for mark in marks))
    return replace(marks[0], box=box, mask=np.any([mark.mask_in(place) for mark in marks], axis=0), mask_box=place)
