"""Texture as five statistics of each of the finest empirical modes of the box."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le

from mammospark.imaging.closeup import named
from mammospark.imaging.empirical_modes import Picture, decompose
from mammospark.imaging.patches import resized
from mammospark.records import Feature, Mask, Patch

VERSION = 1
BINS = 32

_STATISTICS = {
    "mean": ("level", "Mean"),
    "deviation": ("level", "Standard deviation"),
    "skewness": ("ratio", "Skewness"),
    "kurtosis": ("ratio", "Kurtosis (3 for a Gaussian)"),
    "entropy": ("bits", f"Entropy, in {BINS} bins,"),
}


def _features(modes: int) -> tuple[Feature, ...]:
    return tuple(
        Feature(f"mode_{mode}_{name}", unit, f"{text} of the box's empirical mode {mode}; mode 1 is the finest.")
        for mode in range(1, modes + 1)
        for name, (unit, text) in _STATISTICS.items()
    )


FEATURES = _features(2)


def measure(
    patch: Patch,
    mask: Mask,
    *,
    modes: Annotated[int, Ge(1), Le(6)] = 2,
    side: Annotated[int, Ge(8), Le(96)] = 40,
    stop: Annotated[float, Gt(0), Le(1)] = 0.25,
) -> dict[str, float]:
    """The box is resized to `side` x `side` pixels; as in the cascade paper, the outline plays no part.

    The paper ends sifting at a `stop` between 0.2 and 0.3. A mode that the picture does not have is NaN.
    """
    picture = resized(patch.pixels[patch.box.slices], (side, side)).astype(np.float64)
    # The mean goes to the residue in any case, and would make the first sifting's `stop` depend on the brightness.
    found, _ = decompose(picture - picture.mean(), modes, stop)
    values = [value for mode in found for value in _statistics(mode)]
    return named(_features(modes), values + [np.nan] * len(_STATISTICS) * (modes - len(found)))


def _statistics(mode: Picture) -> list[float]:
    if mode.std() < 1e-9:
        return [mode.mean(), 0.0, np.nan, np.nan, 0.0]
    standard = (mode - mode.mean()) / mode.std()
    squared = standard * standard
    counts = np.histogram(mode, BINS)[0]
    shares = counts[counts > 0] / mode.size
    return [mode.mean(), mode.std(), np.mean(squared * standard), np.mean(squared * squared), -shares @ np.log2(shares)]
