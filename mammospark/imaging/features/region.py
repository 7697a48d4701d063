"""The twelve features of a grown region: five of its brightness, and seven of its size and shape (Raman et al.).

Where the paper's table leaves a formula open, it is the standard one, as given in `FEATURES`.
"""

from __future__ import annotations

import numpy as np

from mammospark.imaging.closeup import named
from mammospark.imaging.morphometry import (
    circularity,
    hull,
    isotropic,
    length_and_breadth,
    perimeter,
    surround,
    tight_box,
)
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    Feature("intensity", "grey", "Mean brightness (0 to 1) of the mass."),
    Feature("deviation", "grey", "Standard deviation of that brightness."),
    Feature("skewness", "ratio", "Its third standardised moment."),
    Feature("kurtosis", "ratio", "Its fourth standardised moment; 3 for a normal distribution."),
    Feature("contrast", "-1 to 1", "Difference over sum of the means of the mass and of a band half its radius wide."),
    Feature("area_mm2", "mm2", "Area of the mass."),
    Feature("length_mm", "mm", "Its longest diameter."),
    Feature("breadth_mm", "mm", "Its width at right angles to the longest diameter."),
    Feature("convex_perimeter_mm", "mm", "Perimeter of its convex hull."),
    Feature("circularity", "0 to 1", "Share of the mass inside a disc of equal area round its centroid."),
    Feature("compactness", "ratio", "Perimeter squared over area; 4 pi for a disc, and more for anything else."),
    Feature("roughness", "ratio", "Perimeter over convex perimeter."),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    if not mask.any():
        return named(FEATURES, [np.nan] * len(FEATURES))
    return named(FEATURES, [*_brightness(patch, mask), *_geometry(patch, mask)])


def _brightness(patch: Patch, mask: Mask) -> list[float]:
    box = tight_box(mask)
    values = patch.pixels[box.slices][mask[box.slices]].astype(np.float64)
    mean, deviation = values.mean(), values.std()
    standard = (values - mean) / (deviation if deviation > 1e-7 else np.nan)
    squares = standard * standard

    width = np.sqrt(values.size / np.pi) / 2
    near = box.grown(int(width) + 2, int(width) + 2).clipped(mask.shape).slices
    band = patch.pixels[near][surround(mask[near], width)]
    around = band.mean(dtype=np.float64) if band.size else np.nan
    contrast = (mean - around) / (mean + around) if mean + around > 0 else np.nan
    return [mean, deviation, (squares * standard).mean(), (squares * squares).mean(), contrast]


def _geometry(patch: Patch, mask: Mask) -> list[float]:
    figure, pitch = isotropic(mask, patch.spacing)
    area, border, corners = np.count_nonzero(figure), perimeter(figure), hull(figure)
    length, breadth = length_and_breadth(corners)
    # The hull runs through pixel centres; moving any convex curve out by half a pixel adds pi to its length.
    convex = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).sum() + np.pi
    sizes = [area * pitch**2, length * pitch, breadth * pitch, convex * pitch]
    return [*sizes, circularity(figure), border**2 / area, border / convex]
