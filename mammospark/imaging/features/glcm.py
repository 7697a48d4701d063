"""IBSI grey level co-occurrence: how the levels i and j of neighbouring pixels go together.

p is the share of pairs with levels i and j, counted both ways round, and N is the number of levels.
"""

from __future__ import annotations

from numpy.typing import NDArray

from mammospark.imaging.radiomics.families import (
    LEVELS,
    UNFILTERED,
    Aggregation,
    BinWidth,
    Distance,
    Filters,
    Levels,
    aggregated,
    measured,
)
from mammospark.imaging.radiomics.matrices import cooccurrence
from mammospark.imaging.radiomics.neighbours import cooccurrence_features
from mammospark.imaging.radiomics.regions import Image
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    Feature("joint_maximum", "", "Greatest p.", "GYBY"),
    Feature("joint_average", "level", "Mean of i.", "60VM"),
    Feature("joint_variance", "level²", "Variance of i.", "UR99"),
    Feature("joint_entropy", "bit", "Entropy of p.", "TU9B"),
    Feature("difference_average", "level", "Mean of |i - j|.", "TF7R"),
    Feature("difference_variance", "level²", "Variance of |i - j|.", "D3YU"),
    Feature("difference_entropy", "bit", "Entropy of |i - j|.", "NTRS"),
    Feature("sum_average", "level", "Mean of i + j.", "ZGXS"),
    Feature("sum_variance", "level²", "Variance of i + j.", "OEEB"),
    Feature("sum_entropy", "bit", "Entropy of i + j.", "P6QZ"),
    Feature("angular_second_moment", "", "Sum of p².", "8ZQL"),
    Feature("contrast", "level²", "Mean of (i - j)².", "ACUI"),
    Feature("dissimilarity", "level", "Mean of |i - j|; equals the difference average.", "8S9J"),
    Feature("inverse_difference", "", "Mean of 1 / (1 + |i - j|).", "IB1Z"),
    Feature("normalised_inverse_difference", "", "Mean of 1 / (1 + |i - j| / N).", "NDRX"),
    Feature("inverse_difference_moment", "", "Mean of 1 / (1 + (i - j)²).", "WF0Z"),
    Feature("normalised_inverse_difference_moment", "", "Mean of 1 / (1 + (i - j)² / N²).", "1QCO"),
    Feature("inverse_variance", "", "Sum of p / (i - j)² over unequal levels.", "E8JP"),
    Feature("correlation", "", "Pearson correlation of i and j.", "NI2N"),
    Feature("autocorrelation", "level²", "Mean of i times j.", "QWB0"),
    Feature("cluster_tendency", "level²", "Second central moment of i + j; equals the sum variance.", "DG8W"),
    Feature("cluster_shade", "level³", "Third central moment of i + j.", "7NFM"),
    Feature("cluster_prominence", "level⁴", "Fourth central moment of i + j.", "AE86"),
    Feature("information_correlation_1", "", "Minus the mutual information of i and j, over the entropy of i.", "R8DG"),
    Feature("information_correlation_2", "", "Square root of 1 - exp(-2 I), for mutual information I in bits.", "JN9H"),
)


def measure(
    patch: Patch,
    mask: Mask,
    *,
    filters: Filters = UNFILTERED,
    levels: Levels = LEVELS,
    bin_width: BinWidth = 0,
    aggregation: Aggregation = "averaged",
    distance: Distance = 1,
) -> dict[str, float]:
    def formulas(image: Image) -> NDArray:
        lesion = image.discretised(levels, bin_width)
        return cooccurrence_features(aggregated(cooccurrence(lesion.grey, lesion.levels, distance), aggregation))

    return measured(patch, mask, filters, FEATURES, formulas)
