"""The breast's silhouette, without labels, tape and the edges of the film."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mammospark.imaging.breast import breast_mask
from mammospark.records import Box, Grey, Mask

PIXEL_MM = 0.4
COARSE = 4
"""Pixels of the grid to one of a thumbnail."""
_SMALLEST_MM2 = 1000


@dataclass(frozen=True, eq=False)
class Silhouette:
    """The arrays cover `window`, which runs from the chest wall to a little beyond the nipple."""

    window: Box
    field: Box
    """The picture without padding and film edges. It has the window's top left corner, and its height."""
    contrast: Grey
    """Brightness, with air at 0 and the breast's median at about 1."""
    mask: Mask
    depth: Grey
    """Millimetres from the skin line, which the edges of the field are no part of."""
    film: bool
    """Whether the clear edge of a film was seen."""


def pixels(mm: float, step: int = 1) -> int:
    return round(mm / (PIXEL_MM * step))


def shrunk(picture: Grey, step: int = COARSE) -> Grey:
    """By whole blocks from the top left, so that a pixel's place does not depend on the picture's size."""
    rows, columns = (side // step for side in picture.shape)
    return np.asarray(
        cv2.resize(picture[: rows * step, : columns * step], (columns, rows), interpolation=cv2.INTER_AREA), np.float32
    )


def enlarged(small: Grey, shape: tuple[int, ...], step: int = COARSE) -> Grey:
    """The reverse of `shrunk`."""
    padded = cv2.copyMakeBorder(small, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(padded, None, fx=step, fy=step)[: shape[0], : shape[1]], np.float32)


def faces_left(thumbnail: Grey) -> bool:
    """A breast is tallest and thickest at the chest wall, and tapers to the nipple."""
    body = _rough(thumbnail)
    weights = (body * thumbnail).sum(axis=0, dtype=np.float64)[body.any(axis=0)]
    # The two ends count for most: a hanging breast is taller in front than at the chest wall.
    return bool(weights @ (np.arange(len(weights)) - (len(weights) - 1) / 2) ** 5 > 0)


def trace(grey: Grey) -> Silhouette | None:
    """Of a breast with its chest wall on the left; None if there is no body to be seen."""
    small = shrunk(grey)
    rough = _rough(small)
    if not rough.any():
        return None
    extent = Box.around(rough)
    tissue = float(np.median(small[rough]))
    air = _air(small, rough, tissue)
    contrast = (grey - np.float32(air)) / np.float32(max(tissue - air, 1e-3))
    field, film = _field(contrast, extent.x * COARSE)
    window = Box(
        field.x, field.y, min(field.width, (extent.x + extent.width) * COARSE + pixels(16) - field.x), field.height
    )
    if min(window.width, window.height) < pixels(10):
        return None
    contrast = contrast[window.slices]
    mask = enlarged(_skin(shrunk(contrast, 2)), contrast.shape, 2) > 0.5
    if mask.sum() * PIXEL_MM**2 < _SMALLEST_MM2:
        return None
    depth = np.minimum(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5), pixels(200)) * np.float32(PIXEL_MM)
    return Silhouette(window, field, contrast, mask, depth, film)


def _rough(thumbnail: Grey) -> Mask:
    darkest = thumbnail.min()
    # Fog must not pass for tissue, but a picture that is all tissue has no air to take away.
    lowered = thumbnail - darkest if (thumbnail < darkest + 0.05 * np.ptp(thumbnail)).mean() > 0.1 else thumbnail
    return breast_mask(lowered / max(float(lowered.max()), 1e-6), COARSE * PIXEL_MM)


def _air(small: Grey, rough: Mask, tissue: float) -> float:
    """The level of the fog in front of the breast. Padding is blacker than fog, and is left out."""
    away = _distance(rough, COARSE)
    around = (away > 8) & (away < 24) & (small.max(axis=0) > small.min(axis=0))
    around[:, : Box.around(rough).x + pixels(6, COARSE)] = False
    dark = small[around & (small < 0.6 * tissue)]
    return float(np.quantile(dark, 0.4)) if dark.size else min(float(small.min()), 0.3 * tissue)


def _skin(contrast: Grey) -> Grey:
    """How far each pixel, of twice the grid's size, is inside the skin line: from 0 to 1."""
    smooth = np.asarray(cv2.GaussianBlur(contrast, (0, 0), 0.7), np.float32)
    body = largest(opened(smooth > 0.2, pixels(6, 2)))
    away = _distance(body, 2)
    # What is bright and apart from the body is a label; the tissue under the skin is faint, and near it.
    foreign = _distance((smooth > 0.2) & (away > 5), 2) < 2.5
    fog = smooth[(away > 10) & (away < 20) & ~foreign]
    threshold = np.clip(1.5 * np.quantile(fog, 0.8) if fog.size else 0, 0.025, 0.1)
    whole = largest(opened((smooth > threshold) & (away < 12) & ~foreign, pixels(3, 2)))
    return np.asarray(cv2.GaussianBlur(whole.astype(np.float32), (0, 0), 2), np.float32)


def _field(contrast: Grey, wall: int) -> tuple[Box, bool]:
    rows, columns = contrast.shape
    start = max(wall - pixels(3), 0)
    clear, dark = (_strip(sign * contrast[:, start : start + pixels(10)], 0.35 * rows) for sign in (1, -1))
    left = start + max(clear, dark)
    top, bottom = (_strip(contrast[::way, left:][: pixels(14)].T, pixels(35)) for way in (1, -1))
    front = _strip(contrast[rows // 3 :, ::-1][:, : pixels(14)], pixels(35))
    right = columns - front
    # Padding that meets thick tissue is the end of the film, and not skin.
    last = columns - int(np.argmax((contrast[:, ::-1] > 0.02).any(axis=0)))
    if (contrast[:, max(last - 3, 0)] > 0.7).sum() > pixels(40):
        right = min(right, last - 2 * (last < columns))
    return Box(left, top, right - left, rows - top - bottom), any((clear, top, bottom, front))


def _strip(margin: Grey, length: float) -> int:
    """The width of a bright strip along the left side. It ends in a long straight step, which no tissue has."""
    if margin.shape[1] < 3:
        return 0
    smooth = cv2.blur(margin, (1, 7))
    straight = (smooth[:, :-2] - smooth[:, 2:] > 0.06).sum(axis=0) > length
    return int(np.flatnonzero(straight)[-1]) + 2 if straight.any() else 0


def _distance(mask: Mask, step: int) -> Grey:
    """In millimetres, on pixels `step` times the grid's."""
    distance = np.minimum(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3), 1e4)
    return np.asarray(distance * (step * PIXEL_MM), np.float32)


def opened(mask: Mask, radius: int) -> Mask:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disc) > 0)


def largest(mask: Mask) -> Mask:
    """The largest part, with its holes filled."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    part = np.zeros(mask.shape, np.uint8)
    if contours:
        cv2.drawContours(part, [max(contours, key=cv2.contourArea)], 0, (1,), cv2.FILLED)
    return part.view(bool)
