"""Brightness of the lesion and of the rings of tissue round it, free of gain and gamma."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.closeup import ZONES, closeup, named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    *(Feature(f"mean_{zone}", "level", f"Mean brightness {where}.") for zone, where in ZONES.items()),
    *(Feature(f"spread_{zone}", "level", f"Unevenness of brightness {where}.") for zone, where in ZONES.items()),
    *(Feature(f"skew_{zone}", "ratio", f"Bright spots (+) or dark gaps (-) {where}.") for zone, where in ZONES.items()),
    Feature("core_over_rim", "level", "How much brighter the lesion's core is than its rim."),
    Feature("contrast", "level", "How much brighter the lesion's rim is than the tissue next to it."),
    Feature("halo", "level", "How much brighter the tissue next to the lesion is than that further out."),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    view = closeup(patch, mask)
    pixels = view.pixels
    mean, square, cube = (view.zone_means(power) for power in (pixels, pixels * pixels, pixels * pixels * pixels))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    skew = (cube - 3 * mean * spread**2 - mean**3) / (spread + 0.02) ** 3
    core, rim, _, near, far = mean
    return named(FEATURES, [*mean, *spread, *skew, core - rim, rim - near, near - far])
