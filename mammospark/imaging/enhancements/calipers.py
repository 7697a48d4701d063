"""Paint out the calipers and text that are burned into an ultrasound image."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from mammospark.records import Patch

VERSION = 1


def enhance(patch: Patch) -> Patch:
    """The patch with its overlays filled in from the tissue round them. A mammogram is left as it is."""
    if patch.modality != "US":
        return patch
    pixels = patch.pixels
    narrow = cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((1, 5), np.uint8))
    seeds = narrow > max(3 * np.quantile(narrow[::2, ::2], 0.95), 0.1)
    if not seeds.any():
        return patch
    thin = cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((5, 5), np.uint8))
    strokes = (cv2.dilate(narrow * seeds, np.ones((7, 13), np.uint8)) * 0.5 < thin) & (
        cv2.dilate(seeds.astype(np.uint8), np.ones((7, 13), np.uint8)) > 0
    )
    hidden = cv2.dilate(strokes.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    known = (~hidden).astype(np.float32)
    filled = cv2.GaussianBlur(pixels * known, (0, 0), 2) / (cv2.GaussianBlur(known, (0, 0), 2) + 1e-9)
    return replace(patch, pixels=np.where(hidden, filled, pixels))
