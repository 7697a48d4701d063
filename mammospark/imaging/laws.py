"""Laws' texture filters: separable kernels of 3, 5 and 7 taps, their responses and their energy maps."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

KERNELS: dict[str, tuple[int, ...]] = {
    "L3": (1, 2, 1),
    "E3": (-1, 0, 1),
    "S3": (-1, 2, -1),
    "L5": (1, 4, 6, 4, 1),
    "E5": (-1, -2, 0, 2, 1),
    "S5": (-1, 0, 2, 0, -1),
    "W5": (-1, 2, 0, -2, 1),
    "R5": (1, -4, 6, -4, 1),
    "L7": (1, 6, 15, 20, 15, 6, 1),
    "E7": (-1, -4, -5, 0, 5, 4, 1),
    "S7": (-1, -2, 1, 4, 1, -2, -1),
    "W7": (-1, 0, 3, 0, -3, 0, 1),
    "R7": (1, -2, -1, 4, -1, -2, 1),
    "O7": (-1, 6, -15, 20, -15, 6, -1),
}
"""Level, edge, spot, wave, ripple and oscillation."""

# IBSI's mirror repeats the edge pixel (cba|abc), which OpenCV's default border (cb|abc) does not.
MIRROR = cv2.BORDER_REFLECT


def filter_names(taps: int) -> list[str]:
    """Each pair of kernels of one length, without its transpose.

    >>> filter_names(3)
    ['L3L3', 'L3E3', 'L3S3', 'E3E3', 'E3S3', 'S3S3']
    """
    names = [name for name, weights in KERNELS.items() if len(weights) == taps]
    return [first + second for first, second in combinations_with_replacement(names, 2)]


def kernel(name: str, *, unit_length: bool = False) -> NDArray[np.float64]:
    """A 1-D kernel by name; IBSI scales each to unit length.

    >>> kernel("S3")
    array([-1.,  2., -1.])
    """
    weights = np.array(KERNELS[name], np.float64)
    return weights / np.linalg.norm(weights) if unit_length else weights


def response(
    pixels: NDArray[Any],
    name: str,
    *,
    unit_length: bool = False,
    rotation_invariant: bool = False,
    border: int = MIRROR,
) -> NDArray[Any]:
    """The convolution with a filter such as "L5S5": the first kernel along x, the second along y.

    `rotation_invariant` takes, at each pixel, the greatest response of the filter's four quarter turns (IBSI).
    `border` is an OpenCV border type. The result is float64 for float64 pixels, and otherwise float32.
    """
    pixels = np.ascontiguousarray(pixels, np.float64 if pixels.dtype == np.float64 else np.float32)
    # OpenCV correlates, so the kernels are reversed to convolve.
    first, second = (kernel(part, unit_length=unit_length)[::-1].copy() for part in (name[:2], name[2:]))
    upright = cv2.sepFilter2D(pixels, -1, first, second, borderType=border)
    if not rotation_invariant:
        return upright
    turned = cv2.sepFilter2D(pixels, -1, second[::-1].copy(), first, borderType=border)
    strongest = np.maximum(upright, turned)
    # A half turn reverses both kernels, which at most changes the sign: it does when just one of them is odd.
    if (first[0] == first[-1]) != (second[0] == second[-1]):
        return np.maximum(strongest, -np.minimum(upright, turned))
    return strongest


def energy(filtered: NDArray[Any], *, window: int = 15, border: int = MIRROR) -> NDArray[Any]:
    """The mean absolute value of a response over a square window."""
    return cv2.blur(np.abs(filtered), (window, window), borderType=border)


def energy_map(
    pixels: NDArray[Any], name: str, *, window: int = 15, unit_length: bool = False, border: int = MIRROR
) -> NDArray[Any]:
    """The energy of a filter plus that of its transpose, which takes away its preference for one direction.

    A filter of one kernel twice, such as "R7R7", is its own transpose and counts once.
    """
    magnitude = np.abs(response(pixels, name, unit_length=unit_length, border=border))
    if name[:2] != name[2:]:
        magnitude += np.abs(response(pixels, name[2:] + name[:2], unit_length=unit_length, border=border))
    return cv2.blur(magnitude, (window, window), borderType=border)
