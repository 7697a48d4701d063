"""The pectoral muscle: a bright wedge in the top corner at the chest wall, behind a long smooth edge."""

from __future__ import annotations

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.anatomy.silhouette import Silhouette
from mammospark.imaging.patches import resized
from mammospark.records import Grey, Mask

_STEP = 4


def pectoral(flat: Grey, found: Silhouette, pixel_mm: float) -> Mask:
    """Empty where no edge is clear enough, as on a craniocaudal view."""
    muscle = np.zeros(flat.shape, bool)
    score, width, height, bend = edge(flat, found, pixel_mm)
    if score > 2.5:
        down = (np.arange(found.field.height) + 0.5) / height
        reach = np.where(down < 1, width * (1 - down) * (1 + bend * down), 0)
        muscle[found.field.slices] = np.arange(found.field.width) + 0.5 < reach[:, None]
    return muscle & found.mask


def edge(flat: Grey, found: Silhouette, pixel_mm: float) -> tuple[float, float, float, float]:
    shape = max(found.field.height // _STEP, 1), max(found.field.width // _STEP, 1)
    small = cv2.GaussianBlur(resized(flat[found.field.slices], shape), (0, 0), 0.8)
    inside = resized(found.depth[found.field.slices], shape) > 4
    across, down = (-cv2.Sobel(small, cv2.CV_32F, *order) / 8 * inside for order in ((1, 0), (0, 1)))
    size = np.hypot(across, down) + 0.008
    score, width, height, bend = _best_curve(across / size, down / size)
    return score, width * found.field.width / shape[1], height * found.field.height / shape[0], bend


@numba.njit(cache=True)
def _best_curve(across: NDArray[np.float32], down: NDArray[np.float32]) -> tuple[float, float, float, float]:
    rows, columns = across.shape
    best = (0.0, 1.0, 1.0, 0.0)
    for height in range(16, int(0.9 * rows), 2):
        for width in range(max(5, height // 8), min(columns, int(1.1 * height), 64)):
            for bend in (-0.4, -0.2, 0.0, 0.2, 0.4, 0.6, 0.8):
                total = 0.0
                for row in range(height):
                    share = (row + 0.5) / height
                    column = min(int(width * (1 - share) * (1 + bend * share)), columns - 1)
                    total += across[row, column] + down[row, column] * width / height * (1 - bend + 2 * bend * share)
                score = total / np.sqrt(np.hypot(width, height))
                if score > best[0]:
                    best = (score, float(width), float(height), bend)
    return best
