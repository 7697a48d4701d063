"""How much detail of each size the lesion and the tissue round it hold, and how orderly it is."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.closeup import SCALES, TINY, ZONES, closeup, in_each_zone_and_scale, named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    *in_each_zone_and_scale(
        strength=("ln level", "Strength of {scale} spots and strands {where}."),
        brightness=("ratio", "How far {scale} detail is bright specks (+) or dark gaps (-), {where}."),
        evenness=("0 to 1", "How evenly {scale} detail is spread, {where}; low where a few specks stand out."),
        order=("0 to 1", "How far {scale} strands lie parallel to their neighbours, {where}."),
    ),
    *(
        Feature(f"contrast_{scale}_{zone}", "ln ratio", f"Strength of {scale} detail {where}, against distant tissue.")
        for scale in SCALES
        for zone, where in list(ZONES.items())[:-1]
    ),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    view = closeup(patch, mask)
    values: list[float] = []
    contrasts: list[float] = []
    for detail in view.details.values():
        spots = detail.laplacian
        strength, spread = view.zone_means(np.abs(spots)) + TINY, np.sqrt(view.zone_means(spots * spots)) + TINY
        values += [*np.log(strength), *-view.zone_means(spots * spots * spots) / spread**3, *strength / spread]
        values += [*view.zone_means(detail.order)]
        contrasts += [*np.log(strength[:-1] / strength[-1])]
    return named(FEATURES, [*values, *contrasts])
