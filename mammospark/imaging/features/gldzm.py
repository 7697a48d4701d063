"""IBSI grey level distance zones: how deep in the lesion the areas of one level lie.

A zone's distance is the fewest steps along rows and columns from any of its pixels to one outside the lesion.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.radiomics.emphases import emphases, emphasis_features
from mammospark.imaging.radiomics.families import LEVELS, UNFILTERED, BinWidth, Filters, Levels, measured
from mammospark.imaging.radiomics.matrices import zone_matrix
from mammospark.imaging.radiomics.regions import Image
from mammospark.records import Mask, Patch

VERSION = 1

FEATURES = emphasis_features(
    "0GBI MB4I S1RA K26C RUVG DKNJ A7WM KLTH VFT7 7HP3 V294 IATH VIWW QK93 7WT1 GBDU",
    things="zones",
    extent="distance",
    small="small_distance",
    large="large_distance",
)


def measure(
    patch: Patch, mask: Mask, *, filters: Filters = UNFILTERED, levels: Levels = LEVELS, bin_width: BinWidth = 0
) -> dict[str, float]:
    def formulas(image: Image) -> NDArray:
        lesion = image.discretised(levels, bin_width)
        counts, distances = zone_matrix(lesion.zones.level, lesion.zones.distance, lesion.levels)
        return emphases(counts[np.newaxis], distances, lesion.area)

    return measured(patch, mask, filters, FEATURES, formulas)
