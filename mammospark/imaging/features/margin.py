"""How sharp the margin is, and how much of it can be seen."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.closeup import SCALES, TINY, ZONES, closeup, named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

_MEASURES = {
    "facing": "How squarely {} edges face away from the lesion, {}; 1 for a clean border.",
    "concentric": "Whether {} edges run along the outline (+) or across it (-), {}.",
}
FEATURES = tuple(
    Feature(f"{name}_{scale}_{zone}", "-1 to 1", text.format(scale, where))
    for scale in SCALES
    for name, text in _MEASURES.items()
    for zone, where in ZONES.items()
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    view = closeup(patch, mask)
    x, y = view.outward
    values: list[float] = []
    for detail in view.details.values():
        fall = -view.polarity * (detail.x * x + detail.y * y)
        slope = view.zone_means(detail.slope) + TINY
        values.extend(view.zone_means(fall) / slope)
        values.extend(view.zone_means(2 * fall * fall / (detail.slope + TINY) - detail.slope) / slope)
    return named(FEATURES, values)
