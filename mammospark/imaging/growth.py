"""Automatic seeds in three kinds of tissue, and region growing with four stops (Raman et al.).

The paper names its rules but gives neither formulas nor values; the definitions here are the usual ones.
"""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.morphometry import framed
from mammospark.records import Box, Grey, Mask


class Stop(IntEnum):
    SPECKLE = 0
    """The contrast limit came before the least size: the seed was a speck of noise."""
    PREVIOUS_REGION = 1
    """The next pixel belongs to a region that was grown before."""
    ADJACENT_REGION = 2
    """The grey levels of the pixels taken in passed a valley and rose again, so growth was entering another region."""
    CONTRAST = 3
    """The next pixel is too far below the brightest of the region."""
    ROOM = 4
    """Not one of the paper's: the region reached the largest size, or filled all that it was allowed."""


@dataclass(frozen=True, eq=False)
class Region:
    """The mask has the size of the box."""

    box: Box
    mask: Mask
    stop: Stop


def seeds(pixels: Grey, breast: Mask, *, reach: int, per_tissue: int) -> list[tuple[int, int]]:
    """As (row, column), brightest first: in each tissue, the peaks that stand highest above their neighbourhood.

    `pixels` are equalised within the breast, so that its darkest, middle and brightest thirds, taken as fatty,
    glandular and dense tissue, are cut at 1/3 and 2/3. A peak is the brightest pixel within a third of `reach`; its
    tissue and its contrast come from the mean of the breast within `reach` pixels.
    """
    window = (2 * reach + 1, 2 * reach + 1)
    inside = breast.astype(np.float32)
    around = cv2.blur(pixels * inside, window) / np.maximum(cv2.blur(inside, window), 1e-6)
    side = 2 * max(reach // 3, 1) + 1
    peaks = breast & (pixels == cv2.dilate(pixels, np.ones((side, side), np.uint8))) & (pixels > around + 1e-4)
    # A flat top is one peak, not many.
    _, plateaus = cv2.connectedComponents(peaks.view(np.uint8))
    at = np.flatnonzero(peaks)
    at = at[np.unique(plateaus.flat[at], return_index=True)[1]]
    at = at[np.argsort(around.flat[at] - pixels.flat[at], kind="stable")]
    tissue = np.digitize(around.flat[at], [1 / 3, 2 / 3])
    chosen = np.concatenate([at[tissue == kind][:per_tissue] for kind in range(3)])
    return [divmod(int(index), pixels.shape[1]) for index in chosen[np.argsort(-pixels.flat[chosen], kind="stable")]]


def grow(
    pixels: Grey,
    seed: tuple[int, int],
    allowed: Mask,
    taken: Mask,
    *,
    contrast: float,
    rise: float,
    least: int,
    most: int,
) -> Region:
    """Take in the brightest neighbour, again and again, until a `Stop`. Sizes are counts of pixels.

    The grey levels in the order taken are the paper's grey-level mapping. Where it climbs by more than `rise` out of a
    valley, the region is cut back to that valley. A valley before the `least` size is texture, and growth goes on.

    >>> ridge = np.array([[0.1, 0.8, 0.9, 0.7, 0.6, 0.8, 0.9]], np.float32)
    >>> region = grow(ridge, (0, 2), ridge > 0, ridge < 0, contrast=0.5, rise=0.1, least=2, most=7)
    >>> region.box, region.stop.name
    (Box(x=1, y=0, width=4, height=1), 'ADJACENT_REGION')
    """
    order, stop = _absorb(pixels, seed[0], seed[1], allowed, taken, contrast, rise, least, max(most, 1))
    rows, columns = np.divmod(order, pixels.shape[1])
    top, left = int(rows.min()), int(columns.min())
    box = Box(left, top, int(columns.max()) - left + 1, int(rows.max()) - top + 1)
    mask = np.zeros((box.height, box.width), bool)
    mask[rows - top, columns - left] = True
    return Region(box, mask, Stop(stop))


def filled(mask: Mask) -> Mask:
    """With its holes closed: a darker spot inside a mass is still the mass."""
    outside = framed(mask)
    cv2.floodFill(outside, None, (0, 0), (2,))
    return np.asarray(outside[1:-1, 1:-1] != 2)


@numba.njit(cache=True)
def _absorb(
    pixels: Grey, row: int, column: int, allowed: Mask, taken: Mask, contrast: float, rise: float, least: int, most: int
) -> tuple[NDArray[np.int64], int]:
    rows, columns = pixels.shape
    listed = np.zeros((rows, columns), np.bool_)
    # Ties go by order of arrival, so that flat tissue is entered evenly from all sides.
    waiting, arrived = [(-pixels[row, column], 0, row * columns + column)], 0
    listed[row, column] = True
    order, size = np.empty(most, np.int64), 0
    peak, valley, size_at_valley = pixels[row, column], np.inf, 0
    while waiting and size < most:
        place = heapq.heappop(waiting)[2]
        row, column = place // columns, place % columns
        grey = pixels[row, column]
        if size and taken[row, column]:
            return order[:size], Stop.PREVIOUS_REGION.value
        if peak - grey > contrast:
            return order[:size], Stop.SPECKLE.value if size < least else Stop.CONTRAST.value
        if grey - valley > rise:
            return order[:size_at_valley], Stop.ADJACENT_REGION.value
        order[size] = place
        size += 1
        peak = max(peak, grey)
        if size >= least and grey <= valley:
            valley, size_at_valley = grey, size
        for y, x in ((row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column)):
            if 0 <= y < rows and 0 <= x < columns and allowed[y, x] and not listed[y, x]:
                listed[y, x] = True
                arrived += 1
                heapq.heappush(waiting, (-pixels[y, x], arrived, y * columns + x))
    return order[:size], Stop.ROOM.value
