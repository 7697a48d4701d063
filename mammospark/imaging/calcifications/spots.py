"""Bright spots, and how much likelier each is in a cluster of calcifications than in a normal breast."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numba
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mammospark.imaging.calcifications.detail import blurred
from mammospark.imaging.calcifications.noise import clear_maxima, local_noise
from mammospark.records import Grey, Mask

Values = NDArray[np.float64]

# The first blur is matched to a calcification of 0.25 mm. What a second one takes from it is mostly noise.
_MATCHED_MM, _SURROUND_MM = 0.11, 0.19
_NEAR_MM, _FAR_MM = np.array([0.3, 0.45, 0.7]), np.array([1.0, 1.4, 2.0])
# A wide calcification is also thick, and so bright: what is wide and faint is soft tissue.
_NEAR_WEIGHTS = np.array([1.0, 0.95, 0.75])
# What two spots in 1 cm2 reach on each near ring, in deviations of the noise, where there is little but noise.
_LEAST_ORDINARY = np.array([3.3, 4.3, 5.6])
# As a share of the tissue's brightness: on a picture with no noise, rounding errors are not spots.
_LEAST_NOISE = 0.001
_MOST_PEAKS, _MOST_SPOTS = 20_000, 800
_JOINED_MM = 2.5


@dataclass(frozen=True, eq=False)
class Spots:
    """One entry for each spot."""

    places: NDArray[np.complex128]
    """x + iy in millimetres, from the first pixel's centre."""
    strength: Values
    """Height over the line on which it stands lowest, on a scale where two spots in 1 cm2 reach about 4."""
    contrast: Values
    """Height over the tissue round it, in grey."""
    width_mm: Values
    """At half that height, less the filter's own blur."""
    dust: Values
    """From 0 to 1."""
    vessel: Values
    """From 0 to 1."""
    odds: Values
    """How common such a spot is among a cluster's, over how many there are in 1 mm2 of a normal breast."""


def find_spots(grey: Grey, pixel_mm: float, tissue: Mask) -> Spots:
    """The spots inside `tissue`, which may be on any grid over the same view."""
    smooth = blurred(grey, _MATCHED_MM / pixel_mm)
    rows, columns, noise = _peaks(smooth, pixel_mm, tissue)
    places, tops = np.asarray(columns + 1j * rows, np.complex128), smooth[rows, columns].astype(float)
    near = rings(smooth, places, _NEAR_MM / pixel_mm, 16)
    rises = (tops[:, None] + rise_over_lines(near)) / noise[:, None]
    strength = (3.75 * _NEAR_WEIGHTS * rises / _ordinary(rises, tissue.mean() * grey.size * pixel_mm**2)).max(axis=1)

    strong = np.flatnonzero(strength > 3)
    kept = strong[np.argsort(-strength[strong], kind="stable")[:_MOST_SPOTS]]
    places, tops, noise, strength = places[kept], tops[kept], noise[kept], strength[kept]
    near = near[kept] - tops[:, None, None]
    far = rings(smooth, places, _FAR_MM / pixel_mm, 32) - tops[:, None, None]
    profile = -np.median(np.concatenate([near, far[:, :1, ::2]], axis=1), axis=2)
    contrast = np.maximum(profile.max(axis=1), noise)
    dust = _dust(grey, rows[kept], columns[kept], strength)
    vessel = 1 - 1 / (1 + (ridge_height(far) / noise / (3 + 0.2 * strength)) ** 4)
    apart = np.clip((_valleys(smooth, places, tops, _JOINED_MM / pixel_mm) / contrast - 0.3) / 0.3, 0, 1)
    # Three things pass for a calcification: noise, which is ever rarer with strength, lone calcifications, and dust.
    odds = apart * (1 - vessel) / (np.exp(1.5 * (3.3 - strength)) + 1 / 1500 + dust / 20)
    return Spots(places * pixel_mm, strength, contrast, _widths(profile, contrast), dust, vessel, odds)


def rings(grey: Grey, places: NDArray[np.complex128], radii: Values, points: int) -> Grey:
    """The picture on circles round whole pixels, as places x radii x points. Radii are in pixels."""
    offsets = (radii[:, None] * np.exp(2j * np.pi * np.arange(points) / points)).ravel()
    steps, shares = np.divmod([offsets.imag, offsets.real], 1)
    values = np.empty((len(radii), points, len(places)), np.float32)
    centres = np.array([places.imag, places.real]).astype(np.intp)
    _sample(grey, centres, steps.astype(np.intp), shares.astype(np.float32), values.reshape(len(offsets), -1))
    # Places stay innermost in memory, as numpy is slow to reduce along a short inner axis.
    return values.transpose(2, 0, 1)


def rise_over_lines(around: NDArray[np.floating]) -> NDArray[np.floating]:
    """The least that a centre stands above two opposite points, given a ring less its centre's value.

    It is 0 on a slope, on an edge and along a fibre, whatever their contrast.

    >>> rise_over_lines(np.array([[-5.0, -5, -5, -5], [-5, 1, -5, -1]])).tolist()
    [5.0, 0.0]
    """
    one, opposite = np.split(around, 2, axis=-1)
    return np.asarray((-one - opposite).min(axis=-1) / 2)


def ridge_height(around: Values) -> Values:
    """How high a ridge stands that leaves the centre both ways and crosses every ring. It may bend a little."""
    raised = around - np.median(around, axis=2, keepdims=True)
    nearby = np.max([np.roll(raised, step, axis=2) for step in (-1, 0, 1)], axis=0)
    one, opposite = np.split(nearby.min(axis=1), 2, axis=1)
    return np.asarray(np.minimum(one, opposite).max(axis=1, initial=0))


@numba.njit(cache=True)
def _sample(grey: Grey, centres: NDArray[np.intp], steps: NDArray[np.intp], shares: Grey, values: Grey) -> None:
    """Linear between pixels and constant beyond the border. All centres share the weights, which `cv2.remap` cannot."""
    bottom, right = grey.shape[0] - 1, grey.shape[1] - 1
    # In batches whose surroundings stay in the processor's cache.
    for start in range(0, values.shape[1], 64):
        for point in range(len(values)):
            down, across = shares[0, point], shares[1, point]
            for place in range(np.uint64(start), np.uint64(min(start + 64, values.shape[1]))):
                y, x = centres[0, place] + steps[0, point], centres[1, place] + steps[1, point]
                top, below = np.uint64(min(max(y, 0), bottom)), np.uint64(min(max(y + 1, 0), bottom))
                left, beyond = np.uint64(min(max(x, 0), right)), np.uint64(min(max(x + 1, 0), right))
                upper = grey[top, left] + across * (grey[top, beyond] - grey[top, left])
                lower = grey[below, left] + across * (grey[below, beyond] - grey[below, left])
                values[point, place] = upper + down * (lower - upper)


def _peaks(smooth: Grey, pixel_mm: float, tissue: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp], Values]:
    """Rows, columns and local noise of the band-passed picture's maxima that stand clear of that noise."""
    band = blurred(smooth, _SURROUND_MM / pixel_mm)
    np.subtract(smooth, band, out=band)
    least = max(_LEAST_NOISE * float(np.abs(smooth[::8, ::8]).mean()), 1e-6)
    rows, columns, noise = clear_maxima(band, *local_noise(band, pixel_mm, tissue, least), 2.2)
    (height, width), (down, across) = band.shape, tissue.shape
    inside = tissue[(2 * rows + 1) * down // (2 * height), (2 * columns + 1) * across // (2 * width)]
    kept = np.flatnonzero(inside)
    if len(kept) > _MOST_PEAKS:
        # They stay in the picture's order, in which their rings are read from the processor's cache.
        kept = np.sort(kept[np.argsort(-(band[rows, columns] / noise)[kept], kind="stable")[:_MOST_PEAKS]])
    return rows[kept], columns[kept], noise[kept].astype(float)


def _ordinary(rises: Values, area_mm2: float) -> Values:
    """What two spots in 1 cm2 reach on each ring. It takes up the colour of the noise, and how far texture exceeds it.

    The limits keep a small field that is full of calcifications, or one with no noise, from setting its own scale.
    """
    place = max(round(area_mm2 / 50), 50)
    reached = np.partition(rises, -place, axis=0)[-place] if len(rises) >= place else 0
    return np.asarray(np.clip(reached, _LEAST_ORDINARY, 2 * _LEAST_ORDINARY))


def _dust(grey: Grey, rows: NDArray[np.intp], columns: NDArray[np.intp], strength: Values) -> Values:
    """Dust, scratches and dead pixels lie on the detector, so they escape the blur that X-ray shadows get.

    Nor can a calcification be both tiny and very bright, as its contrast comes from its thickness. So the stronger a
    spot, the less of its height may be in its own pixel alone.
    """
    steps = np.arange(-2, 3)
    down = np.clip(rows[:, None, None] + steps[:, None], 0, grey.shape[0] - 1)
    block = grey[down, np.clip(columns[:, None, None] + steps, 0, grey.shape[1] - 1)].astype(float)
    weights, rim = np.array([0, 0.14, 0.72, 0.14, 0]), np.abs(np.hypot(steps[:, None], steps) - 2.1) < 0.2
    softened = block @ weights @ weights
    sharpness = (block[:, 2, 2] - softened) / np.maximum(softened - block[:, rim].mean(axis=1), 1e-9)
    return np.asarray(np.clip((sharpness - 0.28 - 2.0 / strength) / 0.14, 0, 1) ** 2)


def _valleys(smooth: Grey, places: NDArray[np.complex128], tops: Values, reach: float) -> Values:
    """The least dip on the way to any stronger spot nearby, given spots in order of strength.

    With hardly any, the two are humps of one thing: a coarse calcification, a vessel's wall or a scratch.
    """
    pairs = KDTree(np.column_stack([places.real, places.imag])).query_pairs(reach, output_type="ndarray")
    stronger, weaker = pairs[np.lexsort(pairs.T)[:_MOST_PEAKS]].T
    way = places[weaker, None] + np.linspace(0.1, 0.9, 9) * (places[stronger] - places[weaker])[:, None]
    dips = np.full(len(places), np.inf)
    if way.size:
        along = cv2.remap(smooth, way.astype(np.complex64)[..., None].view(np.float32), None, cv2.INTER_LINEAR)
        np.minimum.at(dips, weaker, np.minimum(tops[weaker], tops[stronger]) - along.min(axis=1))
    return dips


def _widths(profile: Values, contrast: Values) -> Values:
    """That of the Gaussian that has fallen as far at the first ring."""
    left = np.clip(1 - profile[:, 0] / contrast, 0.02, 0.95)
    variance = _NEAR_MM[0] ** 2 / (-2 * np.log(left)) - _MATCHED_MM**2
    return np.asarray(2.355 * np.sqrt(np.maximum(variance, 0.04**2)))
