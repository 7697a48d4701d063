"""Signs that a picture is not a whole, ordinary mammogram."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.anatomy.silhouette import COARSE, PIXEL_MM, Silhouette, largest, opened, pixels, shrunk
from mammospark.imaging.quantiles import quantiles
from mammospark.records import Box, Grey, Mask


def is_blank(thumbnail: Grey) -> bool:
    """Nothing but noise, or specks and lettering too small for a breast."""
    if min(thumbnail.shape) < pixels(20, COARSE):
        return True
    broad = cv2.medianBlur(thumbnail, 5)
    grain = float(np.abs(thumbnail - broad).mean())
    return bool(np.ptp(broad) <= max(0.002, 6 * grain))


def is_inverted(thumbnail: Grey) -> bool:
    """Air is the one wide region with no texture at all, and here it is the brightest."""
    low, high = np.quantile(thumbnail, (0.02, 0.98))
    even = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) < 0.02 * (high - low)
    rim = np.ones(thumbnail.shape, bool)
    rim[pixels(20, COARSE) : -pixels(20, COARSE), pixels(20, COARSE) : -pixels(20, COARSE)] = False
    white = (even & rim & (thumbnail > high - 0.06 * (high - low))).sum()
    black = (even & rim & (thumbnail < low + 0.06 * (high - low))).sum()
    return bool(white > 0.15 * rim.sum() and white > 3 * black)


def is_cut_off(found: Silhouette) -> bool:
    """Thick tissue runs out of the field at the front, or at the bottom well away from the chest wall."""
    thick = found.mask & (found.contrast > 0.7)
    return bool(thick[:, -2].sum() > pixels(25) or thick[-2, pixels(50) :].sum() > pixels(30))


def has_implant(found: Silhouette) -> bool:
    """A wide, bright, sharply bounded body against the middle of the chest wall."""
    small = shrunk(found.contrast)
    body = largest(opened(small > 0.85 * np.quantile(small, 0.97), pixels(8, COARSE)))
    if body.sum() * (COARSE * PIXEL_MM) ** 2 < 1500:
        return False
    box = Box.around(body)
    if box.x > pixels(10, COARSE) or box.centre[1] < 0.35 * small.shape[0] or box.y == 0:
        return False
    wide = cv2.dilate(body.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    collar = (cv2.dilate(wide.view(np.uint8), np.ones((3, 3), np.uint8)) > 0) & ~wide & (shrunk(found.depth) > 5)
    return bool(collar.sum() > pixels(60, COARSE) and np.quantile(small[collar], 0.8) < 0.72 * np.median(small[body]))


def fills_field(found: Silhouette) -> bool:
    return bool(found.mask.sum() > 0.92 * found.field.area)


def has_paddle(found: Silhouette, flat: Grey, pectoral: Mask) -> bool:
    """A long, sharp edge lies across the breast."""
    # The median takes out the hairlines that a scanner leaves, and the wires that mark scars.
    half, margin = cv2.medianBlur(shrunk(flat, 2), 3), pixels(10, 2)
    near_muscle = cv2.dilate(pectoral[1::2, 1::2].astype(np.uint8), np.ones((margin, margin), np.uint8)) > 0
    within = (found.depth[1::2, 1::2] > 5) & ~near_muscle
    within[:margin] = within[-margin:] = within[:, :margin] = False
    if not within.any():
        return False
    # The border of dense tissue can be as high a step as a paddle's, but never as sharp.
    fine = half - cv2.GaussianBlur(half, (0, 0), 2)
    across, down = cv2.Sobel(fine, cv2.CV_32F, 1, 0) / 8 * within, cv2.Sobel(fine, cv2.CV_32F, 0, 1) / 8 * within
    slope = np.hypot(across, down)
    usual = max(float(quantiles(slope[within], 0.5)), 0.005)
    # A square paddle lies along the rows and columns, where even a low step shows by never letting up.
    run = np.ones((1, pixels(40, 2)), np.uint8)
    for steps in (down, -down, across.T, -across.T):
        if cv2.erode(cv2.blur(steps, (5, 1)), run, borderValue=(0,)).max() > 2 * usual:
            return True
    rims, _ = cv2.findContours((slope > 4 * usual).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return any(min(cv2.boundingRect(rim)[2:]) > pixels(40, 2) for rim in rims if len(rim) > 3)
