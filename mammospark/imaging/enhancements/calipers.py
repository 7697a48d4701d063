"""Paint out the calipers and text that are burned into an ultrasound image."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from mammospark.imaging.closeup import blurred
from mammospark.records import Grey, Patch

VERSION = 2

_NEARBY = np.ones((9, 13), np.uint8)


def enhance(patch: Patch) -> Patch:
    """The patch with its overlays filled in from the tissue round them. A mammogram is left as it is.

    The beam smears every echo sideways, so a bright stroke that is narrow from side to side was drawn, and so were
    the thin strokes next to it that are half as bright. A pinpoint echo as sharp as a drawn dot goes with them.
    """
    if patch.modality != "US":
        return patch
    pixels = patch.pixels
    narrow = _above_background(pixels, (1, 5))
    seeds = narrow * (narrow > max(3 * float(np.quantile(narrow[::2, ::2], 0.95)), 0.1 * float(pixels.max())))
    if not seeds.any():
        return patch
    height = cv2.dilate(seeds, _NEARBY)
    thin = np.maximum(_above_background(pixels, (5, 5)), _above_background(pixels, (1, 13)) * _at_peak(pixels, seeds))
    strokes = (height > 0) & (thin > height / 2)
    # One more pixel takes in the strokes' soft edges.
    hidden = cv2.dilate(strokes.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    known = (~hidden).astype(np.float32)
    # Close tissue decides where there is any, and tissue further off in the middle of a word.
    total, weight = (blurred(part, 1.5) + 0.02 * blurred(part, 4.0) for part in (pixels * known, known))
    return replace(patch, pixels=np.where(hidden, total / (weight + 1e-12), pixels))


def _above_background(pixels: Grey, shape: tuple[int, int]) -> Grey:
    """The height of whatever is too small to hold a rectangle of this shape."""
    return np.asarray(cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones(shape, np.uint8)), np.float32)


def _at_peak(pixels: Grey, seeds: Grey) -> Grey:
    """1 where a pixel is as bright as the ink nearby, as in the solid middle of a bold mark."""
    return (pixels > 0.95 * cv2.dilate(pixels * (seeds > 0), _NEARBY)).astype(np.float32)
