"""Lines that radiate from the lesion, against lines that wrap round it."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.closeup import SCALES, TINY, ZONES, closeup, named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = tuple(
    Feature(f"{scale}_{zone}", "-1 to 1", f"Whether {scale} lines radiate (+) or wrap round the lesion (-), {where}.")
    for scale in SCALES
    for zone, where in ZONES.items()
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    view = closeup(patch, mask)
    x, y = view.outward
    cosine, sine = x * x - y * y, 2 * x * y
    values: list[float] = []
    for detail in view.details.values():
        a, b = detail.xx - detail.yy, 2 * detail.xy
        radial = -np.sign(detail.xx + detail.yy) * (a * cosine + b * sine)
        values.extend(view.zone_means(radial) / (view.zone_means(np.sqrt(a * a + b * b)) + TINY))
    return named(FEATURES, values)
