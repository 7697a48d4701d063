"""Rays from the centre of a box, along which an outline is one radius for each direction.

Radii are in units of the box's inscribed ellipse: 1 lies on it, and the box's corners are at 1.41.
"""

from __future__ import annotations

from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.patches import resized
from mammospark.imaging.tone import levelled
from mammospark.records import Box, Grey, Mask, Patch

BOX_SIDE = 56
"""Pixels across the box in a squared picture."""
SIDE = 2 * BOX_SIDE
CENTRE = (SIDE - 1) / 2


def squared(pixels: Grey, box: Box, border: int = cv2.BORDER_REPLICATE) -> Grey:
    """The box stretched to a square, in the middle of a picture twice as wide."""
    rows, columns = pixels.shape
    shape = max(round(rows * min(BOX_SIDE / box.height, 1)), 1), max(round(columns * min(BOX_SIDE / box.width, 1)), 1)
    down, across = shape[0] / rows, shape[1] / columns
    step_x, step_y = box.width * across / BOX_SIDE, box.height * down / BOX_SIDE
    x, y = (box.centre[0] + 0.5) * across - 0.5, (box.centre[1] + 0.5) * down - 0.5
    to_source = np.array([[step_x, 0, x - CENTRE * step_x], [0, step_y, y - CENTRE * step_y]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    picture = cv2.warpAffine(resized(pixels, shape), to_source, (SIDE, SIDE), flags=flags, borderMode=border)
    return np.asarray(picture, np.float32)


@lru_cache(maxsize=1)
def lesion_picture(patch: Patch, box: Box) -> Grey:
    """The squared box, levelled, with the lesion bright in either modality. Read-only, as outliners share it."""
    picture = squared(patch.pixels, box)
    picture = levelled(picture, picture[SIDE // 8 : -SIDE // 8, SIDE // 8 : -SIDE // 8])
    picture = picture if patch.polarity > 0 else 1.5 - picture
    picture.flags.writeable = False
    return picture


@cache
def directions(count: int) -> tuple[Grey, Grey]:
    """The x and y of unit vectors, clockwise from straight up. Mirroring left to right reverses their order."""
    angles = (np.arange(count) + 0.5) * 2 * np.pi / count
    return np.sin(angles).astype(np.float32), -np.cos(angles).astype(np.float32)


def unrolled(picture: Grey, count: int, radii: Grey, view: tuple[float, ...] = (0, 0, 1, 1)) -> Grey:
    """A squared picture as rays x radii. `view` moves the rays' centre by (x, y) and stretches them by (x, y)."""
    across, down = directions(count)
    x, y, stretch_x, stretch_y = (float(value) * BOX_SIDE / 2 for value in view)
    columns, rows = np.outer(across, radii * stretch_x) + (CENTRE + x), np.outer(down, radii * stretch_y) + (CENTRE + y)
    return np.asarray(cv2.remap(picture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32)


def enclosed(radii: NDArray[np.floating], patch: Patch) -> Mask:
    """The pixels inside an outline that has these radii from the centre of the patch's box. Never empty."""
    box, count = patch.box, len(radii)
    window = box.grown(box.width // 4 + 1, box.height // 4 + 1).clipped(patch.pixels.shape)
    x = (np.arange(window.width, dtype=np.float32) + (window.x - box.centre[0]))[None, :] / (box.width / 2)
    y = (np.arange(window.height, dtype=np.float32) + (window.y - box.centre[1]))[:, None] / (box.height / 2)
    squares = x * x + y * y
    inside = squares < np.square(radii).min() * (radii.min() > 0)
    # Directions are costly, and matter only between the least radius and the greatest.
    rows, columns = np.divmod(np.flatnonzero(~inside & (squares <= 1.001 * np.square(radii).max())), window.width)
    ray = (np.arctan2(-x[0, columns], y[rows, 0]) + np.pi) * (count / (2 * np.pi)) + 0.5
    reach = np.interp(ray, np.arange(count + 2), np.concatenate([radii[-1:], radii, radii[:1]]))
    inside[rows, columns] = squares[rows, columns] <= reach * reach
    mask = np.zeros(patch.pixels.shape, bool)
    mask[window.slices] = inside
    mask[box.y + box.height // 2, box.x + box.width // 2] |= not mask.any()
    return mask
