"""Orientation, irregularity and lobulation of the outline."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.closeup import RADIUS, closeup, named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

_LOBES = {"few": (3, 4), "several": (5, 8), "many": (9, 16)}
FEATURES = (
    Feature("depth_to_width", "ratio", "Height over width on ultrasound; above 1 is taller than wide."),
    Feature("tilt", "0 to 1", "How far the long axis turns from the skin on ultrasound; 0 is parallel."),
    Feature("roundness", "ratio", "Short axis over long axis; 1 is round."),
    Feature("circularity", "ratio", "Area over that of a disc with the same perimeter; low when irregular."),
    Feature("concavity", "0 to 1", "Root of the share of the convex hull that the lesion leaves empty."),
    Feature("deepest_notch", "radii", "Depth of the deepest indentation in the outline."),
    Feature("irregularity", "ratio", "How far the outline strays from the best ellipse; 0 is a perfect oval."),
    *(
        Feature(f"lobulation_{name}", "ratio", f"Height of undulations that come {low} to {high} to the outline.")
        for name, (low, high) in _LOBES.items()
    ),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    """Shape at the close-up's size, so that a lesion's pixel count does not pass for roughness."""
    cover = closeup(patch, mask).cover
    contours, _ = cv2.findContours((cover >= 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    border = max(contours, key=cv2.contourArea, default=np.zeros((1, 1, 2), np.int32))
    moments = cv2.moments(border)
    if moments["m00"] < RADIUS:
        return named(FEATURES, [np.nan] * len(FEATURES))

    area = moments["m00"]
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / area
    variances, axes = np.linalg.eigh(spread)
    upright = [np.sqrt(spread[1, 1] / spread[0, 0]), abs(axes[1, 1])] if patch.modality == "US" else [np.nan] * 2
    hull = cv2.convexHull(border)
    notch = max(cv2.pointPolygonTest(hull, point, True) for point in border[:, 0].astype(float).tolist())

    # In the frame where the best ellipse is the unit circle, what is left of the radius is irregularity.
    points = (border[:, 0] - np.array([moments["m10"], moments["m01"]]) / area) @ axes / (2 * np.sqrt(variances))
    along = np.r_[0, np.cumsum(np.hypot(*(np.roll(points, -1, axis=0) - points).T))]
    radii = np.interp(np.linspace(0, along[-1], 128, endpoint=False), along[:-1], np.hypot(*points.T), period=along[-1])
    waves = np.abs(np.fft.rfft(radii)) / 64
    return named(
        FEATURES,
        [
            *upright,
            np.sqrt(variances[0] / variances[1]),
            4 * np.pi * area / cv2.arcLength(border, True) ** 2,
            np.sqrt(max(1 - area / cv2.contourArea(hull), 0)),
            notch / RADIUS,
            radii.std(),
            *(float(np.linalg.norm(waves[low : high + 1])) for low, high in _LOBES.values()),
        ],
    )
