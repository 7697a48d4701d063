"""How the distance from the centroid varies round the outline: the normalised radial length.

The cascade paper's equations are lost from its text, so these are the standard definitions.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np
from annotated_types import Ge

from mammospark.imaging.borders import border_points
from mammospark.imaging.closeup import named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

_ORDERS = range(1, 6)
FEATURES = (
    Feature("mean", "ratio", "Mean distance from centroid to outline, over the greatest; 1 is a circle."),
    Feature("deviation", "ratio", "Standard deviation of the normalised radial length."),
    Feature("roughness", "ratio", "Mean change of the normalised radial length from one point to the next."),
    Feature("zero_crossings", "count", "How often the radial length crosses its mean: twice for each lobe."),
    *(Feature(f"moment_{n}", "ratio", f"Mean of the normalised radial length to the power {n}.") for n in _ORDERS),
    # The first is always 0.
    *(Feature(f"central_moment_{n}", "ratio", f"Moment {n} of that length about its mean.") for n in _ORDERS[1:]),
)


def measure(patch: Patch, mask: Mask, *, points: Annotated[int, Ge(8)] = 128) -> dict[str, float]:
    """At `points` evenly spaced places on the outline."""
    border = border_points(mask, points)
    if border is None:
        return named(FEATURES, [np.nan] * len(FEATURES))
    length = np.abs(border) / np.abs(border).max()
    offset = length - length.mean()
    return named(
        FEATURES,
        [
            length.mean(),
            length.std(),
            np.abs(length - np.roll(length, 1)).mean(),
            int(np.count_nonzero((offset > 0) != np.roll(offset > 0, 1))),
            *(np.mean(length**order) for order in _ORDERS),
            *(np.mean(offset**order) for order in _ORDERS[1:]),
        ],
    )
