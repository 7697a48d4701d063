"""Laplacian-of-Gaussian, wavelet and Laws filters as IBSI defines them, by the names that recipes give them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, sqrt

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging import laws
from mammospark.records import InputError, Spacing

Intensities = NDArray[np.float64]

ORIGINAL = "original"
TRUNCATION = 4.0
"""Where the Gaussian is cut off, in standard deviations."""
ENERGY_WINDOW = 15

_R3, _R7 = sqrt(3), sqrt(7)
LOW_PASS = {
    "haar": np.array([1, 1]) / sqrt(2),
    "db2": np.array([1 - _R3, 3 - _R3, 3 + _R3, 1 + _R3]) / (4 * sqrt(2)),
    "coif1": np.array([_R7 - 3, 1 - _R7, 14 - 2 * _R7, 14 + 2 * _R7, 5 + _R7, 1 - _R7]) / (16 * sqrt(2)),
}


@dataclass(frozen=True)
class Filter:
    apply: Callable[[Intensities], Intensities]
    reach: int
    """How far away, in pixels, a pixel can change the response."""


IDENTITY = Filter(lambda pixels: pixels, 0)


@lru_cache(maxsize=256)
def named_filter(name: str, spacing: Spacing | None) -> Filter | None:
    """None for a filter that is sized in millimetres when the spacing is unknown.

    >>> named_filter("log-2px", None).reach, named_filter("log-2mm", Spacing(0.5, 0.5)).reach
    (8, 16)
    """
    if name == ORIGINAL:
        return IDENTITY
    if (match := re.fullmatch(r"log-(\d+(?:\.\d+)?)(px|mm)", name)) and (sigma := float(match[1])) > 0:
        pitch = spacing if match[2] == "mm" else Spacing(1, 1)
        if pitch is None:
            return None
        reach = ceil(TRUNCATION * sigma / min(pitch.row_mm, pitch.column_mm))
        return Filter(lambda pixels: laplacian_of_gaussian(pixels, sigma, pitch), reach)
    if match := re.fullmatch(rf"wavelet-({'|'.join(LOW_PASS)})-([lh])([lh])([1-4])", name):
        along_x, along_y = (wavelet_kernel(match[1], band, int(match[4])) for band in (match[2], match[3]))
        return Filter(lambda pixels: _convolved(pixels, along_x, along_y), len(along_x) // 2)
    if (match := re.fullmatch(r"laws-([a-z]\d)([a-z]\d)(-energy)?", name)) and all(
        part.upper() in laws.KERNELS for part in (match[1], match[2])
    ):
        pair, energy = (match[1] + match[2]).upper(), bool(match[3])
        reach = max(int(pair[1]), int(pair[3])) // 2 + energy * (ENERGY_WINDOW // 2)
        return Filter(lambda pixels: _laws(pixels, pair, energy), reach)
    raise InputError(
        f"there is no filter called {name!r}: use a name such as original, log-2px, log-0.5mm, wavelet-haar-hh1 "
        f"({', '.join(LOW_PASS)}; levels 1 to 4), laws-l5e5 or laws-l5e5-energy"
    )


def laplacian_of_gaussian(pixels: Intensities, sigma: float, pitch: Spacing) -> Intensities:
    """The sum of the second derivatives of the smoothed image. `sigma` and the derivatives are in `pitch`'s unit."""
    smooth, curved = [], []
    for step in (pitch.column_mm, pitch.row_mm):
        radius = int(TRUNCATION * sigma / step + 0.5)
        squares = (np.arange(-radius, radius + 1) * step / sigma) ** 2
        gaussian = np.exp(-squares / 2)
        smooth.append(gaussian / gaussian.sum())
        curved.append(smooth[-1] * (squares - 1) / sigma**2)
    return _convolved(pixels, curved[0], smooth[1]) + _convolved(pixels, smooth[0], curved[1])


def wavelet_kernel(wavelet: str, band: str, level: int) -> NDArray[np.float64]:
    """One axis of the undecimated transform: the low passes of the finer levels, then `band` ("l" or "h").

    >>> wavelet_kernel("haar", "h", 2).round(3)
    array([-0.5, -0.5,  0.5,  0.5,  0. ,  0. ,  0. ])
    """
    low = LOW_PASS[wavelet]
    high = low[::-1] * np.resize([-1, 1], len(low))
    kernel = np.ones(1)
    for stage in range(level):
        # Each level doubles the gaps between taps. The zero at the end gives the kernel a centre.
        spread = np.zeros(len(low) * 2**stage + 1)
        spread[: -1 : 2**stage] = high if band == "h" and stage == level - 1 else low
        kernel = np.convolve(kernel, spread)
    return kernel


def _laws(pixels: Intensities, pair: str, energy: bool) -> Intensities:
    response = laws.response(pixels, pair, unit_length=True, rotation_invariant=True)
    return laws.energy(response, window=ENERGY_WINDOW) if energy else response


def _convolved(pixels: Intensities, along_x: NDArray[np.float64], along_y: NDArray[np.float64]) -> Intensities:
    # OpenCV correlates, so the kernels are reversed.
    response = cv2.sepFilter2D(pixels, -1, along_x[::-1].copy(), along_y[::-1].copy(), borderType=laws.MIRROR)
    return np.asarray(response, np.float64)
