"""Region growing from an automatic seed in the box, until contrast fades or another region begins (Raman et al.)."""

from __future__ import annotations

from typing import Annotated

import cv2
import numpy as np
from annotated_types import Gt, Interval

from mammospark.imaging.enhancements.equalise import equalised
from mammospark.imaging.growth import Stop, filled, grow
from mammospark.records import Mask, Patch

VERSION = 1

_SEEDS_TRIED = 3


def outline(
    patch: Patch,
    *,
    contrast: Annotated[float, Gt(0)] = 0.65,
    rise: Annotated[float, Gt(0)] = 0.2,
    least_share: Annotated[float, Interval(ge=0, le=1)] = 0.45,
) -> Mask:
    """The region stays in the box, and `least_share` of the box is its least size.

    `contrast` and `rise` are those of `growth.grow`, in brightness equalised over the box, which is inverted on
    ultrasound. The seed is the brightest place, weighed by how central it is. If it proves to be a speckle, the next
    best outside it is tried; failing all, the largest region is kept.
    """
    box = patch.box
    inside = patch.pixels[box.slices] if patch.polarity > 0 else 1 - patch.pixels[box.slices]
    sigma = max(min(box.width, box.height) / 40, 0.5)
    pixels = equalised(np.asarray(cv2.GaussianBlur(inside, (0, 0), sigma), np.float32))
    promise = pixels * np.outer(np.hanning(box.height + 2)[1:-1], np.hanning(box.width + 2)[1:-1])
    everywhere, least = np.ones(pixels.shape, bool), round(least_share * box.area)

    regions = []
    for _ in range(_SEEDS_TRIED):
        seed = divmod(int(promise.argmax()), box.width)
        region = grow(pixels, seed, everywhere, ~everywhere, contrast=contrast, rise=rise, least=least, most=box.area)
        regions.append(region)
        if region.stop != Stop.SPECKLE:
            break
        promise[region.box.slices][region.mask] = 0
    best = max(regions, key=lambda region: np.count_nonzero(region.mask))
    mask = np.zeros(patch.pixels.shape, bool)
    mask[best.box.moved(box.x, box.y).slices] = filled(best.mask)
    return mask
