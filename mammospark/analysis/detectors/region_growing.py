"""Masses in a whole mammogram, grown from automatic seeds in fatty, glandular and dense tissue (Raman et al.)."""

from __future__ import annotations

from typing import Annotated

import cv2
import numpy as np
from annotated_types import Ge, Gt

from mammospark.imaging.breast import breast_mask
from mammospark.imaging.decimation import decimate, regridded
from mammospark.imaging.enhancements.equalise import equalised
from mammospark.imaging.growth import Region, filled, grow, seeds
from mammospark.imaging.morphometry import circularity, surround
from mammospark.records import Detection, Frame, Grey, Mask

VERSION = 1
LESION_TYPE = "mass"

Positive = Annotated[float, Gt(0)]

_SMOOTHING_MM = 0.8
_NEIGHBOURHOOD_MM = 12.0
_SKIN_MM = 3.0


def detect(
    frame: Frame,
    fitted: None = None,
    *,
    pixel_mm: Positive = 0.4,
    seeds_per_tissue: Annotated[int, Ge(1)] = 8,
    contrast: Positive = 0.1,
    rise: Positive = 0.03,
    least_diameter_mm: Positive = 5.0,
    largest_diameter_mm: Positive = 50.0,
    most: Annotated[int, Ge(1)] = 8,
) -> list[Detection]:
    """The `most` likeliest regions, best first. Diameters are those of a disc with the region's area.

    The frame is decimated to `pixel_mm` and equalised within the breast; `contrast` and `rise` are those of
    `growth.grow` on that scale. The paper does not rank its regions. It describes a mass as brighter than its
    surroundings and regular in shape, and the confidence is the product of those two. The default contrast
    finds the most masses, but often stops at their bright core.
    """
    pixels, pixel_mm = decimate(frame, pixel_mm)
    breast = breast_mask(pixels, pixel_mm, margin_mm=_SKIN_MM)
    pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), _SMOOTHING_MM / pixel_mm), np.float32)
    levels = equalised(pixels, breast)
    least, largest = (round(np.pi * (size / pixel_mm / 2) ** 2) for size in (least_diameter_mm, largest_diameter_mm))

    taken = np.zeros(pixels.shape, bool)
    found = []
    for seed in seeds(levels, breast, reach=round(_NEIGHBOURHOOD_MM / pixel_mm), per_tissue=seeds_per_tissue):
        if taken[seed]:
            continue
        region = grow(levels, seed, breast, taken, contrast=contrast, rise=rise, least=least, most=largest)
        if np.count_nonzero(region.mask) >= least:
            region = Region(region.box, filled(region.mask), region.stop)
            taken[region.box.slices] |= region.mask
            found.append((_confidence(region, levels, breast), region))
    found.sort(key=lambda pair: -pair[0])
    return [_detection(region, confidence, pixels.shape, frame) for confidence, region in found[:most]]


def _confidence(region: Region, pixels: Grey, breast: Mask) -> float:
    width = np.sqrt(np.count_nonzero(region.mask) / np.pi) / 2
    window = region.box.grown(int(width) + 2, int(width) + 2).clipped(pixels.shape)
    mask = np.zeros((window.height, window.width), bool)
    mask[region.box.moved(-window.x, -window.y).slices] = region.mask
    band = surround(mask, width)
    inside = pixels[window.slices][mask].mean()
    # Beyond the breast there is nothing to stand out from, or the pectoral muscle's corner would beat every mass.
    around = np.where(breast[window.slices], pixels[window.slices], inside)[band]
    return float(max(inside - around.mean(), 0) * circularity(region.mask)) if around.size else 0.0


def _detection(region: Region, confidence: float, grid: tuple[int, ...], frame: Frame) -> Detection:
    box = regridded(region.box, grid, frame.shape)
    cover = cv2.resize(region.mask.astype(np.float32), (box.width, box.height))
    return Detection(box, "mass", confidence, cover >= min(0.5, cover.max()))
