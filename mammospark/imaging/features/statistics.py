"""IBSI intensity statistics of the lesion, on the scale of the file's grey values."""

from __future__ import annotations

from mammospark.imaging.radiomics.distribution import shared_features, statistics
from mammospark.imaging.radiomics.families import UNFILTERED, Filters, measured
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    *shared_features(
        "intensity", "grey value", "Q4LE ECT3 KE2A IPH6 Y12H 1GSF QG58 8DWT 84IY SALO 2OJQ 4FUA 1128 N72L 7TET 9S40"
    ),
    Feature("energy", "grey value²", "Sum of the squared intensities.", "N8CA"),
    Feature("root_mean_square", "grey value", "Square root of the mean squared intensity.", "5ZWQ"),
)


def measure(patch: Patch, mask: Mask, *, filters: Filters = UNFILTERED) -> dict[str, float]:
    return measured(patch, mask, filters, FEATURES, lambda image: statistics(image.values))
