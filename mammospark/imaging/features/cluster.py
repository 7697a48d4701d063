"""Number, size, contrast and arrangement of the calcifications in a cluster. Best with `[crop] resample = false`."""

from __future__ import annotations

from typing import Annotated

import cv2
import numpy as np
from annotated_types import Gt
from numpy.typing import NDArray

from mammospark.imaging.closeup import named
from mammospark.imaging.quantiles import quantiles
from mammospark.imaging.specks import find_specks, top_hat
from mammospark.records import Feature, Mask, Patch

VERSION = 1

FEATURES = (
    Feature("count", "count", "Calcifications inside the outline."),
    Feature("log_count", "ln count", "Logarithm of one more than that."),
    Feature("density", "1/cm2", "Their number over the outline's area."),
    Feature("cover", "0 to 1", "Share of the outline's area that is calcified."),
    Feature("area_mm2", "mm2", "Mean area of a calcification."),
    Feature("area_variation", "ratio", "Standard deviation of the areas over their mean; high when pleomorphic."),
    Feature("contrast", "grey", "Mean height (0 to 1) of a calcification above its background."),
    Feature("contrast_variation", "ratio", "Standard deviation of the heights over their mean."),
    Feature("greatest_contrast", "grey", "Height of the brightest calcification."),
    Feature("extent_mm", "mm", "Greatest distance between two calcifications."),
    Feature("neighbour_distance_mm", "mm", "Mean distance from a calcification to the nearest other."),
    Feature("linearity", "0 to 1", "One less the short axis over the long axis of their scatter; 1 along a duct."),
)

_ELEMENT_MM, _ELEMENT_WITHOUT_SPACING = 1.8, 9
_MOST_PLACED = 1000


def measure(patch: Patch, mask: Mask, *, deviations: Annotated[float, Gt(0)] = 4.0) -> dict[str, float]:
    """A calcification is where the top-hat exceeds its median in the patch by `deviations` robust standard deviations.

    The paper stops at detection, and no family sees a fitted detector, so this rule stands in for its network.
    """
    pitch = np.array([patch.spacing.column_mm, patch.spacing.row_mm]) if patch.spacing else np.full(2, np.nan)
    pixels, element = patch.pixels, _ELEMENT_WITHOUT_SPACING
    if patch.spacing:
        element = max(2 * int(_ELEMENT_MM / pitch.mean() / 2) + 1, 3)
        if pitch.mean() < 0.1:
            # Pixels under 0.1 mm are noisy enough to break a faint calcification into pieces.
            pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), 0.05 / pitch.mean()), np.float32)
    hat = top_hat(pixels, element)
    usual = np.float32(quantiles(hat, 0.5))
    deviation = max(1.4826 * float(quantiles(np.abs(hat - usual), 0.5)), 0.5 / max(patch.span, 255))
    specks = find_specks(mask & (hat > usual + deviations * deviation), hat - usual)

    count, area, pixel_mm2 = len(specks.areas), max(np.count_nonzero(mask), 1), pitch.prod()
    amount = [count, np.log1p(count), 100 * count / (area * pixel_mm2), specks.areas.sum() / area]
    if not count:
        return named(FEATURES, [*amount, *[np.nan] * 8])
    areas, peaks = specks.areas, specks.peaks
    kind = [areas.mean() * pixel_mm2, areas.std() / areas.mean(), peaks.mean(), peaks.std() / peaks.mean(), peaks.max()]
    brightest = specks.centres[np.argsort(-peaks, kind="stable")[:_MOST_PLACED]]
    extent, neighbour, linearity = _arrangement(brightest * np.nan_to_num(pitch, nan=1.0))
    distances = [extent, neighbour] if patch.spacing else [np.nan, np.nan]
    return named(FEATURES, [*amount, *kind, *distances, linearity])


def _arrangement(centres: NDArray[np.float64]) -> tuple[float, float, float]:
    if len(centres) < 2:
        return np.nan, np.nan, np.nan
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    long, short = np.linalg.svd(centres - centres.mean(axis=0), compute_uv=False)
    linearity = 1 - short / long if len(centres) > 2 and long > 0 else np.nan
    return float(apart.max()), float(np.sort(apart)[:, 1].mean()), float(linearity)
