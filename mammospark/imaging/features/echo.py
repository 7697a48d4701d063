"""What sound shows above, beside and behind the lesion. Ultrasound only."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.closeup import TINY, averaging, closeup, named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

_SIDES = {"anterior": "above", "lateral": "beside", "posterior": "behind"}
_BANDS = {"rim": "in the rim", "margin": "on the outline", "near": "just outside", "far": "further out"}
_MEASURES = {
    "level": ("level", "Echogenicity"),
    "border": ("level", "Rise in echo away from the lesion"),
    "layering": ("-1 to 1", "How far the tissue lies in planes parallel to the skin"),
    "concentric": ("-1 to 1", "How far edges follow the outline"),
}
FEATURES = tuple(
    Feature(f"{name}_{side}_{band}", unit, f"{text}, {where} the lesion's centre, {how_far}.")
    for name, (unit, text) in _MEASURES.items()
    for side, where in _SIDES.items()
    for band, how_far in _BANDS.items()
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    if patch.modality != "US":
        return named(FEATURES, [np.nan] * len(FEATURES))
    view = closeup(patch, mask)
    x, y = view.outward
    sides = y < -0.7, np.abs(y) <= 0.7, y > 0.7
    mean = averaging(side & view.zones[band] for side in sides for band in _BANDS)
    detail = view.details["fine"]
    rise = detail.x * x + detail.y * y
    slope = detail.slope + TINY
    maps = view.pixels, rise, (detail.y**2 - detail.x**2) / slope, 2 * rise**2 / slope - slope, slope
    level, border, layering, concentric, strength = (mean @ values.ravel() for values in maps)
    return named(FEATURES, [*level, *border, *layering / strength, *concentric / strength])
