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
"""Kept beyond the silhouette, for the faint skin and nipple, and for tissue at the film's edge."""
_FILM_MM = 240.0


def scan_area(frame: Frame) -> Mask:
    """On a grid of its own that covers the whole frame. Empty when no tissue is found, or the modality is unknown."""
    if frame.modality is None:
        return np.zeros((1, 1), bool)
    grey = overview(frame)
    if frame.modality == "US":
        area = _echoes(grey)
    else:
        breast = breast_of(frame)
        area, grey = _with_skin(breast), 1 - grey if "inverted" in breast.flags else grey
    return np.zeros_like(area) if _is_paper(grey, area) else area


def _is_paper(grey: Grey, area: Mask) -> bool:
    """Archives file scanned forms with the images. Those are bright and even, with a little that is far darker."""
    inner = cv2.erode(area.astype(np.uint8), np.ones((3, 3), np.uint8), iterations=max(area.shape) // 25) > 0
    levels = grey[within(inner, grey.shape, Box(0, 0, grey.shape[1], grey.shape[0]), grey.shape)]
    if not levels.size:
        return False
    ink, low, middle, high = np.quantile(levels, (0.001, 0.25, 0.5, 0.75))
    return bool(middle > 0.6 and middle - ink > max(10 * (high - low), 0.3))


def _with_skin(breast: Breast) -> Mask:
    reach = 2 * round(_SKIN_MM / breast.pixel_mm) + 1
    mask = cv2.dilate(breast.mask.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach))) > 0
    if breast.mask.any() and "inverted" not in breast.flags:
        # The clear edge of a film would glare.
        glare = ~breast.mask & (breast.grey > np.quantile(breast.grey[breast.mask], 0.99))
        mask &= breast.mask | (cv2.dilate(glare.view(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    return np.asarray(mask[:, ::-1] if breast.mirrored else mask)


def breast_of(frame: Frame) -> Breast:
    """The survey of any mammogram. With no spacing it is taken for a usual film, which serves to find the breast."""
    step = _FILM_MM / max(frame.shape)
    return survey(frame if frame.spacing else replace(frame, spacing=Spacing(step, step)))


def within(area: Mask, shape: tuple[int, ...], window: Box, size: tuple[int, ...]) -> Mask:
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
