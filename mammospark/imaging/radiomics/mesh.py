"""The geometry of a mask's mesh: the marching-squares outline through the middles of its border pixels' sides."""

from __future__ import annotations

from math import hypot, sqrt
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from mammospark.imaging.morphometry import framed
from mammospark.imaging.radiomics.filters import Intensities
from mammospark.records import Mask, Spacing

_SIDES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]], np.int32)


class Geometry(NamedTuple):
    """In the unit of the spacing that it was measured with."""

    mesh_area: float
    counted_area: float
    perimeter: float
    maximum_diameter: float
    major_axis_length: float
    minor_axis_length: float
    centre_of_mass_shift: float
    hull_area: float
    hull_perimeter: float
    box_area: float


def geometry(mask: Mask, intensities: Intensities, spacing: Spacing) -> Geometry:
    """Of a mask that is cut to its tight box.

    >>> shape = geometry(np.ones((2, 4), bool), np.ones((2, 4)), Spacing(1, 1))
    >>> shape.mesh_area, shape.counted_area, round(shape.perimeter, 2)
    (7.5, 8.0, 10.83)
    """
    high, wide = spacing.row_mm, spacing.column_mm
    eighths, across, down, corners = _marched(framed(mask))
    (xx, xy, yy), (shift_x, shift_y), pixels = _moments(mask, intensities)
    xx, xy, yy = xx * wide**2, xy * wide * high, yy * high**2
    middle, half_gap = (xx + yy) / 2, hypot((xx - yy) / 2, xy)
    # The mesh's hull is that of the middles of the sides of the outermost pixels.
    centres = cv2.convexHull(_row_ends(mask))
    hull = cv2.convexHull((2 * centres + _SIDES).reshape(-1, 2))[:, 0] * np.array([wide / 2, high / 2])
    diameter, hull_area, hull_perimeter = _polygon(hull)
    return Geometry(
        mesh_area=eighths / 8 * wide * high,
        counted_area=float(pixels) * wide * high,
        perimeter=across * wide + down * high + corners * hypot(wide, high) / 2,
        maximum_diameter=diameter,
        major_axis_length=4 * sqrt(middle + half_gap),
        # Rounding leaves a trace of width in a straight line of pixels.
        minor_axis_length=4 * sqrt(middle - half_gap) if middle - half_gap > 1e-12 * middle else 0.0,
        centre_of_mass_shift=hypot(shift_x * wide, shift_y * high),
        hull_area=hull_area,
        hull_perimeter=hull_perimeter,
        box_area=mask.size * wide * high,
    )


@njit(cache=True)
def _marched(padded: NDArray[np.uint8]) -> tuple[int, int, int, int]:
    """The mesh's area in eighths of a pixel, and its segments that run across, run down and cut a corner."""
    eighths = across = down = corners = 0
    for y in range(padded.shape[0] - 1):
        top, bottom = padded[y], padded[y + 1]
        for x in range(padded.shape[1] - 1):
            a, b, c, d = top[x], top[x + 1], bottom[x], bottom[x + 1]
            if a & b & c & d:
                eighths += 8
            elif a ^ b ^ c ^ d:
                eighths += 1 if a + b + c + d == 1 else 7
                corners += 1
            elif a | b | c | d:
                # Two pixels that touch only at a corner get separate outlines.
                eighths += 2 if a == d else 4
                corners += 2 * (a == d)
                across += a == b
                down += a == c
    return eighths, across, down, corners


@njit(cache=True, error_model="numpy")
def _moments(mask: Mask, intensities: Intensities) -> tuple[tuple[float, float, float], tuple[float, float], int]:
    """The covariance of pixel centres, the step from their mean to the centre of intensity, and their number."""
    pixels = 0
    sum_x = sum_y = xx = xy = yy = mass = mass_x = mass_y = 0.0
    for y in range(mask.shape[0]):
        count = row_x = row_xx = 0
        row_mass = 0.0
        for x in range(mask.shape[1]):
            inside = 1 if mask[y, x] else 0
            count, row_x, row_xx = count + inside, row_x + inside * x, row_xx + inside * x * x
            intensity = intensities[y, x] if inside else 0.0
            row_mass, mass_x = row_mass + intensity, mass_x + intensity * x
        mass, mass_y = mass + row_mass, mass_y + row_mass * y
        pixels += count
        sum_x, sum_y = sum_x + row_x, sum_y + count * y
        xx, xy, yy = xx + row_xx, xy + row_x * y, yy + count * y * y
    mean_x, mean_y = sum_x / pixels, sum_y / pixels
    covariance = xx / pixels - mean_x**2, xy / pixels - mean_x * mean_y, yy / pixels - mean_y**2
    return covariance, (mass_x / mass - mean_x, mass_y / mass - mean_y), pixels


@njit(cache=True)
def _row_ends(mask: Mask) -> NDArray[np.int32]:
    """Each row's first and last pixel, as [x, y]."""
    points, count = np.empty((2 * mask.shape[0], 2), np.int32), 0
    for y in range(mask.shape[0]):
        first, last = 0, mask.shape[1] - 1
        while first <= last and not mask[y, first]:
            first += 1
        while first <= last and not mask[y, last]:
            last -= 1
        if first <= last:
            for x in (first, last):
                points[count, 0], points[count, 1] = x, y
                count += 1
    return points[:count]


@njit(cache=True)
def _polygon(points: NDArray[np.float64]) -> tuple[float, float, float]:
    """Diameter, area and perimeter."""
    squared_diameter = doubled_area = perimeter = 0.0
    for i in range(len(points)):
        x, y, last_x, last_y = points[i, 0], points[i, 1], points[i - 1, 0], points[i - 1, 1]
        doubled_area += last_x * y - x * last_y
        perimeter += np.hypot(x - last_x, y - last_y)
        for j in range(i):
            squared_diameter = max(squared_diameter, (x - points[j, 0]) ** 2 + (y - points[j, 1]) ** 2)
    return np.sqrt(squared_diameter), abs(doubled_area) / 2, perimeter
