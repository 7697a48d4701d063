"""IBSI intensity histogram: statistics of the lesion's discretised grey levels."""

from __future__ import annotations

from numpy.typing import NDArray

from mammospark.imaging.radiomics.distribution import histogram_features, shared_features
from mammospark.imaging.radiomics.families import LEVELS, UNFILTERED, BinWidth, Filters, Levels, measured
from mammospark.imaging.radiomics.matrices import histogram
from mammospark.imaging.radiomics.regions import Image
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    *shared_features(
        "level", "level", "X6K6 CH89 88K1 C3I7 WIFQ 1PR8 GPMT OZ0C 3NCY WR0O 5Z3W D2ZX WRZB 4RNL CWYJ SLWD"
    ),
    Feature("mode", "level", "The commonest level; of several, the nearest to the mean.", "AMMC"),
    Feature("entropy", "bit", "Entropy of the levels' shares.", "TLU2"),
    Feature("uniformity", "", "Sum of the levels' squared shares.", "BJ5W"),
    Feature("maximum_gradient", "pixels/level", "Steepest rise of the histogram, by central differences.", "12CE"),
    Feature("maximum_gradient_level", "level", "The first level with that rise.", "8E6O"),
    Feature("minimum_gradient", "pixels/level", "Steepest fall of the histogram, by central differences.", "VQB3"),
    Feature("minimum_gradient_level", "level", "The first level with that fall.", "RHQZ"),
)


def measure(
    patch: Patch, mask: Mask, *, filters: Filters = UNFILTERED, levels: Levels = LEVELS, bin_width: BinWidth = 0
) -> dict[str, float]:
    def formulas(image: Image) -> NDArray:
        lesion = image.discretised(levels, bin_width)
        return histogram_features(histogram(lesion.grey, lesion.levels))

    return measured(patch, mask, filters, FEATURES, formulas)
