"""The lesion's size: in millimetres where the spacing is known, and on ultrasound also in grains of speckle."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.closeup import blurred, named
from mammospark.records import Box, Feature, Mask, Patch

VERSION = 1

FEATURES = (
    Feature("diameter_mm", "mm", "Diameter of a disc with the lesion's area."),
    Feature("length_mm", "mm", "The lesion's longest diameter."),
    Feature("log_area", "ln mm2", "The lesion's area, as a logarithm."),
    Feature("grains_down", "ln count", "The lesion's height, measured against the grain of the speckle."),
    Feature("grains_across", "ln count", "The lesion's width, measured against the grain of the speckle."),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    """
    >>> from mammospark.records import Spacing
    >>> patch = Patch(np.zeros((1, 30), np.float32), Box(0, 0, 30, 1), "MG", Spacing(0.5, 0.5))
    >>> measure(patch, np.ones((1, 30), bool))["length_mm"]
    15.0
    """
    return named(FEATURES, [*_millimetres(patch, mask), *_grains(patch, mask)])


def _millimetres(patch: Patch, mask: Mask) -> list[float]:
    if patch.spacing is None or not mask.any():
        return [np.nan] * 3
    pitch = np.array([patch.spacing.column_mm, patch.spacing.row_mm])
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = cv2.convexHull(np.concatenate(contours))[:, 0] * pitch
    length = np.linalg.norm(corners[:, None] - corners, axis=2).max() + pitch.mean()
    area = np.count_nonzero(mask) * pitch.prod()
    return [2 * np.sqrt(area / np.pi), length, np.log(area)]


def _grains(patch: Patch, mask: Mask) -> list[float]:
    """Speckle is as large as the pulse and the beam, so it is a ruler that the picture carries with it."""
    if patch.modality != "US" or not mask.any():
        return [np.nan] * 2
    box = Box.around(mask)
    pixels = patch.pixels[box.grown(box.width // 3, box.height // 3).clipped(mask.shape).slices]
    if min(pixels.shape) < 2 or np.ptp(pixels) == 0:
        return [np.nan] * 2
    speckle = pixels - blurred(pixels, 5.0)
    height = np.abs(speckle).mean() + 1e-6
    steps = (np.abs(np.diff(speckle, axis=axis)).mean() + 1e-6 for axis in (0, 1))
    return [np.log(length * step / height) for length, step in zip((box.height, box.width), steps, strict=True)]
