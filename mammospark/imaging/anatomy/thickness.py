"""Making up for the breast's thinning towards the skin."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.anatomy.silhouette import Silhouette
from mammospark.records import Grey

FAT = 0.5


def flattened(grey: Grey, found: Silhouette, pixel_mm: float) -> Grey:
    """The picture with fat added where the breast is thin, scaled so that air is 0 and fat is `FAT`."""
    mask, depth = found.mask[found.field.slices], found.depth[found.field.slices]
    above = grey[found.field.slices] - np.float32(found.air)
    some = mask[::2, ::2]
    depths, values = depth[::2, ::2][some], above[::2, ::2][some]
    rim = min(25.0, 0.5 * float(depths.max()))
    fat = max(float(np.quantile(values[depths >= 0.6 * rim], 0.2)), 1e-3)
    knots = rim * np.linspace(0, 1, 16) ** 1.5
    bands = np.searchsorted(knots, depths)
    seen = [band for band in range(1, len(knots)) if (bands == band).any()]
    middles = [float(depths[bands == band].mean()) for band in seen]
    lack = [max(fat - float(np.quantile(values[bands == band], 0.3)), 0) for band in seen]
    lifted = above + np.interp(depth, [*middles, 1.2 * rim], [*lack, 0]).astype(np.float32)
    flat = np.where(mask, lifted * np.float32(FAT / fat), np.float32(FAT))
    top, left = found.field.y, found.field.x
    bottom, right = grey.shape[0] - top - flat.shape[0], grey.shape[1] - left - flat.shape[1]
    return np.asarray(cv2.copyMakeBorder(flat, top, bottom, left, right, cv2.BORDER_REPLICATE), np.float32)
