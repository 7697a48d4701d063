"""The features of a matrix of grey level by extent, which runs, zones, distances and dependences all share."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mammospark.imaging.radiomics.matrices import Counts
from mammospark.records import Feature

_SHARED = (
    ("{small}_emphasis", "Mean over {things} of 1 / {extent}²."),
    ("{large}_emphasis", "Mean over {things} of {extent}²."),
    ("low_grey_level_emphasis", "Mean over {things} of 1 / level²."),
    ("high_grey_level_emphasis", "Mean over {things} of level²."),
    ("{small}_low_grey_level_emphasis", "Mean over {things} of 1 / (level² {extent}²)."),
    ("{small}_high_grey_level_emphasis", "Mean over {things} of level² / {extent}²."),
    ("{large}_low_grey_level_emphasis", "Mean over {things} of {extent}² / level²."),
    ("{large}_high_grey_level_emphasis", "Mean over {things} of level² {extent}²."),
    ("grey_level_non_uniformity", "Sum of the squared counts of {things} at each level, over the number of {things}."),
    ("normalised_grey_level_non_uniformity", "Sum of the squared shares of {things} at each level."),
    ("{extent}_non_uniformity", "Sum of the squared counts of {things} of each {extent}, over the number of {things}."),
    ("normalised_{extent}_non_uniformity", "Sum of the squared shares of {things} of each {extent}."),
    ("percentage", "Number of {things} over the number of lesion pixels."),
    ("grey_level_variance", "Variance of level over {things}."),
    ("{extent}_variance", "Variance of {extent} over {things}."),
    ("entropy", "Entropy, in bits, of the shares of {things} by level and {extent}."),
)


def emphasis_features(codes: str, *, things: str, extent: str, small: str, large: str) -> tuple[Feature, ...]:
    """The dictionary of `emphases`, in one family's words."""
    words = {"things": things, "extent": extent, "small": small, "large": large}
    return tuple(
        Feature(name.format(**words), "bit" if name == "entropy" else "", definition.format(**words), code)
        for (name, definition), code in zip(_SHARED, codes.split(), strict=True)
    )


@njit(cache=True, error_model="numpy")
def emphases(matrices: Counts, extents: Counts, pixels: int) -> NDArray[np.float64]:
    """The mean features of matrices of level x extent, each of which covers `pixels` pixels."""
    mean = np.zeros(16, np.float64)
    for k in range(len(matrices)):
        for slot, value in enumerate(_emphases(matrices[k], extents, pixels)):
            mean[slot] += value / len(matrices)
    return mean


@njit(cache=True, error_model="numpy")
def _emphases(counts: Counts, extents: Counts, pixels: int) -> tuple[float, ...]:
    # Sums are floats throughout: the squared size of a large zone times a squared level can pass 2**63.
    levels, width = counts.shape
    by_level, by_extent = np.zeros(levels, np.float64), np.zeros(width, np.float64)
    total = level_sum = extent_sum = 0.0
    for i in range(levels):
        for j in range(width):
            by_level[i] += counts[i, j]
            by_extent[j] += counts[i, j]
        total += by_level[i]
        level_sum += by_level[i] * (i + 1)
    small_low = small_high = large_low = large_high = entropy = 0.0
    low = high = level_squares = level_variance = 0.0
    for i in range(levels):
        level2 = (i + 1.0) ** 2
        low += by_level[i] / level2
        high += by_level[i] * level2
        level_squares += by_level[i] ** 2
        level_variance += by_level[i] * (i + 1 - level_sum / total) ** 2
        for j in range(width):
            if counts[i, j]:
                share, extent2 = counts[i, j] / total, float(extents[j]) ** 2
                small_low += share / (level2 * extent2)
                small_high += share * level2 / extent2
                large_low += share * extent2 / level2
                large_high += share * level2 * extent2
                extent_sum += float(counts[i, j]) * extents[j]
                entropy -= share * np.log2(share)
    small = large = extent_squares = extent_variance = 0.0
    for j in range(width):
        small += by_extent[j] / float(extents[j]) ** 2
        large += by_extent[j] * float(extents[j]) ** 2
        extent_squares += by_extent[j] ** 2
        extent_variance += by_extent[j] * (extents[j] - extent_sum / total) ** 2
    return (
        small / total,
        large / total,
        low / total,
        high / total,
        small_low,
        small_high,
        large_low,
        large_high,
        level_squares / total,
        level_squares / total**2,
        extent_squares / total,
        extent_squares / total**2,
        total / pixels,
        level_variance / total,
        extent_variance / total,
        entropy,
    )
