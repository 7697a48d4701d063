"""The part of a frame that shows tissue. Banners and film labels, which carry names, lie outside it."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.anatomy import Breast, survey
from mammospark.imaging.anatomy.silhouette import opened
from mammospark.imaging.overview import overview
from mammospark.records import Box, Frame, Grey, Mask, Spacing

_SKIN_MM = 3.0
"""Kept beyond the silhouette, for the faint skin and nipple."""
_FILM_MM = 240.0


def scan_area(frame: Frame) -> Mask:
    """On a grid of its own that covers the whole frame. Empty when no tissue is found, or the modality is unknown."""
    if frame.modality == "US":
        return _echoes(overview(frame))
    if frame.modality != "MG":
        return np.zeros((1, 1), bool)
    breast = breast_of(frame)
    reach = 2 * round(_SKIN_MM / breast.pixel_mm) + 1
    mask = cv2.dilate(breast.mask.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach))) > 0
    # Above, below and behind the breast lies the glaring edge of the film.
    mask &= breast.mask.any(axis=1, keepdims=True) & np.logical_or.accumulate(breast.mask.any(axis=0))
    return np.asarray(mask[:, ::-1] if breast.mirrored else mask)


def breast_of(frame: Frame) -> Breast:
    """The survey of any mammogram. With no spacing it is taken for a usual film, which serves to find the breast."""
    step = _FILM_MM / max(frame.shape)
    return survey(frame if frame.spacing else replace(frame, spacing=Spacing(step, step)))


def within(area: Mask, shape: tuple[int, int], window: Box, size: tuple[int, ...]) -> Mask:
    """`area` as it covers a window of a frame of `shape`, when that window is drawn at `size`.

    >>> within(np.array([[False, True]]), (4, 8), Box(2, 0, 4, 1), (1, 4))
    array([[False, False,  True,  True]])
    """
    rows = (window.y + (np.arange(size[0]) + 0.5) * window.height / size[0]) * area.shape[0] / shape[0]
    columns = (window.x + (np.arange(size[1]) + 0.5) * window.width / size[1]) * area.shape[1] / shape[1]
    return np.asarray(area[rows.astype(int)][:, columns.astype(int)])


def _echoes(grey: Grey) -> Mask:
    """Tissue has speckle everywhere, and a scanner's graphics stand on an even ground."""
    levels = np.round(grey * 255).astype(np.uint8)
    stroke = max(round(max(levels.shape) / 220), 2)
    graphics = _on_even_ground(levels, stroke)
    # Speckle that is clipped at white looks like dark lettering, but has no bare lines between.
    graphics |= _on_even_ground(255 - levels, stroke) & _near_bare_line(levels, stroke)
    # Wider than a line of text or a grey bar.
    tissue = opened(~graphics, 4 * stroke)
    contours, _ = cv2.findContours(tissue.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    sizes = [cv2.contourArea(contour) for contour in contours]
    large = [
        part for part, size in zip(contours, sizes, strict=True) if size >= max(0.2 * max(sizes), 0.02 * grey.size)
    ]
    area = np.zeros(levels.shape, np.uint8)
    if large:
        # A cyst or a shadow can be as even as the ground, and can cut the tissue in two.
        cv2.fillConvexPoly(area, cv2.convexHull(np.concatenate(large)), (1,))
    return area.view(bool)


def _on_even_ground(levels: NDArray[np.uint8], stroke: int) -> Mask:
    """Where there is bare ground, or bright lettering on it."""
    pen, cell = (np.ones((size, size), np.uint8) for size in (2 * stroke + 1, 4 * stroke + 1))
    ground = cv2.morphologyEx(levels, cv2.MORPH_OPEN, pen)
    ink = cv2.subtract(levels, ground)
    bare, sparse = (cv2.blur((ink <= most).astype(np.float32), cell.shape) for most in (0, 15))
    ripple = cv2.erode(cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, pen), pen)
    # Lossy compression leaves ripples round letters, so there the ground is only nearly even.
    lettering = (cv2.dilate(ink, pen) > 80) & (ripple <= 2) & (sparse > 0.3)
    # Fine speckle looks like that in spots, but never over the length of a word.
    lettering &= cv2.blur(lettering.astype(np.float32), (8 * stroke + 1, 4 * stroke + 1)) > 0.4
    return np.asarray(((bare > 0.5) & (ripple == 0)) | lettering)


def _near_bare_line(levels: NDArray[np.uint8], stroke: int) -> Mask:
    line = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((3, 24 * stroke), np.uint8)) <= 2
    return np.asarray(cv2.dilate(line.view(np.uint8), np.ones((12 * stroke, 24 * stroke), np.uint8)) > 0)
