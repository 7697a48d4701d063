"""The features of the co-occurrence and tone difference matrices, in the order of their families' dictionaries."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mammospark.imaging.radiomics.matrices import Counts

Values = NDArray[np.float64]

COARSEST = 1e6
"""IBSI's cap on coarseness, which a flat lesion reaches."""


@njit(cache=True, error_model="numpy")
def cooccurrence_features(matrices: Counts) -> Values:
    """Each feature's mean over the symmetric matrices for which it is defined."""
    sums, defined = np.zeros(25, np.float64), np.zeros(25, np.float64)
    for k in range(len(matrices)):
        pairs = 0
        for count in matrices[k].flat:
            pairs += count
        if pairs:
            for slot, value in enumerate(_haralick(matrices[k], pairs)):
                if np.isfinite(value):
                    sums[slot] += value
                    defined[slot] += 1
    for slot in range(25):
        sums[slot] /= defined[slot]
    return sums


@njit(cache=True, error_model="numpy")
def _haralick(counts: Counts, pairs: int) -> tuple[float, ...]:
    levels = len(counts)
    by_level, by_difference = np.zeros(levels + 1, np.float64), np.zeros(levels, np.float64)
    by_sum = np.zeros(2 * levels + 1, np.float64)
    greatest = joint_entropy = second_moment = autocorrelation = 0.0
    for i in range(1, levels + 1):
        # The matrix is symmetric, so an entry off its diagonal stands for two.
        for j in range(1, i + 1):
            count = counts[i - 1, j - 1]
            if count:
                copies, share = 1 + (i != j), count / pairs
                by_level[i] += count
                by_level[j] += count * (copies - 1)
                by_difference[i - j] += count * copies
                by_sum[i + j] += count * copies
                greatest = max(greatest, share)
                joint_entropy -= copies * share * np.log2(share)
                second_moment += copies * share**2
                autocorrelation += copies * share * i * j
    mean, variance, _, _, entropy = _moments(by_level, pairs)
    difference_mean, difference_variance, _, _, difference_entropy = _moments(by_difference, pairs)
    sum_mean, sum_variance, shade, prominence, sum_entropy = _moments(by_sum, pairs)
    contrast = inverse = inverse_normalised = moment = moment_normalised = inverse_variance = 0.0
    for k in range(levels):
        share = by_difference[k] / pairs
        contrast += share * k**2
        inverse += share / (1 + k)
        inverse_normalised += share / (1 + k / levels)
        moment += share / (1 + k**2)
        moment_normalised += share / (1 + (k / levels) ** 2)
        inverse_variance += share / k**2 if k else 0.0
    # Both margins of a symmetric matrix are the same, so IBSI's HXY1 and HXY2 are each twice their entropy.
    information = max(2 * entropy - joint_entropy, 0.0)
    return (
        greatest,
        mean,
        variance,
        joint_entropy,
        difference_mean,
        difference_variance,
        difference_entropy,
        sum_mean,
        sum_variance,
        sum_entropy,
        second_moment,
        contrast,
        difference_mean,
        inverse,
        inverse_normalised,
        moment,
        moment_normalised,
        inverse_variance,
        (sum_variance - contrast) / (4 * variance),
        autocorrelation,
        sum_variance,
        shade,
        prominence,
        -information / entropy,
        np.sqrt(1 - np.exp(-2 * information)),
    )


@njit(cache=True, error_model="numpy")
def _moments(counts: Values, total: int) -> tuple[float, float, float, float, float]:
    """Mean, second to fourth central moments, and entropy of the index."""
    mean = second = third = fourth = entropy = 0.0
    for k in range(len(counts)):
        mean += counts[k] / total * k
    for k in range(len(counts)):
        if counts[k]:
            share = counts[k] / total
            second += share * (k - mean) ** 2
            third += share * (k - mean) ** 3
            fourth += share * (k - mean) ** 4
            entropy -= share * np.log2(share)
    return mean, second, third, fourth, entropy


@njit(cache=True, error_model="numpy")
def tone_features(counts: Counts, gaps: Values) -> Values:
    """Coarseness, contrast, busyness, complexity and strength, with IBSI's values for a flat lesion."""
    pixels = present = 0
    all_gaps = weighted_gaps = 0.0
    for i in range(len(counts)):
        pixels += counts[i]
        present += counts[i] > 0
        all_gaps += gaps[i]
        weighted_gaps += counts[i] * gaps[i]
    if not pixels:
        return np.full(5, np.nan)
    weighted_gaps /= pixels
    spread = imbalance = complexity = strength = 0.0
    for i in range(len(counts)):
        for j in range(len(counts)):
            if counts[i] and counts[j]:
                first, second = counts[i] / pixels, counts[j] / pixels
                spread += first * second * (i - j) ** 2
                imbalance += abs((i + 1) * counts[i] - (j + 1) * counts[j]) / pixels
                complexity += abs(i - j) * (first * gaps[i] + second * gaps[j]) / (first + second)
                strength += (first + second) * (i - j) ** 2
    features = np.zeros(5, np.float64)
    features[0] = min(1 / weighted_gaps, COARSEST)
    if present > 1:
        features[1] = spread / (present * (present - 1)) * all_gaps / pixels
        features[2] = weighted_gaps / imbalance
        features[3] = complexity / pixels
        features[4] = strength / all_gaps if all_gaps else 0.0
    return features
