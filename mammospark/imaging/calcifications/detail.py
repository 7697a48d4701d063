"""The breast at the resolution that calcifications need."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mammospark.imaging.decimation import regridded
from mammospark.imaging.patches import resampled
from mammospark.records import Box, Frame, Grey, Spacing

FINEST_MM = 0.1
"""Finer pixels are averaged to this size, which is still below that of the filter matched to a small calcification."""


@dataclass(frozen=True, eq=False)
class Detail:
    """A window of the frame on square pixels, turned so that the chest wall is on the left."""

    grey: Grey
    pixel_mm: float
    window: Box
    mirrored: bool

    def to_frame(self, box: Box) -> Box:
        box = regridded(box.clipped(self.grey.shape), self.grey.shape, (self.window.height, self.window.width))
        x = self.window.width - box.x - box.width if self.mirrored else box.x
        return Box(x, box.y, box.width, box.height).moved(self.window.x, self.window.y)


def read_detail(frame: Frame, spacing: Spacing, window: Box, mirrored: bool) -> Detail:
    """Every pixel of the window counts, and none is skipped."""
    pixel_mm = max(FINEST_MM, spacing.row_mm, spacing.column_mm)
    rows = max(round(window.height * spacing.row_mm / pixel_mm), 1)
    columns = max(round(window.width * spacing.column_mm / pixel_mm), 1)
    return Detail(resampled(frame, window, (rows, columns), mirrored), pixel_mm, window, mirrored)


def blurred(grey: Grey, sigma: float) -> Grey:
    side = 2 * int(np.ceil(2.5 * sigma)) + 1
    return np.asarray(cv2.GaussianBlur(grey, (side, side), sigma), np.float32)
