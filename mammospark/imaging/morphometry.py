"""Lengths and overlaps of a mask, in its own square pixels."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.patches import resized
from mammospark.records import Box, Mask, Spacing


def tight_box(mask: Mask) -> Box:
    """`Box.around`, in a fraction of its time. An empty mask gives an empty box."""
    return Box(*cv2.boundingRect(np.asarray(mask, bool).view(np.uint8)))


def isotropic(mask: Mask, spacing: Spacing | None) -> tuple[Mask, float]:
    """The mask's tight box with square pixels, and their size in millimetres (NaN without a spacing)."""
    mask = mask[tight_box(mask).slices]
    if spacing is None:
        return mask, np.nan
    if spacing.row_mm == spacing.column_mm:
        return mask, spacing.row_mm
    # The coarser pitch, because stretching would turn each pixel into a step that counts as roughness.
    pitch = max(spacing.row_mm, spacing.column_mm)
    rows, columns = round(mask.shape[0] * spacing.row_mm / pitch), round(mask.shape[1] * spacing.column_mm / pitch)
    cover = resized(mask.astype(np.float32), (max(rows, 1), max(columns, 1)))
    return cover >= min(0.5, cover.max()), pitch


def framed(mask: Mask) -> NDArray[np.uint8]:
    """As 0 and 1, with a border of one empty pixel. `np.pad` costs more than most of what follows it."""
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.uint8)
    padded[1:-1, 1:-1] = mask
    return padded


def perimeter(mask: Mask) -> float:
    """By Crofton's formula in four directions, which does not count the staircase of pixels as length."""
    padded = framed(mask)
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
    xx, xy, yy = (moments[name] / area for name in ("mu20", "mu11", "mu02"))
    spread = np.array([[xx + 1 / 12, xy], [xy, yy + 1 / 12]])
    return np.array([moments["m10"], moments["m01"]]) / area, spread


def ellipse_overlap(mask: Mask, centre: NDArray[np.float64], form: NDArray[np.float64]) -> float:
    """The share of the mask inside an ellipse of equal area, with the axes and proportions of the covariance `form`."""
    (xx, xy), (_, yy) = form.tolist()
    x, y = np.arange(mask.shape[1]) - centre[0], np.arange(mask.shape[0])[:, None] - centre[1]
    area = np.count_nonzero(mask)
    # In each row, the ellipse is a span round its middle.
    determinant = xx * yy - xy * xy
    half = np.sqrt(np.maximum(area / np.pi * determinant**0.5 * yy - determinant * y**2, 0)) / yy
    return np.count_nonzero(mask & (np.abs(x - xy / yy * y) < half)) / area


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
