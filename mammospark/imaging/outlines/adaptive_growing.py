"""A region grown from the block of highest sum average until its radius is nearest the marked one.

This is the cascade paper's outline. It does not say how a region grows or what its radius is. Here the region holds
the pixels joined to the seed that are no darker than a falling threshold, and its radius is that of a disc of its area.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import cache
from typing import Annotated, Literal

import cv2
import numpy as np
from annotated_types import Ge, Le
from numpy.typing import NDArray

from mammospark.imaging.growth import filled
from mammospark.imaging.marks import inscribed_ellipse
from mammospark.records import Grey, Mask, Patch

VERSION = 1


def outline(
    patch: Patch,
    *,
    blocks: Annotated[int, Ge(2)] = 32,
    unit: Literal["across", "pixels"] = "across",
    surround: Annotated[float, Ge(0), Le(1)] = 0.2,
) -> Mask:
    """The paper's "32 x 32 blocks" can be read two ways: `blocks` of them across the region, or that many pixels each.

    The region may reach `surround` times the box's size beyond each side. The marked radius is that of the box's
    inscribed ellipse, and the seed lies in that ellipse. On ultrasound, dark and bright change places.
    """
    box = patch.box
    region = box.grown(round(surround * box.width), round(surround * box.height)).clipped(patch.pixels.shape)
    pixels = patch.pixels[region.slices] * np.float32(patch.polarity)
    ellipse = inscribed_ellipse(patch.box, patch.pixels.shape)
    side = blocks if unit == "pixels" else max(round(max(pixels.shape) / blocks), 2)
    start = seed(pixels, ellipse[region.slices], side)
    mask = np.zeros_like(ellipse)
    mask[region.slices] = grown(pixels, start, int(ellipse.sum()))
    return mask


def sum_averages(pixels: Grey, side: int) -> NDArray[np.float64]:
    """Haralick's sum average in each whole block of `side` pixels, as the mean over four directions at distance 1.

    It is the mean sum of a pair of neighbours, so it takes neither a co-occurrence matrix nor coarser grey levels.
    """
    rows, columns = pixels.shape[0] // side, pixels.shape[1] // side
    tiles = pixels[: rows * side, : columns * side].reshape(rows, side, columns, side)
    weights = np.zeros((side, side))
    head, tail, whole = slice(None, -1), slice(1, None), slice(None)
    for first, second in [
        ((whole, head), (whole, tail)),
        ((head, whole), (tail, whole)),
        ((head, head), (tail, tail)),
        ((head, tail), (tail, head)),
    ]:
        share = 1 / (4 * weights[first].size)
        weights[first] += share
        weights[second] += share
    return np.tensordot(tiles, weights, axes=([1, 3], [0, 1]))


def seed(pixels: Grey, allowed: Mask, side: int) -> tuple[int, int]:
    """As (row, column): the brightest allowed pixel of the best block among those whose middle is allowed."""
    averages = sum_averages(pixels, side)
    candidates = allowed[side // 2 :: side, side // 2 :: side][: averages.shape[0], : averages.shape[1]]
    if candidates.any():
        row, column = divmod(int(np.where(candidates, averages, -np.inf).argmax()), averages.shape[1])
        block = np.zeros_like(allowed)
        block[row * side : (row + 1) * side, column * side : (column + 1) * side] = True
        allowed = allowed & block
    return divmod(int(np.where(allowed, pixels, -np.inf).argmax()), pixels.shape[1])


def grown(pixels: Grey, start: tuple[int, int], area: int) -> Mask:
    """Of the regions that the seed reaches as the threshold falls, the one nearest in radius to a disc of `area`."""
    thresholds = np.unique(pixels[pixels <= pixels[start]])[::-1]

    @cache
    def region(step: int) -> Mask:
        reached = (pixels >= thresholds[step]).view(np.uint8)
        cv2.floodFill(reached, None, start[::-1], (2,))
        return filled(reached == 2)

    # A region only ever grows as the threshold falls, so bisection finds where it passes the area.
    after = bisect_left(range(len(thresholds) - 1), area, key=lambda step: int(np.count_nonzero(region(step))))
    return min(
        region(max(after - 1, 0)), region(after), key=lambda mask: abs(np.count_nonzero(mask) ** 0.5 - area**0.5)
    )
