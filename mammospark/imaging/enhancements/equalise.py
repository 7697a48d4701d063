"""Decimation and global histogram equalisation (Raman et al.)."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import numpy as np
from annotated_types import Ge

from mammospark.imaging.patches import resized
from mammospark.records import Grey, Mask, Patch

VERSION = 1

LEVELS = 4096


def enhance(patch: Patch, *, pixel_mm: Annotated[float, Ge(0)] = 0.4) -> Patch:
    """Average into pixels of `pixel_mm`, come back linearly to the patch's grid, and make the histogram uniform.

    The paper averages 4 x 4 pixels of 0.1 mm. Nothing is averaged where `pixel_mm` is 0, where the patch is already as
    coarse, or where its spacing is unknown.
    """
    pixels = patch.pixels
    if patch.spacing and pixel_mm:
        rows, columns = pixels.shape
        down, across = min(patch.spacing.row_mm / pixel_mm, 1), min(patch.spacing.column_mm / pixel_mm, 1)
        coarse = resized(pixels, (max(round(rows * down), 1), max(round(columns * across), 1)))
        pixels = resized(coarse, (rows, columns))
    return replace(patch, pixels=equalised(pixels))


def equalised(pixels: Grey, within: Mask | None = None) -> Grey:
    """Each pixel as the share of pixels (of those `within` a region, if given) that are no brighter, to 12 bits.

    >>> equalised(np.array([[0.1, 0.1, 0.2, 0.9]], np.float32)).tolist()
    [[0.5, 0.5, 0.75, 1.0]]
    """
    levels = (np.clip(pixels, 0, 1) * (LEVELS - 1) + 0.5).astype(np.intp)
    counts = np.bincount((levels if within is None else levels[within]).ravel(), minlength=LEVELS).cumsum()
    return (counts / max(counts[-1], 1)).astype(np.float32).take(levels)
