"""IBSI grey level size zones: the sizes of areas of one level, joined at sides or corners."""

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
    "5QRC 48P8 XMSY 5GN9 5RAI HW1V YH51 J17V JNSA Y1RO 4JP3 VB3A P30P BYLV 3NSA GU8N",
    things="zones",
    extent="size",
    small="small_zone",
    large="large_zone",
)


def measure(
    patch: Patch, mask: Mask, *, filters: Filters = UNFILTERED, levels: Levels = LEVELS, bin_width: BinWidth = 0
) -> dict[str, float]:
    def formulas(image: Image) -> NDArray:
        lesion = image.discretised(levels, bin_width)
        counts, sizes = zone_matrix(lesion.zones.level, lesion.zones.size, lesion.levels)
        return emphases(counts[np.newaxis], sizes, lesion.area)

    return measured(patch, mask, filters, FEATURES, formulas)
