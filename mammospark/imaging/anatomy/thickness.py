"""Making up for the breast's thinning towards the skin."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.anatomy.silhouette import COARSE, PIXEL_MM, Silhouette, enlarged, shrunk
from mammospark.records import Grey, Mask

FAT = 0.5
_RIM_MM = 30.0


def flattened(found: Silhouette) -> Grey:
    """The window with fat added where the breast is thin, scaled so that air would be 0 and fat is `FAT`.

    Brightness is roughly the logarithm of the dose, so missing thickness is added, and a lesion keeps its contrast.
    """
    some = found.mask[::2, ::2]
    depths, values = found.depth[::2, ::2][some], found.contrast[::2, ::2][some]
    rim = min(_RIM_MM, 0.5 * float(depths.max()))
    fat = max(float(np.quantile(values[depths >= 0.65 * rim], 0.2)), 0.2)

    middles, levels = _profile(values, depths, rim)
    lack = np.maximum(fat - levels, 0)
    table = np.interp(np.arange(256) * 1.2 * rim / 255, [*middles, 1.2 * rim], [*lack, 0]).astype(np.float32)
    lifted = found.contrast + cv2.LUT(cv2.convertScaleAbs(found.depth, alpha=255 / (1.2 * rim)), table)
    flat = np.where(found.mask, lifted * np.float32(FAT / fat), np.float32(FAT))
    return np.asarray(flat + _hollows(flat, found.mask) * found.mask, np.float32)


def gland_taken_for_thickness(values: Grey, depths: Grey) -> Grey:
    """For each pixel of the tissue, the gland that `flattened` hides, in its units.

    Where gland fills the breast, there is no fat at depth to compare the rim with. But a breast thickens ever more
    slowly away from the skin, so brightness that starts to climb again is gland.
    """
    rim = min(_RIM_MM, 0.5 * float(depths.max()))
    middles, levels = _profile(values[::3], depths[::3], rim)
    if len(levels) < 6:
        return np.zeros_like(values)
    slopes = np.maximum(np.diff(levels) / np.diff(middles), 0)
    # A film's toe makes the climb start slowly and unevenly, so it counts only once it has clearly eased off.
    eased = (slopes < 0.4 * np.maximum.accumulate(slopes)) & (levels[1:] - levels[0] > 0.4 * np.ptp(levels))
    start = int(eased.argmax()) if eased.any() else len(slopes)
    slowing = np.append(slopes[:start], np.minimum.accumulate(slopes[start:]))
    surplus = np.append(0, np.cumsum((slopes - slowing) * np.diff(middles)))
    fat = max(levels.max() - levels[0] - surplus[-1], 1e-3)
    return np.interp(depths, middles, FAT * np.minimum(surplus / fat, 1)).astype(np.float32)


def _profile(values: Grey, depths: Grey, rim: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Depths as far as `rim`, and the brightness of the darker pixels there, which are fat if any are."""
    near = depths <= rim
    depths, values = depths[near], values[near]
    # The bands are narrowest at the skin, where thickness changes fastest.
    bands = np.ceil(15 * (depths / rim) ** (2 / 3)).astype(np.uint8)
    members = [np.flatnonzero(bands == band) for band in np.flatnonzero(np.bincount(bands))]
    levels = [np.sort(values[band])[int(0.3 * band.size)] for band in members]
    return np.array([depths[band].mean() for band in members], float), np.array(levels, float)


def _hollows(flat: Grey, mask: Mask) -> Grey:
    """What wide regions still lack of fat: the breast also thins in the armpit and the fold, far from the skin line."""
    lack = np.maximum(FAT - cv2.GaussianBlur(shrunk(flat), (0, 0), 2 / (COARSE * PIXEL_MM)), 0)
    weight = shrunk(mask.astype(np.float32))
    total, cover = (cv2.GaussianBlur(part, (0, 0), 4 / (COARSE * PIXEL_MM)) for part in (lack * weight, weight))
    return enlarged(np.asarray(total / np.maximum(cover, 0.05), np.float32), flat.shape)
