"""A breast as a landscape of brightness with no cliff at the skin, and the maps of its slopes and lines."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mammospark.imaging.closeup import blurred
from mammospark.imaging.quantiles import quantiles
from mammospark.records import Grey, Mask

LEVELS = 4
FLOOR = 1e-5
"""Added to a typical contrast before it divides, so that a blank breast gives zeros."""


@dataclass(frozen=True, eq=False)
class Relief:
    """`pictures[n]` has pixels of `pixel_mm * 2**n`, and `covers[n]` is the share of each that is breast.

    All levels share their top left corner with the breast's grid.
    """

    pictures: tuple[Grey, ...]
    covers: tuple[Grey, ...]
    pixel_mm: float

    @classmethod
    def of(cls, pixels: Grey, tissue: Mask, pixel_mm: float) -> Relief:
        """Beyond the tissue, which must not be empty, its brightness is carried on smoothly."""
        block = 2 ** (LEVELS - 1)
        bottom, right = (int(np.flatnonzero(tissue.any(axis=axis))[-1]) + 1 for axis in (1, 0))
        margins = (0, block + -bottom % block), (0, block + -right % block)
        cover = np.pad(tissue[:bottom, :right], margins).astype(np.float32)
        pictures, covers = [_continued(np.pad(pixels[:bottom, :right], margins) * cover, cover)], [cover]
        for _ in range(LEVELS - 1):
            pictures.append(halved(pictures[-1]))
            covers.append(halved(covers[-1]))
        return cls(tuple(pictures), tuple(covers), pixel_mm)

    def step(self, level: int) -> float:
        return float(self.pixel_mm * 2**level)

    def typical(self, values: Grey, level: int) -> float:
        """The median over the breast of a map that is not negative."""
        stride = max(4 >> level, 1)
        inside = values[::stride, ::stride][self.covers[level][::stride, ::stride] > 0.5]
        return (float(quantiles(inside, 0.5)) if inside.size else 0.0) + FLOOR

    def slopes(self, level: int, sigma_mm: float) -> tuple[Grey, Grey, Grey]:
        """The gradient's x, y and length, in units of the breast's median length."""
        x, y = gradient(blurred(self.pictures[level], sigma_mm / self.step(level)))
        length = np.sqrt(x * x + y * y)
        unit = np.float32(1 / self.typical(length, level))
        return x * unit, y * unit, length * unit


def halved(pixels: Grey) -> Grey:
    rows, columns = (-(-side // 2) for side in pixels.shape[:2])
    return np.asarray(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA), np.float32)


def gradient(pixels: Grey) -> tuple[Grey, Grey]:
    """Change per pixel along x and y.

    >>> [float(part[2, 2]) for part in gradient(np.tile(np.arange(5, dtype=np.float32), (5, 1)))]
    [1.0, 0.0]
    """
    x, y = (cv2.Scharr(pixels, cv2.CV_32F, dx, 1 - dx, scale=1 / 32) for dx in (1, 0))
    return np.asarray(x, np.float32), np.asarray(y, np.float32)


def _continued(weighted: Grey, cover: Grey) -> Grey:
    """Pull-push filling: what a pixel lacks in cover comes from the next coarser picture."""
    if max(cover.shape) == 1:
        return np.asarray(weighted / np.maximum(cover, 1e-12), np.float32)
    coarse = _continued(halved(weighted), halved(cover))
    return np.asarray(weighted + (1 - cover) * cv2.resize(coarse, cover.shape[::-1]), np.float32)
