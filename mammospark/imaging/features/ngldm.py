"""IBSI neighbouring grey level dependence: how many of each pixel's neighbours share its level.

A pixel's dependence is 1 plus the number of those neighbours.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray

from mammospark.imaging.radiomics.emphases import emphases, emphasis_features
from mammospark.imaging.radiomics.families import LEVELS, UNFILTERED, BinWidth, Distance, Filters, Levels, measured
from mammospark.imaging.radiomics.matrices import dependences
from mammospark.imaging.radiomics.regions import MOST_LEVELS, Image
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    *emphasis_features(
        "SODN IMOQ TL9H OAE7 EQ3F JA6D NBZI 9QMG FP8K 5SPA Z87G OKJI 6XV8 1PFV DNX2 FCBV",
        things="pixels",
        extent="dependence",
        small="low_dependence",
        large="high_dependence",
    ),
    Feature("energy", "", "Sum of the squared shares of pixels by level and dependence.", "CAS9"),
)


def measure(
    patch: Patch,
    mask: Mask,
    *,
    filters: Filters = UNFILTERED,
    levels: Levels = LEVELS,
    bin_width: BinWidth = 0,
    distance: Distance = 1,
    coarseness: Annotated[int, Interval(ge=0, le=MOST_LEVELS)] = 0,
) -> dict[str, float]:
    def formulas(image: Image) -> NDArray:
        lesion = image.discretised(levels, bin_width)
        counts = dependences(lesion.grey, lesion.levels, distance, coarseness)
        shared = emphases(counts[np.newaxis], np.arange(1, counts.shape[1] + 1), lesion.area)
        return np.append(shared, np.square(counts / lesion.area).sum())

    return measured(patch, mask, filters, FEATURES, formulas)
