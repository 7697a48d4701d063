"""The breast at the resolution that calcifications need, and its noise."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from mammospark.imaging.decimation import regridded
from mammospark.imaging.patches import resized
from mammospark.records import Box, Frame, Grey, Mask, Spacing

FINEST_MM = 0.1
"""Finer pixels are averaged to this size, which is still below that of the filter matched to a small calcification."""
STRIP_ROWS = 256
_CELL_MM = 1.0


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


def read_detail(frame: Frame, spacing: Spacing, window: Box, mirrored: bool, strip_rows: int = STRIP_ROWS) -> Detail:
    """Every pixel of the window, read in strips that end where stored tiles end, so that none is decoded twice.

    A strip is only narrowed, which mixes no rows. All that looks across rows comes later, so there can be no seam.
    """
    pixel_mm = max(FINEST_MM, spacing.row_mm, spacing.column_mm)
    rows = max(round(window.height * spacing.row_mm / pixel_mm), 1)
    columns = max(round(window.width * spacing.column_mm / pixel_mm), 1)
    narrowed = np.empty((window.height, columns), np.float32)
    cuts = [0, *range(strip_rows - window.y % strip_rows, window.height, strip_rows), window.height]
    for top, bottom in pairwise(cuts):
        strip = frame.grey(Box(window.x, window.y + top, window.width, bottom - top))
        # Turned first, so that a mirror image goes through the very same arithmetic.
        turned = np.asarray(cv2.flip(strip, 1), np.float32) if mirrored else strip
        narrowed[top:bottom] = resized(turned, (bottom - top, columns))
    return Detail(resized(narrowed, (rows, columns)), pixel_mm, window, mirrored)


def blurred(grey: Grey, sigma: float) -> Grey:
    side = 2 * int(np.ceil(2.5 * sigma)) + 1
    return np.asarray(cv2.GaussianBlur(grey, (side, side), sigma), np.float32)


def local_noise(band: Grey, pixel_mm: float, tissue: Mask, least: float) -> Grey:
    """The standard deviation of a band-passed picture over the 7 mm or so round each pixel, and at least `least`.

    It follows dose, thickness, the display curve and the tissue's own texture, with no model of any of them. A median
    over cells of 1 mm keeps a cluster from raising its own threshold. `tissue` may be on any grid over the same view.
    """
    side = max(round(_CELL_MM / pixel_mm), 1)
    rows, columns = (-(-size // side) for size in band.shape)
    below, beyond = rows * side - band.shape[0], columns * side - band.shape[1]
    whole = np.asarray(cv2.copyMakeBorder(band, 0, below, 0, beyond, cv2.BORDER_REFLECT), np.float32)
    cells = np.float32(np.sqrt(np.pi / 2)) * resized(
        resized(np.abs(whole, out=whole), (rows, whole.shape[1])), (rows, columns)
    )
    inside = resized(tissue.astype(np.float32), (rows, columns)) > 0.5
    usual = float(np.median(cells[inside] if inside.any() else cells))
    # Air, and tissue that is burnt out or clipped, have no noise: beside them every grain would stand out.
    cells = np.maximum(np.where(inside, cells, np.maximum(cells, usual)), max(0.5 * usual, least))
    cells = blurred(np.asarray(cv2.medianBlur(cells, 5), np.float32), 1.5)
    return np.asarray(cv2.resize(cells, whole.shape[::-1]), np.float32)[: band.shape[0], : band.shape[1]]
