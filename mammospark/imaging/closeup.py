"""A lesion at a standard size and tone, divided into zones by the distance from its outline.

Features taken here do not depend on the box, the magnification, the gain or the gamma.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.morphometry import tight_box
from mammospark.imaging.tone import levelled
from mammospark.records import Box, Feature, Grey, Mask, Patch

RADIUS = 36
"""Pixels in the radius of a disc with the lesion's area."""
SIDE = 160
ZONES = {
    "core": "in the lesion's core",
    "rim": "in the lesion's rim",
    "margin": "on the outline",
    "near": "in the tissue next to the lesion",
    "far": "in the tissue half a radius to one radius from the lesion",
}
SCALES = {"finest": 0.7, "fine": 1.4, "medium": 2.8, "coarse": 5.6}
"""Widths of the Gaussians that set the size of detail, in the close-up's pixels."""
TINY = 1e-4


@dataclass(frozen=True, eq=False)
class Detail:
    """Edges and lines at one scale, in brightness per scale length.

    A line's direction is kept as the cosine and sine of twice its angle, times its strength, so that directions can be
    averaged: a level line is (+, 0) and an upright one is (-, 0), whether it is bright or dark.
    """

    x: Grey
    y: Grey
    slope: Grey
    laplacian: Grey
    line: tuple[Grey, Grey]
    line_strength: Grey
    grain: tuple[Grey, Grey]
    """The mean direction of the lines nearby; its length is 1 where all are parallel."""

    @classmethod
    def of(cls, pixels: Grey, sigma: float) -> Detail:
        x, y = _gradient(blurred(pixels, sigma), sigma)
        (xx, xy), yy = _gradient(x, sigma), _slope(y, 0, sigma)
        laplacian = xx + yy
        sign = np.sign(laplacian)
        line = sign * (yy - xx), sign * -2 * xy
        strength = _length(*line)
        width = 2 * round(3 * sigma) + 1
        box = width, width
        cosine, sine, total = (np.asarray(cv2.blur(cv2.blur(v, box), box), np.float32) for v in (*line, strength))
        return cls(x, y, _length(x, y), laplacian, line, strength, (cosine / total, sine / total))

    @cached_property
    def order(self) -> Grey:
        return _length(*self.grain)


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
        x, y = _gradient(blurred(self.distance, RADIUS / 9), 1.0)
        length = _length(x, y)
        return x / length, y / length

    @cached_property
    def _zones(self) -> Grey:
        """Each pixel's place in `ZONES`; 5 for none."""
        limits = (min(float(self.distance.min()) / 2, -0.12), -0.12, 0.12, 0.5, 1.0)
        zones = np.sum([self.distance > limit for limit in limits], axis=0, dtype=np.uint8)
        return np.where(self.seen, zones, len(ZONES)).astype(np.float32).ravel()

    @cached_property
    def details(self) -> dict[str, Detail]:
        return {name: Detail.of(self.pixels, sigma) for name, sigma in SCALES.items()}

    @cached_property
    def _zone_sizes(self) -> Grey:
        sizes = _zone_sums(self._zones, np.ones_like(self._zones))
        return np.where(sizes > 0, sizes, np.float32(np.nan))

    def zone_means(self, values: Grey) -> NDArray[np.float32]:
        """One mean for each of `ZONES`; NaN for a zone that lies outside the frame."""
        return _zone_sums(self._zones, values.reshape(self._zones.shape)) / self._zone_sizes


@numba.njit(cache=True, fastmath={"reassoc"})
def _zone_sums(zones: Grey, values: Grey) -> Grey:
    """A sum of its own for each zone runs on vectors, which sums picked by index cannot."""
    core = rim = margin = near = far = np.float32(0)
    for pixel in range(len(zones)):
        zone, value = zones[pixel], values[pixel]
        core += value * np.float32(zone == 0)
        rim += value * np.float32(zone == 1)
        margin += value * np.float32(zone == 2)
        near += value * np.float32(zone == 3)
        far += value * np.float32(zone == 4)
    sums = np.empty(5, np.float32)
    sums[0], sums[1], sums[2], sums[3], sums[4] = core, rim, margin, near, far
    return sums


def averaging(regions: Iterable[Mask]) -> Grey:
    """The matrix that takes a flattened picture to its mean in each region, or to NaN for an empty one."""
    members = np.array([region.ravel() for region in regions], np.float32)
    sizes = members.sum(axis=1, keepdims=True)
    return np.asarray(members / np.where(sizes > 0, sizes, np.float32(np.nan)), np.float32)


def closeup(patch: Patch, mask: Mask) -> Closeup:
    """The close-up round the mask's centroid. Families that measure one lesion in turn share the work."""
    return _closeup(patch, np.packbits(mask).tobytes())


@lru_cache(maxsize=1)
def _closeup(patch: Patch, packed: bytes) -> Closeup:
    mask = np.unpackbits(np.frombuffer(packed, np.uint8), count=patch.pixels.size).reshape(patch.pixels.shape)
    tight = tight_box(mask.view(bool))
    moments = cv2.moments(mask[tight.slices], binaryImage=True)
    area = max(moments["m00"], 1.0)
    step = np.sqrt(area / np.pi) / RADIUS
    centre = moments["m10"] / area + tight.x, moments["m01"] / area + tight.y
    pixels = window(patch.pixels, centre, step, SIDE)
    cover = window(mask.astype(np.float32), centre, step, SIDE, cv2.BORDER_CONSTANT)
    x, y = (np.round(middle + step * (np.arange(SIDE) - (SIDE - 1) / 2)) for middle in centre)
    seen = np.outer((y >= 0) & (y < patch.pixels.shape[0]), (x >= 0) & (x < patch.pixels.shape[1]))
    offsets = (np.arange(SIDE) - (SIDE - 1) / 2) ** 2
    reference = pixels[seen & (offsets[:, None] + offsets < (2 * RADIUS) ** 2)]
    return Closeup(levelled(pixels, reference if reference.size else pixels), cover, seen, patch.polarity)


def window(pixels: Grey, centre: tuple[float, float], step: float, side: int, border: int = cv2.BORDER_REFLECT) -> Grey:
    """A square of `side` samples, `step` pixels apart, round (x, y). It is smoothed where it would alias."""
    if step > 1.05:
        sigma = 0.5 * np.sqrt(step**2 - 1)
        # Only what the samples reach is smoothed: their span, the blur's 4 deviations and the cubic's 2 pixels.
        reach = int(step * side / 2 + 4 * sigma) + 4
        x, y = (int(np.clip(at, 0, size - 1)) for at, size in zip(centre, pixels.shape[::-1], strict=True))
        part = Box(x, y, 1, 1).grown(reach, reach).clipped(pixels.shape)
        pixels, centre = blurred(pixels[part.slices], sigma), (centre[0] - part.x, centre[1] - part.y)
    to_source = np.c_[step * np.eye(2), np.array(centre) - step * (side - 1) / 2]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, to_source, (side, side), flags=flags, borderMode=border), np.float32)


def _signed_distance(cover: Grey) -> Grey:
    inside = (cover >= min(0.5, cover.max())).astype(np.uint8)
    depth, height = (np.minimum(cv2.distanceTransform(side, cv2.DIST_L2, 5), SIDE) for side in (inside, 1 - inside))
    return np.asarray((height - depth + inside - 0.5) / RADIUS, np.float32)


def blurred(pixels: Grey, sigma: float) -> Grey:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma), np.float32)


def _length(x: Grey, y: Grey) -> Grey:
    """Never quite 0, so that it can divide."""
    return np.asarray(cv2.magnitude(x, y) + 1e-6, np.float32)


def _gradient(pixels: Grey, length: float) -> tuple[Grey, Grey]:
    return _slope(pixels, 1, length), _slope(pixels, 0, length)


def _slope(pixels: Grey, axis: int, length: float) -> Grey:
    return np.asarray(cv2.Sobel(pixels, cv2.CV_32F, axis, 1 - axis, scale=length / 8), np.float32)


def in_each_zone_and_scale(**measures: tuple[str, str]) -> tuple[Feature, ...]:
    """Features by scale, then measure, then zone. A measure is a unit and a definition with {scale} and {where}."""
    return tuple(
        Feature(f"{name}_{scale}_{zone}", unit, text.format(scale=scale.replace("finest", "very fine"), where=where))
        for scale in SCALES
        for name, (unit, text) in measures.items()
        for zone, where in ZONES.items()
    )


def named(features: Iterable[Feature], values: Iterable[float]) -> dict[str, float]:
    """Values under the names of a family's `FEATURES`, which list them in the same order."""
    return {feature.name: float(value) for feature, value in zip(features, values, strict=True)}
