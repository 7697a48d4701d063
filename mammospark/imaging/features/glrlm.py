"""IBSI grey level run lengths: straight runs of pixels of one level, in four directions."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.radiomics.emphases import emphases, emphasis_features
from mammospark.imaging.radiomics.families import (
    LEVELS,
    UNFILTERED,
    Aggregation,
    BinWidth,
    Filters,
    Levels,
    aggregated,
    measured,
)
from mammospark.imaging.radiomics.matrices import run_lengths
from mammospark.imaging.radiomics.regions import Image
from mammospark.records import Mask, Patch

VERSION = 1

FEATURES = emphasis_features(
    "22OV W4KF V3SW G3QZ HTZT GD3A IVPO 3KUM R5YN OVBL W92Y IC23 9ZK5 8CE5 SXLW HJ9O",
    things="runs",
    extent="length",
    small="short_run",
    large="long_run",
)


def measure(
    patch: Patch,
    mask: Mask,
    *,
    filters: Filters = UNFILTERED,
    levels: Levels = LEVELS,
    bin_width: BinWidth = 0,
    aggregation: Aggregation = "averaged",
) -> dict[str, float]:
    def formulas(image: Image) -> NDArray:
        lesion = image.discretised(levels, bin_width)
        runs = aggregated(run_lengths(lesion.grey, lesion.levels), aggregation)
        # A merged matrix covers each pixel once for each of the four directions.
        return emphases(runs, np.arange(1, runs.shape[2] + 1), lesion.area * 4 // len(runs))

    return measured(patch, mask, filters, FEATURES, formulas)
