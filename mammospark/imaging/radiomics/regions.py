"""A lesion's pixels, filtered and discretised once for all the families that measure it."""

from __future__ import annotations

from functools import cached_property
from math import ceil, log2
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from mammospark.imaging.radiomics import matrices
from mammospark.imaging.radiomics.filters import Filter, Intensities
from mammospark.imaging.radiomics.matrices import LevelMap
from mammospark.records import Box, Grey, InputError, Mask, Patch

MOST_LEVELS = 1024
"""The co-occurrence matrices of this many levels take 32 MB."""


def file_scale(pixels: Grey, span: float) -> Intensities:
    """`pixels * span`, without the rounding error of float32, so that a file's whole numbers come back whole.

    >>> file_scale(np.array([[7, 65534]], np.float32) / 65535, 65535).tolist()
    [[7.0, 65534.0]]
    """
    # A grey value is off by at most 2**-25, so a grid of this step finds its way back to whole numbers and halves.
    step = min(2.0 ** (ceil(log2(span)) - 23), 1.0)
    return _snapped(np.ascontiguousarray(pixels), float(span), step)


@njit(cache=True)
def _snapped(pixels: Grey, span: float, step: float) -> Intensities:
    scaled, steps = np.empty(pixels.shape, np.float64), span / step
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            scaled[y, x] = np.rint(pixels[y, x] * steps) * step
    return scaled


@njit(cache=True, error_model="numpy")
def _binned(intensities: Intensities, mask: Mask, lowest: float, stretch: float, levels: int, most: int) -> LevelMap:
    grey = np.empty(mask.shape, np.int32)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            # Dividing last keeps a whole number that lies on a bin's edge in the upper bin.
            position = (intensities[y, x] - lowest) * levels / stretch
            grey[y, x] = np.int32(min(max(0.0, position), most - 1.0)) + 1 if mask[y, x] else 0
    return grey


class Zones(NamedTuple):
    """One entry for each zone. Distance is from the lesion's border, in steps along rows and columns."""

    level: NDArray[np.int32]
    size: NDArray[np.int32]
    distance: NDArray[np.int32]


class Discretised:
    """One image of a region, as grey levels from 1 to `levels`."""

    def __init__(self, grey: LevelMap, levels: int, area: int) -> None:
        self.grey, self.levels, self.area = grey, levels, area

    @cached_property
    def zones(self) -> Zones:
        inside = cv2.copyMakeBorder((self.grey > 0).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        depth = cv2.distanceTransform(inside, cv2.DIST_L1, 3)[1:-1, 1:-1]
        return Zones(*matrices.zones(self.grey, depth.astype(np.int32)))


class Image:
    """A region's intensities after one filter, over the mask's tight box."""

    def __init__(self, intensities: Intensities, mask: Mask, noise: float) -> None:
        self.intensities, self.mask, self._noise = intensities, mask, noise
        self._discretised: dict[tuple[int, float], Discretised] = {}

    @cached_property
    def values(self) -> Intensities:
        """Those in the lesion."""
        return self.intensities[self.mask]

    def discretised(self, levels: int, bin_width: float) -> Discretised:
        """Equal bins from the lesion's least intensity: `levels` up to its greatest or, if not 0, `bin_width` wide."""
        if (levels, bin_width) not in self._discretised:
            lowest, highest = float(self.values.min()), float(self.values.max())
            if bin_width:
                count = int((highest - lowest) / bin_width) + 1
                if count > MOST_LEVELS:
                    raise InputError(
                        f"a bin_width of {bin_width:g} gives this lesion {count} grey levels, and {MOST_LEVELS} is the "
                        "most: widen the bins, or leave bin_width out and set levels"
                    )
                grey = _binned(self.intensities, self.mask, lowest, float(bin_width), 1, count)
            else:
                # A flat lesion is all level 1: a filter's rounding errors must not be stretched into a texture.
                count, stretch = levels, highest - lowest if highest - lowest > self._noise else np.inf
                grey = _binned(self.intensities, self.mask, lowest, stretch, levels, levels)
            self._discretised[levels, bin_width] = Discretised(grey, count, len(self.values))
        return self._discretised[levels, bin_width]


class Region:
    """A mask on a patch. It holds no reference to the patch, so that both are freed together."""

    def __init__(self, patch: Patch, mask: Mask) -> None:
        if not mask.any():
            raise InputError("the mask is empty: it must be non-zero inside the lesion")
        self._pixels, self._span = patch.pixels, patch.span
        self._box = Box.around(mask)
        self._images: dict[Filter, Image] = {}
        self.fingerprint = mask.tobytes()
        self.mask = mask[self._box.slices].copy()

    def image(self, chosen: Filter) -> Image:
        """The filter sees the tissue round the lesion, and a mirror image beyond the patch."""
        if chosen not in self._images:
            window = self._box.grown(chosen.reach, chosen.reach).clipped(self._pixels.shape)
            response = chosen.apply(file_scale(self._pixels[window.slices], self._span))
            inner = np.ascontiguousarray(response[self._box.moved(-window.x, -window.y).slices])
            self._images[chosen] = Image(inner, self.mask, noise=self._span * 1e-12)
        return self._images[chosen]


_REGIONS: WeakKeyDictionary[Patch, Region] = WeakKeyDictionary()


def region(patch: Patch, mask: Mask) -> Region:
    """The same object for as long as the patch lives and is measured with the same mask."""
    known = _REGIONS.get(patch)
    if known is None or known.fingerprint != mask.tobytes():
        known = _REGIONS[patch] = Region(patch, mask)
    return known
