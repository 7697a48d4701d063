"""Two classes of pixels, found by expectation maximisation on intensity and Laws texture (Shinde 2003).

The thesis leaves these open, and they are chosen here. Features are standardised, so that identity covariances suit
them. The two means start at those of the pixels inside and outside the box's inscribed ellipse. The mass is the class
that is commoner inside that ellipse than outside it. The morphology is an opening, a closing and the filling of holes.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

import cv2
import numpy as np
from annotated_types import Ge, Le
from numpy.typing import NDArray

from mammospark.imaging import laws
from mammospark.imaging.growth import filled
from mammospark.imaging.marks import inscribed_ellipse
from mammospark.imaging.mixture import second_class_posterior
from mammospark.records import Box, Grey, Mask, Patch

VERSION = 1

Variant = Literal["intensity", "laws", "laws-intensity", "ripple", "wave"]
FILTERS: dict[str, list[str]] = {
    "intensity": [],
    "laws": laws.filter_names(7),
    "laws-intensity": laws.filter_names(7),
    "ripple": ["R7R7"],
    "wave": ["W7W7"],
}
WINDOW = 15
REACH = WINDOW // 2 + 3
"""How far an energy map looks: half its window, and half a kernel."""


def outline(
    patch: Patch,
    *,
    variant: Variant = "ripple",
    surround: Annotated[float, Ge(0), Le(1)] = 0.2,
    tolerance: Annotated[float, Ge(0)] = 0.01,
) -> Mask:
    """Every variant but "laws" has the intensity as a feature; "ripple" and "wave" add one energy map to it.

    The region of interest is the box with `surround` times its size added on each side. EM stops when the log
    likelihood rises by less than the share `tolerance`. Where no two classes are found, the outline is the ellipse.
    """
    box, ellipse = patch.box, inscribed_ellipse(patch.box, patch.pixels.shape)
    region = box.grown(round(surround * box.width), round(surround * box.height)).clipped(ellipse.shape)
    inside = ellipse[region.slices].ravel()
    points = pixel_features(patch.pixels, region, variant)
    if inside.all() or not len(points):
        return ellipse

    means = np.array([points[:, ~inside].mean(axis=1), points[:, inside].mean(axis=1)])
    mass = second_class_posterior(points, means, tolerance)[0] > 0.5
    if mass[inside].mean() < mass[~inside].mean():
        mass = ~mass
    if mass.all():
        return ellipse
    mask = np.zeros_like(ellipse)
    mask[region.slices] = one_piece(mass.reshape(region.height, region.width), inside, min(box.width, box.height))
    return mask if mask.any() else ellipse


def pixel_features(pixels: Grey, region: Box, variant: Variant) -> NDArray[Any]:
    """Standardised, as features x the region's pixels. Features that do not vary are left out."""
    seen = region.grown(REACH, REACH).clipped(pixels.shape)
    picture = pixels[seen.slices]
    maps = [laws.energy_map(picture, name, window=WINDOW, unit_length=True) for name in FILTERS[variant]]
    if variant != "laws":
        maps.append(picture)
    points = np.array([each[region.moved(-seen.x, -seen.y).slices] for each in maps], np.float64).reshape(len(maps), -1)
    points -= points.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("ij,ij->i", points, points) / region.area)
    # Below this is float32's rounding, far under one level in 65,536.
    varies = spread > 1e-6
    return points[varies] / spread[varies, None]


def one_piece(mass: Mask, inside: Mask, box_side: int) -> Mask:
    """Cut the thin bridges, and keep the piece that covers most of the ellipse."""
    side = 2 * round(box_side / 40) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    count, pieces = cv2.connectedComponents(cv2.morphologyEx(mass.view(np.uint8), cv2.MORPH_OPEN, disc))
    cover = np.bincount(pieces.ravel()[inside], minlength=count)[1:]
    if not cover.any():
        return np.zeros_like(mass)
    piece = pieces == cover.argmax() + 1
    return filled(cv2.morphologyEx(piece.view(np.uint8), cv2.MORPH_CLOSE, disc) > 0)
