"""Breast density: the dense area in percent, and a grade on the BI-RADS scale learned from radiologists' classes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.anatomy import Breast
from mammospark.imaging.anatomy.parenchyma import binary_patterns, granulometry
from mammospark.imaging.anatomy.thickness import FAT, gland_taken_for_thickness
from mammospark.imaging.quantiles import quantiles
from mammospark.records import Box, Grey, InputError, Mask

VERSION = 1
FEATURE_COUNT = 65
_FEWEST_IMAGES = 8


@dataclass(frozen=True, eq=False)
class Grader:
    """A linear score of standardised features, and the scores at which the grade takes the values in `grades`."""

    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    weights: NDArray[np.float64]
    scores: NDArray[np.float64]
    grades: NDArray[np.float64]


@lru_cache(maxsize=1)
def percent(breast: Breast) -> float:
    """The dense area, in percent of the breast without its muscle; NaN where there is no breast."""
    tissue = breast.mask & ~breast.pectoral
    if not tissue.any():
        return float("nan")
    window = Box.around(tissue).slices
    # A millimetre's blur keeps noise, vessels and ligaments from counting as gland.
    values = cv2.GaussianBlur(breast.flat[window], (0, 0), 1 / breast.pixel_mm)[tissue[window]]
    values = values + gland_taken_for_thickness(_positive(breast)[tissue], breast.depth[tissue])
    fat, gland = quantiles(values[::3], (0.05, 0.98))
    # The fixed step keeps an all-fat breast at 0, and the share of the range follows the film's contrast.
    return 100 * float((values > fat + 0.07 + 0.15 * (gland - fat)).mean())


def sample(breast: Breast) -> NDArray[np.float64]:
    """`FEATURE_COUNT` measures of size, brightness and pattern; all NaN where there is no breast."""
    tissue = breast.mask & ~breast.pectoral
    depth = breast.depth * tissue
    # The rim says more about the skin and the thickness correction than about the gland.
    core = depth > 0.15 * depth.max()
    if core.sum() * breast.pixel_mm**2 < 100:
        return np.full(FEATURE_COUNT, np.nan)
    window = Box.around(tissue).slices
    tissue, core = tissue[window], core[window]
    size = np.log([tissue.sum() * breast.pixel_mm**2, depth.max(), *np.multiply(tissue.shape, breast.pixel_mm)])
    flat, region = _halved(np.where(tissue, breast.flat[window], np.float32(FAT)), core)
    levels = quantiles(flat[region], (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98))
    steps = np.diff(levels) + 1e-3
    parts = [size, [percent(breast), np.log(steps.sum())], np.log(steps / steps.sum())]
    parts.append(np.log(granulometry(flat, region, (3, 5, 9, 17, 33, 65)) / steps.sum() + 1e-3))
    for _ in range(3):
        parts.append(np.sqrt(binary_patterns(flat, region)))
        flat, region = _halved(flat, region)
    return np.concatenate([*parts, _exposure(breast)])


def fit(samples: NDArray[Any], classes: NDArray[Any]) -> Grader:
    """Ridge regression on the classes, 1 to 4. Images with no breast, or with NaN for a class, are left out.

    A regression shrinks towards the middle classes, which costs kappa. So the score is cut where it calls each class
    as often as the radiologists did.
    """
    from sklearn.linear_model import Ridge

    samples, classes = np.asarray(samples, float).reshape(-1, FEATURE_COUNT), np.asarray(classes, float)
    usable = np.isfinite(samples).all(axis=1) & ~np.isnan(classes)
    samples, classes = samples[usable], classes[usable]
    if not np.isin(classes, (1, 2, 3, 4)).all():
        raise InputError("a breast_density is not a BI-RADS class: give 1 to 4, or a to d")
    present, counts = np.unique(classes, return_counts=True)
    if len(classes) < _FEWEST_IMAGES or len(present) < 2:
        raise InputError(
            f"density needs {_FEWEST_IMAGES} mammograms with a breast_density, of two classes or more, and has "
            f"{len(classes)} of {len(present)}: label more of them"
        )
    centre, scale = samples.mean(axis=0), np.maximum(samples.std(axis=0), 1e-3)
    standard = _standardised(samples, centre, scale)
    weights = Ridge(alpha=30).fit(standard, classes).coef_
    cuts = np.quantile(standard @ weights, np.append(0, np.cumsum(counts)) / len(classes))
    # Each class spans its own stretch of scores, and stops just short of where it would round to its neighbour.
    return Grader(centre, scale, weights, cuts.repeat(2)[1:-1], np.add.outer(present, (-0.499, 0.499)).ravel())


def grade(samples: NDArray[Any], fitted: Grader) -> NDArray[np.float64]:
    """A continuous grade for each row, which rounds to its class; NaN where there was no breast."""
    standard = _standardised(np.asarray(samples, float).reshape(-1, FEATURE_COUNT), fitted.centre, fitted.scale)
    return np.asarray(np.interp(standard @ fitted.weights, fitted.scores, fitted.grades), float)


def _standardised(samples: NDArray[Any], centre: NDArray[Any], scale: NDArray[Any]) -> NDArray[np.float64]:
    """Clipped, so that one measure that another scanner throws far off cannot decide the grade."""
    return np.asarray(np.clip((samples - centre) / scale, -4, 4), float)


def _exposure(breast: Breast) -> NDArray[np.float64]:
    """The tissue's grey levels, and how they compare with the muscle, which absorbs much as gland does."""
    grey = _positive(breast)
    levels = quantiles(grey[breast.mask & ~breast.pectoral][::3], (0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995))
    if not breast.pectoral.any():
        return np.append(levels, np.zeros(4))
    above = (np.median(grey[breast.pectoral]) - levels[[3, 5]]) / max(levels[5] - levels[1], 1e-3)
    return np.append(levels, [1, breast.pectoral.sum() / breast.mask.sum(), *above])


def _positive(breast: Breast) -> Grey:
    return 1 - breast.grey if "inverted" in breast.flags else breast.grey


def _halved(picture: Grey, region: Mask) -> tuple[Grey, Mask]:
    """A pixel is in the region if any of the four that it stands for is, so that the region never vanishes."""
    wider = cv2.dilate(region.astype(np.uint8), np.ones((2, 2), np.uint8), anchor=(0, 0))
    return np.asarray(cv2.pyrDown(picture), np.float32), np.asarray(wider[::2, ::2] > 0)
