"""An outline as a closed curve of evenly spaced points."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.records import Mask


def border_points(mask: Mask, count: int) -> NDArray[np.complex128] | None:
    """`count` points round the mask's largest part, as x + iy from its centroid; None if it encloses no area.

    A fixed count, not one point for each pixel, keeps a lesion's size out of the measures of its shape.
    """
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    border = max(contours, key=cv2.contourArea, default=None)
    if border is None or not (moments := cv2.moments(border))["m00"]:
        return None
    corners = border[:, 0] @ np.array([1, 1j]) - complex(moments["m10"], moments["m01"]) / moments["m00"]
    closed = np.append(corners, corners[0])
    along = np.append(0, np.cumsum(np.abs(np.diff(closed))))
    return np.interp(np.linspace(0, along[-1], count, endpoint=False), along, closed)
