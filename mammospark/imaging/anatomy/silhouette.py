"""The breast's silhouette, without labels, tape and the edges of the film."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mammospark.imaging.breast import breast_mask
from mammospark.imaging.patches import resized
from mammospark.records import Box, Grey, Mask


@dataclass(frozen=True, eq=False)
class Silhouette:
    mask: Mask
    depth: Grey
    """Millimetres from the skin line, which the edges of the field are no part of."""
    field: Box
    """The picture without padding and film edges. Its left side is the chest wall."""
    air: float


def faces_left(grey: Grey, pixel_mm: float) -> bool:
    """A breast is tallest at the chest wall, and tapers to the nipple."""
    heights = breast_mask(grey / max(float(grey.max()), 1e-6), pixel_mm).sum(axis=0)
    heights = heights[heights > 0]
    return bool(heights @ (np.arange(len(heights)) - (len(heights) - 1) / 2) > 0)


def trace(grey: Grey, pixel_mm: float) -> Silhouette | None:
    """Of a breast with its chest wall on the left; None if there is nothing to see."""
    if min(grey.shape) * pixel_mm < 20:
        return None
    small = resized(grey, (grey.shape[0] // 4, grey.shape[1] // 4))
    if np.ptp(small) < 0.01:
        return None
    rough = breast_mask(small / small.max(), 4 * pixel_mm)
    if not rough.any():
        return None
    tissue = float(np.median(small[rough]))
    around = (_grown(rough, 9) & ~_grown(rough, 5))[:, Box.around(rough).x + 4 :]
    air = float(np.median(small[:, Box.around(rough).x + 4 :][around])) if around.any() else 0.0
    air = min(air, 0.6 * tissue)
    contrast = np.asarray(cv2.blur((grey - air) / max(tissue - air, 1e-3), (3, 3)), np.float32)
    field = _field(contrast, round(Box.around(rough).x * grey.shape[1] / small.shape[1]), pixel_mm)

    inner = contrast[field.slices]
    half = resized(inner, (max(field.height // 2, 1), max(field.width // 2, 1)))
    body = _largest(cv2.morphologyEx((half > 0.3).view(np.uint8), cv2.MORPH_OPEN, _disc(8)) > 0)
    if not body.any():
        return None
    reach = cv2.distanceTransform((~body).view(np.uint8), cv2.DIST_L2, 5) * 2 * pixel_mm
    # What is bright and apart from the body is a label; the thin tissue under the skin is faint and near it.
    skin = (half > 0.06) & (reach < 8) & ((half < 0.3) | (reach < 2.5))
    whole = _largest(cv2.morphologyEx(skin.view(np.uint8), cv2.MORPH_OPEN, _disc(4)) > 0)
    inside = resized(np.asarray(cv2.GaussianBlur(whole.astype(np.float32), (0, 0), 1.5)), inner.shape) > 0.5
    if not inside.any():
        return None
    mask, depth = np.zeros(grey.shape, bool), np.zeros_like(grey)
    mask[field.slices] = inside
    depth[field.slices] = np.minimum(cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5) * pixel_mm, 200)
    return Silhouette(mask, depth, field, air)


def _field(contrast: Grey, wall: int, pixel_mm: float) -> Box:
    rows, columns = contrast.shape
    start = max(wall - 4, 0)
    left = start + _border(contrast[:, start:], round(10 / pixel_mm), dark_too=True)
    reach = round(14 / pixel_mm)
    top, bottom = _border(contrast.T[left:], reach), _border(contrast.T[left:, ::-1], reach)
    right = _border(contrast[:, ::-1], reach)
    return Box(left, top, max(columns - right - left, 1), rows - top - bottom)


def _border(contrast: Grey, reach: int, *, dark_too: bool = False) -> int:
    """The width of a strip along the left side that ends in a long straight step, which no tissue has."""
    strip = contrast[:, : min(reach, contrast.shape[1] // 4) + 2]
    fall = strip[:, :-2] - strip[:, 2:]
    straight = (fall > 0.05).mean(axis=0) > 0.35
    if dark_too:
        straight |= (fall < -0.05).mean(axis=0) > 0.35
    return int(np.flatnonzero(straight)[-1]) + 2 if straight.any() else 0


def _disc(radius: int) -> cv2.typing.MatLike:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def _grown(mask: Mask, radius: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), _disc(radius)) > 0)


def _largest(mask: Mask) -> Mask:
    """The largest part, with its holes filled."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    part = np.zeros(mask.shape, np.uint8)
    if contours:
        cv2.drawContours(part, [max(contours, key=cv2.contourArea)], 0, (1,), cv2.FILLED)
    return part.view(bool)
