"""How much fine, medium and coarse detail the lesion and the tissue round it hold."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.closeup import SCALES, TINY, ZONES, closeup, named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = tuple(
    Feature(f"{name}_{scale}_{zone}", "ln level", f"Strength of {scale} {text} {where}.")
    for scale in SCALES
    for name, text in {"edges": "edges", "spots": "spots and strands"}.items()
    for zone, where in ZONES.items()
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    view = closeup(patch, mask)
    values: list[float] = []
    for detail in view.details.values():
        for strength in (detail.slope, np.abs(detail.xx + detail.yy)):
            values.extend(np.log(view.zone_means(strength) + 10 * TINY))
    return named(FEATURES, values)
