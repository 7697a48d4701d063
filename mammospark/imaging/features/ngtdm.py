"""IBSI neighbourhood grey tone difference: how far pixels stand out from the mean of their neighbours.

Of the n pixels that have a neighbour in the lesion, pᵢ is the share at level i, and sᵢ is the sum of their absolute
differences from their neighbours' mean. Sums run over the G levels that occur.
"""

from __future__ import annotations

from numpy.typing import NDArray

from mammospark.imaging.radiomics.families import LEVELS, UNFILTERED, BinWidth, Distance, Filters, Levels, measured
from mammospark.imaging.radiomics.matrices import tone_differences
from mammospark.imaging.radiomics.neighbours import tone_features
from mammospark.imaging.radiomics.regions import Image
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    Feature("coarseness", "", "1 / Σ pᵢ sᵢ, at most a million.", "QCDE"),
    Feature("contrast", "", "Σ pᵢ pⱼ (i - j)² / (G (G - 1)), times Σ sᵢ / n; 0 if flat.", "65HE"),
    Feature("busyness", "", "Σ pᵢ sᵢ / Σ |i pᵢ - j pⱼ|; 0 if flat.", "NQ30"),
    Feature("complexity", "", "Σ |i - j| (pᵢ sᵢ + pⱼ sⱼ) / (pᵢ + pⱼ), over n.", "HDEZ"),
    Feature("strength", "", "Σ (pᵢ + pⱼ) (i - j)² / Σ sᵢ; 0 if flat.", "1X9X"),
)


def measure(
    patch: Patch,
    mask: Mask,
    *,
    filters: Filters = UNFILTERED,
    levels: Levels = LEVELS,
    bin_width: BinWidth = 0,
    distance: Distance = 1,
) -> dict[str, float]:
    def formulas(image: Image) -> NDArray:
        lesion = image.discretised(levels, bin_width)
        return tone_features(*tone_differences(lesion.grey, lesion.levels, distance))

    return measured(patch, mask, filters, FEATURES, formulas)
