"""Where the breast is in a mammogram."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.patches import resized
from mammospark.records import Grey, Mask

_PIXEL_MM = 1.6


def breast_mask(pixels: Grey, pixel_mm: float, *, margin_mm: float = 0.0) -> Mask:
    """The largest bright body, without labels and tapes, and without `margin_mm` along the skin and the frame's edge.

    A picture with no dark background, such as a crop, is all breast.
    """
    rows, columns = (max(round(size * min(pixel_mm / _PIXEL_MM, 1)), 1) for size in pixels.shape)
    small = (np.clip(resized(pixels, (rows, columns)), 0, 1) * 255).astype(np.uint8)
    otsu, _ = cv2.threshold(small, 0, 1, cv2.THRESH_OTSU)
    # Otsu's threshold cuts off the thin tissue under the skin; that lies well above the air all the same.
    air = float(np.percentile(small, 2))
    body = small > (air + 0.3 * (otsu - air) if air <= 0.3 * small.max() else -1)
    opened = cv2.morphologyEx(body.view(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)))
    contours, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    breast = np.zeros((rows + 2, columns + 2), np.uint8)
    if contours:
        cv2.drawContours(breast, [max(contours, key=cv2.contourArea)], 0, (1,), cv2.FILLED, offset=(1, 1))
    depth = np.asarray(cv2.distanceTransform(breast, cv2.DIST_L2, 5)[1:-1, 1:-1], np.float32)
    return resized(depth, (pixels.shape[0], pixels.shape[1])) > 0.5 + margin_mm / max(_PIXEL_MM, pixel_mm)
