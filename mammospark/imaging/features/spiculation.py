"""Lines that radiate from the lesion, as spicules do, against lines that wrap round it, as a capsule does."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.closeup import closeup, in_each_zone_and_scale, named
from mammospark.records import Mask, Patch

VERSION = 1

FEATURES = in_each_zone_and_scale(
    bright=("-1 to 1", "How far {scale} bright lines radiate from the lesion (+) or wrap round it (-), {where}."),
    dark=("-1 to 1", "How far {scale} dark lines radiate from the lesion (+) or wrap round it (-), {where}."),
    faint=("-1 to 1", "How far {scale} lines, however faint, radiate (+) or wrap round the lesion (-), {where}."),
    bundles=("-1 to 1", "How far bundles of {scale} lines radiate (+) or wrap round the lesion (-), {where}."),
    oblique=("0 to 1", "How far {scale} lines run obliquely past the lesion, undisturbed by it, {where}."),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    view = closeup(patch, mask)
    x, y = view.outward
    cosine, sine = x * x - y * y, 2 * x * y
    values: list[float] = []
    for detail in view.details.values():
        radial = detail.line[0] * cosine + detail.line[1] * sine
        strength = view.zone_means(detail.line_strength)
        bright = view.zone_means(radial * (detail.laplacian < 0))
        a, b = detail.grain
        values += [*bright / strength, *(view.zone_means(radial) - bright) / strength]
        values += [*view.zone_means(radial / detail.line_strength)]
        values += [*view.zone_means(detail.order * (a * cosine + b * sine))]
        values += [*view.zone_means(np.abs(a * sine - b * cosine))]
    return named(FEATURES, values)
