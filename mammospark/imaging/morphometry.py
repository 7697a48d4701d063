"""Lengths and overlaps of a mask, in its own square pixels."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.patches import resized
from mammospark.records import Box, Mask, Spacing


def isotropic(mask: Mask, spacing: Spacing | None) -> tuple[Mask, float]:
    """The mask's tight box with square pixels, and their size in millimetres (NaN without a spacing)."""
    mask = mask[Box.around(mask).slices]
    if spacing is None:
        return mask, np.nan
    # The coarser pitch, because stretching would turn each pixel into a step that counts as roughness.
    pitch = max(spacing.row_mm, spacing.column_mm)
    rows, columns = round(mask.shape[0] * spacing.row_mm / pitch), round(mask.shape[1] * spacing.column_mm / pitch)
    cover = resized(mask.astype(np.float32), (max(rows, 1), max(columns, 1)))
    return cover >= min(0.5, cover.max()), pitch


def perimeter(mask: Mask) -> float:
    """By Crofton's formula in four directions, which does not count the staircase of pixels as length."""
    padded = np.pad(mask, 1)
    straight = np.count_nonzero(padded[1:] != padded[:-1]) + np.count_nonzero(padded[:, 1:] != padded[:, :-1])
    diagonal = np.count_nonzero(padded[1:, 1:] != padded[:-1, :-1]) + np.count_nonzero(
        padded[1:, :-1] != padded[:-1, 1:]
    )
    return float(np.pi / 8 * (straight + diagonal / np.sqrt(2)))


def hull(mask: Mask) -> NDArray[np.float64]:
    """Corners of the convex hull of the pixels' centres, as [x, y], in order."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.convexHull(np.concatenate(contours))[:, 0].astype(np.float64)


def length_and_breadth(corners: NDArray[np.float64]) -> tuple[float, float]:
    """The longest diameter of a hull, and its width at right angles to that, each with half a pixel at either end.

    >>> length_and_breadth(np.array([[0.0, 1], [4, 0], [8, 1], [4, 2]]))
    (9.0, 3.0)
    """
    chords = (corners[:, None] - corners).reshape(-1, 2)
    x, y = chords[(chords**2).sum(axis=1).argmax()]
    length = float(np.hypot(x, y))
    return length + 1, float(np.ptp(corners @ (-y, x))) / max(length, 1) + 1


def inertia(mask: Mask) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The centroid as [x, y], and the covariance about it, each pixel being a filled square."""
    moments = cv2.moments(mask.astype(np.uint8), binaryImage=True)
    area = moments["m00"]
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / area + np.eye(2) / 12
    return np.array([moments["m10"], moments["m01"]]) / area, spread


def ellipse_overlap(mask: Mask, centre: NDArray[np.float64], form: NDArray[np.float64]) -> float:
    """The share of the mask inside an ellipse of equal area, with the axes and proportions of the covariance `form`."""
    (xx, xy), (_, yy) = form / np.sqrt(np.linalg.det(form))
    x, y = np.arange(mask.shape[1]) - centre[0], np.arange(mask.shape[0])[:, None] - centre[1]
    area = np.count_nonzero(mask)
    return np.count_nonzero(mask & (yy * x**2 - 2 * xy * x * y + xx * y**2 <= area / np.pi)) / area


def circularity(mask: Mask) -> float:
    """The share of the mask inside a disc of equal area round its centroid.

    >>> circularity(np.ones((1, 40), bool))
    0.2
    """
    return float(ellipse_overlap(mask, inertia(mask)[0], np.eye(2)))


def surround(mask: Mask, width: float) -> Mask:
    """The band of pixels outside the mask and within `width` of it."""
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)
    return np.asarray((distance <= max(width, 1.5)) & ~mask)
