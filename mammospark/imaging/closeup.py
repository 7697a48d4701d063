"""A lesion at a standard size and tone, divided into zones by the distance from its outline.

Features taken here do not depend on the box, the magnification, the gain or the gamma.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.tone import levelled
from mammospark.records import Feature, Grey, Mask, Patch

RADIUS = 28
"""Pixels in the radius of a disc with the lesion's area."""
SIDE = 5 * RADIUS
ZONES = {
    "core": "in the lesion's core",
    "rim": "in the lesion's rim",
    "margin": "on the outline",
    "near": "in the tissue next to the lesion",
    "far": "in the tissue half a radius to one radius from the lesion",
}
SCALES = {"fine": 1.0, "medium": 2.0, "coarse": 4.0}
"""Widths of the Gaussians that set the size of detail, in the close-up's pixels."""
TINY = 1e-4


@dataclass(frozen=True, eq=False)
class Detail:
    """First and second derivatives at one scale, in brightness per scale length."""

    x: Grey
    y: Grey
    xx: Grey
    xy: Grey
    yy: Grey

    @cached_property
    def slope(self) -> Grey:
        return np.sqrt(self.x * self.x + self.y * self.y)


@dataclass(frozen=True, eq=False)
class Closeup:
    """`seen` is where the frame has pixels, and `cover` is the outline, with soft edges."""

    pixels: Grey
    cover: Grey
    seen: Mask
    polarity: int

    @cached_property
    def distance(self) -> Grey:
        """From the outline, in lesion radii; negative inside."""
        return _signed_distance(self.cover)

    @cached_property
    def outward(self) -> tuple[Grey, Grey]:
        """The x and y of unit vectors that point away from the lesion, smoothed over the outline's small bends."""
        x, y = _gradient(_blurred(self.distance, 3.0), 1.0)
        length = np.sqrt(x * x + y * y) + 1e-6
        return x / length, y / length

    @cached_property
    def zones(self) -> dict[str, Mask]:
        distance = self.distance
        limits = (-np.inf, min(float(distance.min()) / 2, -0.12), -0.12, 0.12, 0.5, 1.0)
        return {
            name: (distance > low) & (distance <= high) & self.seen
            for name, low, high in zip(ZONES, limits, limits[1:], strict=False)
        }

    @cached_property
    def details(self) -> dict[str, Detail]:
        details = {}
        for name, sigma in SCALES.items():
            x, y = _gradient(_blurred(self.pixels, sigma), sigma)
            details[name] = Detail(x, y, *_gradient(x, sigma), _gradient(y, sigma)[1])
        return details

    @cached_property
    def _zone_weights(self) -> Grey:
        return averaging(self.zones.values())

    def zone_means(self, values: Grey) -> NDArray[np.float32]:
        """One mean for each of `ZONES`; NaN for a zone that lies outside the frame."""
        return self._zone_weights @ values.ravel()


def averaging(regions: Iterable[Mask]) -> Grey:
    """The matrix that takes a flattened picture to its mean in each region, or to NaN for an empty one."""
    members = np.array([region.ravel() for region in regions], np.float32)
    sizes = members.sum(axis=1, keepdims=True)
    return members / np.where(sizes > 0, sizes, np.float32(np.nan))


def closeup(patch: Patch, mask: Mask) -> Closeup:
    """The close-up round the mask's centroid. Families that measure one lesion in turn share the work."""
    return _closeup(patch, np.packbits(mask).tobytes())


@lru_cache(maxsize=1)
def _closeup(patch: Patch, packed: bytes) -> Closeup:
    mask = np.unpackbits(np.frombuffer(packed, np.uint8), count=patch.pixels.size).reshape(patch.pixels.shape)
    moments = cv2.moments(mask, binaryImage=True)
    area = max(moments["m00"], 1.0)
    step = np.sqrt(area / np.pi) / RADIUS
    corner = np.array([moments["m10"], moments["m01"]]) / area - step * (SIDE - 1) / 2
    to_patch = np.c_[step * np.eye(2), corner]

    def resampled(pixels: Grey, border: int) -> Grey:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(pixels, to_patch, (SIDE, SIDE), flags=flags, borderMode=border), np.float32)

    def smooth(pixels: Grey) -> Grey:
        return _blurred(pixels, 0.5 * np.sqrt(step**2 - 1)) if step > 1.05 else pixels

    pixels = resampled(smooth(patch.pixels), cv2.BORDER_REFLECT)
    cover = resampled(smooth(mask.astype(np.float32)), cv2.BORDER_CONSTANT)
    seen = resampled(np.ones_like(patch.pixels), cv2.BORDER_CONSTANT) > 0.5
    offsets = (np.arange(SIDE) - (SIDE - 1) / 2) ** 2
    reference = pixels[seen & (offsets[:, None] + offsets < (2 * RADIUS) ** 2)]
    return Closeup(levelled(pixels, reference if reference.size else pixels), cover, seen, patch.polarity)


def _signed_distance(cover: Grey) -> Grey:
    inside = (cover >= min(0.5, cover.max())).astype(np.uint8)
    depth, height = (np.minimum(cv2.distanceTransform(side, cv2.DIST_L2, 5), SIDE) for side in (inside, 1 - inside))
    return np.asarray((height - depth + inside - 0.5) / RADIUS, np.float32)


def _blurred(pixels: Grey, sigma: float) -> Grey:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma), np.float32)


def _gradient(pixels: Grey, length: float) -> tuple[Grey, Grey]:
    x, y = (cv2.Sobel(pixels, cv2.CV_32F, dx, 1 - dx, scale=length / 8) for dx in (1, 0))
    return np.asarray(x, np.float32), np.asarray(y, np.float32)


def named(features: Iterable[Feature], values: Iterable[float]) -> dict[str, float]:
    """Values under the names of a family's `FEATURES`, which list them in the same order."""
    return {feature.name: float(value) for feature, value in zip(features, values, strict=True)}
