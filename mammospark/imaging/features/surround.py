"""The mass against the tissue round it: mean, contrast, lucency, homogeneity, texture and wavelets (Shinde 2003).

The thesis names these six kinds for its 198 features, and defines none. The definitions here are the usual ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Annotated

import cv2
import numpy as np
from annotated_types import Gt, Le

from mammospark.imaging import laws
from mammospark.imaging.closeup import TINY, averaging, named
from mammospark.records import Box, Feature, Grey, Mask, Patch

VERSION = 1
BORDER = 0.15
"""How far the border reaches to each side of the outline, in radii."""
LEVELS = 32
"""Grey levels from the darkest to the brightest of mass and surround, for homogeneity."""

_LAWS = {"L7E7": "edge", "L7S7": "spot", "W7W7": "wave", "R7R7": "ripple"}
_WAVELET_LEVELS = (1, 2, 3)
_MEASURES = {
    "mean": ("level", "Mean brightness"),
    "deviation": ("level", "Standard deviation of brightness"),
    "homogeneity": ("0 to 1", "Inverse difference moment of neighbouring pixels"),
    **{f"texture_{word}": ("ln level", f"Laws {word} energy ({name})") for name, word in _LAWS.items()},
    **{f"wavelet_{level}": ("ln level", f"Haar detail at level {level}") for level in _WAVELET_LEVELS},
}
_PLACES = {
    "mass": "in the mass",
    "excess": "in the mass, less that in its surround",
    "border_excess": "on the border, less that in the surround",
}
FEATURES = (
    Feature("contrast", "-1 to 1", "Mean brightness of the mass less its surround's, over their sum."),
    Feature("border_contrast", "-1 to 1", "Contrast between the border's inner half and its outer half."),
    Feature("lucency", "0 to 1", "Share of the mass that is darker than the mean of its surround."),
    Feature("halo_lucency", "0 to 1", "Share of the border's outer half that is darker than the surround's mean."),
    *(
        Feature(f"{name}_{place}", unit, f"{text} {where}.")
        for name, (unit, text) in _MEASURES.items()
        for place, where in _PLACES.items()
    ),
)


def measure(patch: Patch, mask: Mask, *, width: Annotated[float, Gt(BORDER), Le(2)] = 0.5) -> dict[str, float]:
    """The surround is the ring within `width` radii of the outline; the radius is that of a disc of the mass's area."""
    radius = np.sqrt(np.count_nonzero(mask) / np.pi)
    reach, border = max(width * radius, 1), max(BORDER * radius, 1)
    # Eight more pixels, so that no filter meets the window's edge inside the surround.
    window = Box.around(mask).grown(int(reach) + 8, int(reach) + 8).clipped(mask.shape)
    pixels, mass = np.ascontiguousarray(patch.pixels[window.slices]), mask[window.slices]
    height, depth = (
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for side in (~mass, mass)
    )
    surround, inner, outer = ~mass & (height <= reach), mass & (depth <= border), ~mass & (height <= border)
    weights = averaging([mass, inner | outer, surround, inner, outer])

    def means(values: Grey | Mask) -> Grey:
        return weights @ values.ravel()

    lowest, highest = cv2.minMaxLoc(pixels, (mass | surround).view(np.uint8))[:2]
    # Measured from the darkest pixel, so that float32 keeps the variance of a bright, even mass.
    raised = pixels - lowest
    mean = means(raised) + lowest
    measures = [
        mean,
        np.sqrt(np.maximum(means(raised * raised) - means(raised) ** 2, 0)),
        means(_homogeneity(raised * ((LEVELS - 1) / max(highest - lowest, TINY)))),
        *(np.log(means(laws.energy_map(pixels, name, window=1, unit_length=True)) + TINY) for name in _LAWS),
        *(np.log(np.sqrt(means(power)) + TINY) for power in haar_powers(pixels, len(_WAVELET_LEVELS))),
    ]
    darker = means(pixels < mean[2]) if surround.any() else np.full(5, np.nan)
    values = [_contrast(mean[0], mean[2]), _contrast(mean[3], mean[4]), darker[0], darker[4]]
    for in_mass, on_border, around, *_ in measures:
        values += [in_mass, in_mass - around, on_border - around]
    return named(FEATURES, values)


def haar_powers(pixels: Grey, levels: int) -> Iterator[Grey]:
    """For each level of the undecimated Haar transform, finest first: the summed squares of its three details.

    The filters are means and half differences, so the levels and the last approximation share the picture's power.
    """
    for level in range(levels):
        low, high = np.zeros((2, 2**level + 1), np.float32)
        low[[0, -1]], high[[0, -1]] = 0.5, (0.5, -0.5)
        pixels, *details = (
            np.asarray(cv2.sepFilter2D(pixels, -1, across, down, borderType=laws.MIRROR), np.float32)
            for across, down in product((low, high), repeat=2)
        )
        yield details[0] ** 2 + details[1] ** 2 + details[2] ** 2


def _homogeneity(levels: Grey) -> Grey:
    """1 / (1 + difference²) to the next pixel across and down. Its mean is Haralick's inverse difference moment."""
    step = np.array([[-1, 1]], np.float32)
    across, down = (cv2.filter2D(levels, -1, kernel) for kernel in (step, step.T))
    return np.asarray(0.5 / (1 + across * across) + 0.5 / (1 + down * down), np.float32)


def _contrast(first: float, second: float) -> float:
    return (first - second) / (first + second) if first + second > 0 else np.nan
