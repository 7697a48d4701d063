"""First-order features, of intensities and of their grey levels alike."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mammospark.imaging.radiomics.matrices import Counts
from mammospark.records import Feature

Values = NDArray[np.float64]

_SHARED = (
    ("mean", "{unit}", "Mean {value}."),
    ("variance", "{unit}²", "Mean squared difference from the mean."),
    ("skewness", "", "Third central moment over the cubed standard deviation; 0 if flat."),
    ("kurtosis", "", "Fourth central moment over the squared variance, minus 3; 0 if flat."),
    ("median", "{unit}", "Median {value}."),
    ("minimum", "{unit}", "Least {value}."),
    ("p10", "{unit}", "10th percentile, interpolated linearly."),
    ("p90", "{unit}", "90th percentile, interpolated linearly."),
    ("maximum", "{unit}", "Greatest {value}."),
    ("interquartile_range", "{unit}", "Upper quartile minus lower quartile."),
    ("range", "{unit}", "Maximum minus minimum."),
    ("mean_absolute_deviation", "{unit}", "Mean distance from the mean."),
    ("robust_mean_absolute_deviation", "{unit}", "The same, of the pixels from the 10th to the 90th percentile."),
    ("median_absolute_deviation", "{unit}", "Mean distance from the median."),
    ("coefficient_of_variation", "", "Standard deviation over the mean."),
    ("quartile_coefficient_of_dispersion", "", "Difference of the quartiles over their sum."),
)


def shared_features(value: str, unit: str, codes: str) -> tuple[Feature, ...]:
    """The dictionary of the sixteen values with which `statistics` and `histogram_features` both begin."""
    return tuple(
        Feature(name, dimension.format(unit=unit), definition.format(value=value), code)
        for (name, dimension, definition), code in zip(_SHARED, codes.split(), strict=True)
    )


def statistics(intensities: Values) -> Values:
    """The shared features, then energy and root mean square."""
    values, counts = _tallied(intensities)
    energy = float(values**2 @ counts)
    return np.array([*_described(values, counts), energy, (energy / len(intensities)) ** 0.5])


def _tallied(intensities: Values) -> tuple[Values, Counts]:
    """Distinct values in rising order, and how often each occurs. A file's whole numbers need no sorting."""
    lowest, highest = float(intensities.min()), float(intensities.max())
    if lowest >= 0 and highest < 2**16 and highest.is_integer():
        whole = intensities.astype(np.intp)
        if np.array_equal(whole, intensities):
            counts = np.bincount(whole)
            present = np.flatnonzero(counts)
            return present.astype(np.float64), counts[present]
    return np.unique(intensities, return_counts=True)


def histogram_features(counts: Counts) -> Values:
    """The shared features, mode, entropy, uniformity, and the steepest rise and fall with their levels."""
    present = np.flatnonzero(counts)
    shared = _described(present.astype(np.float64) + 1, counts[present])
    return np.array([*shared, *_histogram_shape(counts, shared[0])])


@njit(cache=True, error_model="numpy")
def _described(values: Values, counts: Counts) -> tuple[float, ...]:
    """Of distinct values in rising order, and how often each occurs."""
    pixels = 0
    for count in counts:
        pixels += count
    p10, p25, median, p75, p90 = _percentiles(values, counts, pixels)
    total = middle_total = middle_pixels = 0.0
    for k in range(len(values)):
        total += counts[k] * (values[k] - values[0])
        if p10 <= values[k] <= p90:
            middle_total += counts[k] * values[k]
            middle_pixels += counts[k]
    mean, middle_mean = values[0] + total / pixels, middle_total / middle_pixels
    variance = third = fourth = from_mean = from_middle = from_median = 0.0
    for k in range(len(values)):
        share, gap = counts[k] / pixels, values[k] - mean
        variance += share * gap**2
        third += share * gap**3
        fourth += share * gap**4
        from_mean += share * abs(gap)
        from_median += share * abs(values[k] - median)
        if p10 <= values[k] <= p90:
            from_middle += counts[k] * abs(values[k] - middle_mean)
    return (
        mean,
        variance,
        third / variance**1.5 if variance > 0 else 0.0,
        fourth / variance**2 - 3 if variance > 0 else 0.0,
        median,
        values[0],
        p10,
        p90,
        values[-1],
        p75 - p25,
        values[-1] - values[0],
        from_mean,
        from_middle / middle_pixels,
        from_median,
        np.sqrt(variance) / mean,
        (p75 - p25) / (p75 + p25),
    )


@njit(cache=True)
def _percentiles(values: Values, counts: Counts, pixels: int) -> Values:
    """The 10th, 25th, 50th, 75th and 90th, as numpy interpolates them."""
    found = np.zeros(5, np.float64)
    k, passed = 0, counts[0]
    for slot, percent in enumerate((10, 25, 50, 75, 90)):
        rank, hundredths = divmod((pixels - 1) * percent, 100)
        while passed <= rank:
            k += 1
            passed += counts[k]
        found[slot] = values[k]
        if hundredths and rank + 1 == passed:
            found[slot] += (values[k + 1] - values[k]) * hundredths / 100
    return found


@njit(cache=True, error_model="numpy")
def _histogram_shape(counts: Counts, mean: float) -> tuple[float, ...]:
    pixels = mode = 0
    for i in range(len(counts)):
        pixels += counts[i]
        # Of equally common levels, IBSI takes the nearest to the mean, and then the lower.
        if counts[i] > counts[mode] or (counts[i] == counts[mode] and abs(i + 1 - mean) < abs(mode + 1 - mean)):
            mode = i
    entropy = uniformity = 0.0
    rise, fall, rise_level, fall_level = -np.inf, np.inf, np.nan, np.nan
    for i in range(len(counts)):
        if counts[i]:
            share = counts[i] / pixels
            entropy -= share * np.log2(share)
            uniformity += share**2
        below, above = max(i - 1, 0), min(i + 1, len(counts) - 1)
        gradient = (counts[above] - counts[below]) / (above - below)
        if gradient > rise:
            rise, rise_level = gradient, i + 1.0
        if gradient < fall:
            fall, fall_level = gradient, i + 1.0
    return mode + 1.0, entropy, uniformity, rise, rise_level, fall, fall_level
