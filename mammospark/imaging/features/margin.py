"""How sharp and how whole the margin is."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.closeup import RADIUS, TINY, Closeup, blurred, closeup, in_each_zone_and_scale, named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    *in_each_zone_and_scale(
        facing=("-1 to 1", "How squarely {scale} edges face away from the lesion, {where}; 1 for a clean border."),
        concentric=("-1 to 1", "How far {scale} edges run along the outline (+) or across it (-), {where}."),
    ),
    Feature("sharpness", "ratio", "Steepness of the border over the lesion's contrast; low when indistinct."),
    *(
        Feature(
            f"{name}_{level}", "ratio", f"{text} of the line where {share:.0%} of the lesion's contrast is reached."
        )
        for level, share in {"outer": 0.3, "inner": 0.6}.items()
        for name, text in {
            "area": "Area, relative to the outline's,",
            "solidity": "Freedom from notches",
            "smoothness": "Smoothness",
            "mismatch": "Departure from the outline",
        }.items()
    ),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    view = closeup(patch, mask)
    x, y = view.outward
    values: list[float] = []
    for detail in view.details.values():
        fall = -view.polarity * (detail.x * x + detail.y * y)
        slope = view.zone_means(detail.slope)
        values += [*view.zone_means(fall) / slope, *2 * view.zone_means(fall * fall / detail.slope) / slope - 1]
    smooth = view.polarity * blurred(view.pixels, RADIUS / 20)
    core, rim, _, near, _ = view.zone_means(smooth)
    contrast = abs((core + rim) / 2 - near) + 0.02
    values.append(np.log(view.zone_means(view.details["fine"].slope)[2] / contrast + TINY))
    for share in (0.3, 0.6):
        values += _isophote(view, (smooth - near) / contrast - share)
    return named(FEATURES, values)


def _isophote(view: Closeup, excess: np.ndarray) -> list[float]:
    """The region where `excess` is positive, held near the outline: it shows the small lobes that an outline rounds."""
    distance = view.distance
    region = (excess > distance * (0.7 + 8 * distance * distance)).astype(np.uint8)
    contours, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    border = max(contours, key=cv2.contourArea, default=None)
    if border is None or (area := cv2.contourArea(border)) < RADIUS:
        return [np.nan] * 4
    lesion = np.pi * RADIUS**2
    smoothness = np.log(4 * np.pi * area / cv2.arcLength(border, True) ** 2)
    mismatch = np.count_nonzero(region != (distance < 0)) / lesion
    return [area / lesion, area / cv2.contourArea(cv2.convexHull(border)), smoothness, mismatch]
