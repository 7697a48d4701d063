"""Clusters of spots, by a likelihood ratio, and what is measured of each."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.calcifications.spots import Spots, Values
from mammospark.imaging.specks import clusters
from mammospark.records import Feature

MEASURES = (
    Feature("count", "count", "Calcifications in the cluster."),
    Feature("extent_mm", "mm", "Greatest distance between two of them."),
    Feature("area_mm2", "mm2", "Area of their convex hull, widened by 0.5 mm."),
    Feature("per_cm2", "1/cm2", "The most of them that one upright square of 1 cm2 holds."),
    Feature("elongation", "ratio", "Long axis over short axis of their scatter; high along a duct."),
    Feature("neighbour_distance_mm", "mm", "Mean distance from each to the nearest other."),
    Feature("speck_width_mm", "mm", "Mean width of a calcification at half its height."),
    Feature("speck_width_variation", "ratio", "Standard deviation of the widths over their mean."),
    Feature("contrast", "grey", "Mean height (0 to 1) of a calcification above the tissue round it."),
    Feature("contrast_variation", "ratio", "Standard deviation of the heights over their mean."),
)
MARGIN_MM = 0.5
DIRECTIONS = np.exp(2j * np.pi * np.arange(16) / 16)

# Clusters of three sizes: the standard deviation of their scatter, and how many calcifications are expected to show.
_SPREADS_MM, _EXPECTED = np.array([1.2, 2.3, 4.0]), np.array([3.0, 5.0, 8.0])
_MOST_SPOTS, _MOST_CENTRES = 400, 120
_LEAD_OVER_THIRD = 2.5
_LEAST_SHARE = 0.3
_ROW_PENALTY = 2.5
_LINK_MM, _CLEAR_ODDS = (5.0, 10.0), 150.0


@dataclass(frozen=True, eq=False)
class Cluster:
    members: NDArray[np.intp]
    evidence: float
    """The natural logarithm of the likelihood ratio."""


def group(places: NDArray[np.complex128], odds: Values, strength: Values, most: int) -> list[Cluster]:
    """Up to `most` clusters that are likelier than not to explain their spots, best first. Places are in millimetres.

    Spots fall at random in a normal breast. A cluster adds to them a Gaussian cloud that holds n on average, and the
    log likelihood ratio of the two Poisson processes is sum(log(1 + cloud * odds)) - n. No spot counts for much more
    than the third best, and three must fit in 1 cm2.

    >>> found = group(np.array([0, 3, 3j, 40, 41]), np.full(5, 1000.0), np.full(5, 9.0), 5)
    >>> [sorted(cluster.members.tolist()) for cluster in found]
    [[0, 1, 2]]
    """
    order = np.argsort(-odds, kind="stable")[: min(np.count_nonzero(odds), _MOST_SPOTS)]
    if len(order) < 3:
        return []
    places, odds, strength = places[order], odds[order], strength[order]
    terms, expected = _terms(places, odds)
    third = np.sort(terms, axis=1)[:, -3]
    evidence = np.minimum(terms, third[:, None] + _LEAD_OVER_THIRD).sum(axis=1) - expected
    # Above log(2), a spot is likelier the cluster's than not.
    unused = (third > np.log(2)) & (evidence > 0)
    free = np.ones(len(order), bool)
    found: list[Cluster] = []
    while unused.any() and len(found) < most:
        best = int(np.argmax(np.where(unused, evidence, 0)))
        unused[best] = False
        core = free & (terms[best] > max(np.log(2), third[best] - np.log(4)))
        if np.count_nonzero(core) < 3:
            continue
        # Beside bright calcifications, a spot at the limit of visibility would only make the outline hang on noise.
        alike = free & (strength >= _LEAST_SHARE * np.median(strength[core]))
        members = _grown(core & alike, places, alike & (odds > _CLEAR_ODDS))
        if clusters(np.column_stack([places.real, places.imag])[members], odds[members], 1):
            # A few faint spots in a row are mostly beads on a ligament or a vessel. A filled duct can afford this.
            row = _ROW_PENALTY * max(np.log(elongation(places[members]) / 2), 0)
            found.append(Cluster(order[members], float(evidence[best] - row)))
            free &= ~members
            unused &= terms[:, members].sum(axis=1) < np.log(2)
    return sorted((cluster for cluster in found if cluster.evidence > 0), key=lambda cluster: -cluster.evidence)


def _terms(places: NDArray[np.complex128], odds: Values) -> tuple[NDArray[np.float32], Values]:
    """Each spot's log(1 + cloud * odds), for clouds of each size on the best spots and amid their neighbours."""

    def cloud(centres: NDArray[np.complex128], spreads: Values) -> NDArray[np.float32]:
        offsets = (centres[:, None] - places).astype(np.complex64)
        squares = (offsets.real**2 + offsets.imag**2) / spreads.astype(np.float32)[:, None, None] ** 2
        return np.asarray(np.exp(-np.minimum(squares / 2, 30)))

    pull = cloud(places[:_MOST_CENTRES], np.array([3.0]))[0] * (odds / (odds + 20))
    centres = np.concatenate([places[:_MOST_CENTRES], pull @ places / pull.sum(axis=1)])
    peaks = (_EXPECTED / (2 * np.pi * _SPREADS_MM**2))[:, None, None] * odds
    terms = np.log(1 + cloud(centres, _SPREADS_MM) * peaks.astype(np.float32))
    return terms.reshape(-1, len(places)), np.repeat(_EXPECTED, len(centres))


def _grown(members: NDArray[np.bool_], places: NDArray[np.complex128], clear: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Clear calcifications join from neighbour to neighbour, so that a long cluster is one. Faint ones do not.

    The looser the cluster, the longer the step.
    """
    gaps = np.sort(np.abs(places[members, None] - places[members]))[:, 1]
    link = np.clip(4 * gaps.mean(), *_LINK_MM)
    joined = members
    while joined.any():
        joined = clear & ~members & (np.abs(places[joined, None] - places) <= link).any(axis=0)
        members = members | joined
    return members


def elongation(places: NDArray[np.complex128]) -> float:
    """Long axis over short axis. Each spot has a width of its own, so that a straight row is not infinitely long.

    >>> elongation(np.array([0, 2, 2j, 2 + 2j]))
    1.0
    """
    short, long = np.linalg.eigvalsh(np.cov(places.real, places.imag, bias=True)) + (MARGIN_MM / 2) ** 2
    return float(np.sqrt(long / short))


def rim(places: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """The outermost point in each of 16 directions, with a margin: a convex outline."""
    return np.asarray(places[(places[:, None] / DIRECTIONS).real.argmax(axis=0)] + MARGIN_MM * DIRECTIONS)


def measures(spots: Spots, members: NDArray[np.intp]) -> list[float]:
    """The values of `MEASURES`, for two spots or more."""
    places, widths, contrasts = spots.places[members], spots.width_mm[members], spots.contrast[members]
    offsets = places[:, None] - places
    across, down = ((steps >= 0) & (steps <= 10) for steps in (offsets.real, offsets.imag))
    values = [
        len(members),
        np.abs(offsets).max(),
        cv2.contourArea(rim(places).astype(np.complex64).view(np.float32).reshape(-1, 2)),
        (across.T.astype(np.float32) @ down.astype(np.float32)).max(),
        elongation(places),
        np.sort(np.abs(offsets))[:, 1].mean(),
        widths.mean(),
        widths.std() / widths.mean(),
        contrasts.mean(),
        contrasts.std() / contrasts.mean(),
    ]
    return [float(value) for value in values]
