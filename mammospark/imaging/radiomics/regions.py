"""A lesion's pixels, filtered and discretised once for all the families that measure it."""

from __future__ import annotations

from functools import cached_property
from math import frexp
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from mammospark.imaging.morphometry import framed, tight_box
from mammospark.imaging.radiomics import matrices
from mammospark.imaging.radiomics.filters import IDENTITY, Filter, Intensities
from mammospark.imaging.radiomics.matrices import LevelMap
from mammospark.records import Grey, InputError, Mask, Patch

MOST_LEVELS = 1024
"""The co-occurrence matrices of this many levels take 32 MB."""
EDGE = 1e-9
"""The share of a bin that keeps rounding from dropping a value on its lower edge into the bin below."""


def file_scale(pixels: Grey, span: float) -> Intensities:
    """`pixels * span`, without the rounding error of float32, so that a file's whole numbers come back whole.

    >>> file_scale(np.array([[7, 65534]], np.float32) / 65535, 65535).tolist()
    [[7.0, 65534.0]]
    """
    # A grey value is off by at most 2**-25, so a grid this fine finds its way back to whole numbers and halves.
    return _snapped(pixels, float(span), min(_step(span, bits=23), 1.0))


def _step(span: float, bits: int) -> float:
    """The power of two that cuts a span into at most 2**bits parts."""
    return 2.0 ** (frexp(span)[1] - bits)


def _snapped(pixels: Grey | Intensities, factor: float, step: float) -> Intensities:
    scaled = np.multiply(pixels, factor / step, dtype=np.float64, order="C")
    return np.multiply(np.rint(scaled, out=scaled), step, out=scaled)


@njit(cache=True)
def _binned(
    intensities: Intensities, mask: Mask, lowest: float, bins_per_unit: float, levels: int, grey: LevelMap
) -> None:
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            position = (intensities[y, x] - lowest) * bins_per_unit + EDGE
            # The matrices index by level unchecked, so even a NaN must land in a bin.
            position = position if position > 0 else 0.0
            grey[y, x] = (np.int32(min(position, levels - 1.0)) + 1) * mask[y, x]


class Zones:
    """One entry for each zone."""

    def __init__(self, grey: LevelMap) -> None:
        self._grey = grey
        self.level, self.size, self._labels, self._zone_of_label = matrices.zones(grey)

    @cached_property
    def distance(self) -> NDArray[np.int32]:
        """From the lesion's border, in steps along rows and columns."""
        inside = self._grey > 0
        depth = cv2.distanceTransform(framed(inside), cv2.DIST_L1, 3)[1:-1, 1:-1]
        least = np.full(len(self.level), np.inf, np.float32)
        np.minimum.at(least, self._zone_of_label.take(self._labels[inside]), depth[inside])
        return least.astype(np.int32)


class Discretised:
    """One image of a region, as grey levels from 1 to `levels`."""

    def __init__(self, grey: LevelMap, levels: int, area: int) -> None:
        self.grey, self.levels, self.area = grey, levels, area

    @cached_property
    def zones(self) -> Zones:
        return Zones(self.grey)


class Image:
    """A region's intensities after one filter, over the mask's tight box."""

    def __init__(self, intensities: Intensities, mask: Mask) -> None:
        self.intensities, self.mask = intensities, mask
        self._discretised: dict[tuple[int, float], Discretised] = {}

    @cached_property
    def values(self) -> Intensities:
        """Those in the lesion."""
        return self.intensities[self.mask]

    def discretised(self, levels: int, bin_width: float) -> Discretised:
        """Equal bins from the lesion's least intensity: `levels` up to its greatest or, if not 0, `bin_width` wide."""
        if (levels, bin_width) not in self._discretised:
            lowest = float(self.values.min())
            spread = float(self.values.max()) - lowest
            if bin_width:
                bins_per_unit, count = 1 / bin_width, int(spread / bin_width + EDGE) + 1
            else:
                bins_per_unit, count = levels / spread if spread else 0.0, levels
            if count > MOST_LEVELS:
                raise InputError(
                    f"the lesion would have {count} grey levels, and {MOST_LEVELS} is the most: "
                    "raise bin_width, or leave it out and set levels"
                )
            grey = np.empty(self.mask.shape, np.int32)
            _binned(self.intensities, self.mask, lowest, bins_per_unit, count, grey)
            self._discretised[levels, bin_width] = Discretised(grey, count, len(self.values))
        return self._discretised[levels, bin_width]


class Region:
    """A mask on a patch. It holds no reference to the patch, so that both are freed together."""

    def __init__(self, patch: Patch, mask: Mask) -> None:
        self._box = tight_box(mask)
        if not self._box.area:
            raise InputError("the mask is empty: it must be non-zero inside the lesion")
        self._pixels, self._span = patch.pixels, patch.span
        self._images: dict[Filter, Image] = {}
        self.fingerprint = mask.tobytes()
        self.mask = mask[self._box.slices].astype(bool, order="C")

    def image(self, chosen: Filter) -> Image:
        """The filter sees the tissue round the lesion, and a mirror image beyond the patch."""
        if chosen not in self._images:
            window = self._box.grown(chosen.reach, chosen.reach).clipped(self._pixels.shape)
            response = chosen.apply(file_scale(self._pixels[window.slices], self._span))
            inner = np.ascontiguousarray(response[self._box.moved(-window.x, -window.y).slices])
            if chosen is not IDENTITY:
                # Equal responses must be equal to the last bit, or a flat lesion's rounding errors become a texture.
                inner = _snapped(inner, 1.0, _step(self._span, bits=32))
            self._images[chosen] = Image(inner, self.mask)
        return self._images[chosen]


_REGIONS: WeakKeyDictionary[Patch, Region] = WeakKeyDictionary()


def region(patch: Patch, mask: Mask) -> Region:
    """The same object for as long as the patch lives and is measured with the same mask."""
    known = _REGIONS.get(patch)
    if known is None or known.fingerprint != mask.tobytes():
        known = _REGIONS[patch] = Region(patch, mask)
    return known
