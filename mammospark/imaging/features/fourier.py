"""Statistics of the outline's Fourier descriptors.

The cascade paper divides by the first term of the transform. Read literally that is the lesion's position, so the
standard normalisation is used: the constant term is dropped, and the rest are divided by the fundamental.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np
from annotated_types import Ge

from mammospark.imaging.borders import border_points
from mammospark.imaging.closeup import named
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    Feature("mean", "ratio", "Mean size of the outline's Fourier descriptors, over that of the fundamental."),
    Feature("variance", "ratio", "Variance of the normalised Fourier descriptors' sizes."),
    Feature("energy", "ratio", "Sum of the normalised Fourier descriptors' squared sizes; 1 is a circle."),
    Feature("entropy", "bits", "How evenly that energy is spread over the descriptors; 0 is a circle."),
)


def measure(patch: Patch, mask: Mask, *, points: Annotated[int, Ge(8)] = 128) -> dict[str, float]:
    """From `points` evenly spaced places on the outline. Position, size and rotation make no difference."""
    border = border_points(mask, points)
    if border is None:
        return named(FEATURES, [np.nan] * len(FEATURES))
    sizes = np.abs(np.fft.fft(border))[1:]
    # The fundamental is the first term or the last, by the direction in which the outline was traced.
    sizes /= max(sizes[0], sizes[-1])
    energy = float(sizes @ sizes)
    shares = sizes[sizes > 0] ** 2 / energy
    return named(FEATURES, [sizes.mean(), sizes.var(), energy, -shares @ np.log2(shares)])
