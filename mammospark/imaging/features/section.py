"""Six features of one ultrasound slice through a mass, which combine over its slices (Lee et al. 2010).

The paper gives no formula for shape or for posterior echo. Here they are the usual ones: the departure from an oval,
and the echo behind the mass against that beside it at the same depth.
"""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.morphometry import ellipse_overlap, inertia, isotropic, perimeter, tight_box
from mammospark.records import Box, Feature, Mask, Patch

VERSION = 1

FEATURES = (
    Feature("compactness", "ratio", "4 pi area over the perimeter squared; 1 for a disc."),
    Feature("orientation", "degrees", "Angle between the skin and the long axis of the ellipse of equal moments."),
    Feature("shape", "0 to 1", "Share of the mass outside that ellipse, taken at equal area; 0 for an oval."),
    Feature("depth_to_width", "ratio", "Height of the mass's bounding box over its width."),
    Feature("homogeneity", "grey squared", "Variance of brightness (0 to 1) in the mass; low when homogeneous."),
    Feature("posterior_echo", "grey", "Brightness behind the mass less that beside it; negative for a shadow."),
)
STRONGEST = {
    "compactness": "min",
    "orientation": "max",
    "shape": "max",
    "depth_to_width": "max",
    "homogeneity": "max",
    "posterior_echo": "min",
}
"""Over a lesion's slices, each feature takes its strongest evidence for malignancy."""


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    """Orientation, depth and echo speak of the ultrasound beam, and are NaN on a mammogram."""
    box = tight_box(mask)
    if not box.area:
        return {feature.name: np.nan for feature in FEATURES}
    mask = np.ascontiguousarray(mask[box.slices], bool)
    figure, _ = isotropic(mask, patch.spacing)
    centre, spread = inertia(figure)
    tilt = abs(np.degrees(np.arctan2(2 * spread[0, 1], spread[0, 0] - spread[1, 1]))) / 2
    beam = patch.modality != "MG"
    return {
        "compactness": float(4 * np.pi * np.count_nonzero(figure) / perimeter(figure) ** 2),
        "orientation": float(tilt) if beam else np.nan,
        "shape": 1 - float(ellipse_overlap(figure, centre, spread)),
        "depth_to_width": figure.shape[0] / figure.shape[1] if beam else np.nan,
        "homogeneity": cv2.meanStdDev(patch.pixels[box.slices], mask=mask.view(np.uint8))[1].item() ** 2,
        "posterior_echo": _posterior_echo(patch, box) if beam else np.nan,
    }


def _posterior_echo(patch: Patch, box: Box) -> float:
    """In a band below the mass, as deep as the mass. The outer sixths are left out, for any round body shades them."""
    band = patch.pixels[box.y + box.height : box.y + 2 * box.height]
    right, edge, flank = box.x + box.width, box.width // 6, max(box.width // 2, 1)
    behind = band[:, box.x + edge : right - edge]
    beside = np.hstack([band[:, max(box.x - flank, 0) : box.x], band[:, right : right + flank]])
    return cv2.mean(behind)[0] - cv2.mean(beside)[0] if beside.size else np.nan
