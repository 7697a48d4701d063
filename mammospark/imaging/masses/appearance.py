"""What the frozen encoder sees in a candidate: one small picture, at a fifth of the cost of a mark's two."""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np

from mammospark.imaging.anatomy import Breast
from mammospark.imaging.closeup import window
from mammospark.imaging.features import encoder
from mammospark.imaging.masses.rims import Rims
from mammospark.imaging.patches import resized
from mammospark.imaging.tone import levelled
from mammospark.records import Box, Frame, Grey

SIDE = 112
_FIELD = 2.4
"""How many times the candidate's width a picture spans."""
_HALO_MM = 2.0


def appearance(frame: Frame, breast: Breast, rims: Rims, weights: Path) -> Grey:
    """For each candidate, the mean of the encoder's tokens inside it, on its margin and round it."""
    halves = _FIELD * (rims.size + _HALO_MM)
    grey = np.stack([picture(frame, breast, x, y, half) for (x, y), half in zip(rims.centres, halves, strict=True)])
    tokens = encoder.encoded(grey, weights)
    return (encoder.ring_means(_FIELD, math.isqrt(tokens.shape[1])) @ tokens).reshape(len(grey), -1)


def picture(frame: Frame, breast: Breast, x: float, y: float, half: float) -> Grey:
    """A levelled square from the frame's own pixels, round a point on the breast's grid. All are in millimetres."""
    down, across = (
        side / (cells * breast.pixel_mm) for side, cells in zip(frame.shape, breast.mask.shape, strict=True)
    )
    left, top = math.floor((x - half) * across), math.floor((y - half) * down)
    box = Box(left, top, math.ceil(2 * half * across) + 1, math.ceil(2 * half * down) + 1).clipped(frame.shape)
    if breast.mirrored:
        pixels = frame.grey(Box(frame.shape[1] - box.x - box.width, box.y, box.width, box.height))[:, ::-1]
    else:
        pixels = frame.grey(box)
    step = 2 * half / SIDE
    shape = max(round(box.height / down / step), 1), max(round(box.width / across / step), 1)
    centre = (x * across - box.x) * shape[1] / box.width - 0.5, (y * down - box.y) * shape[0] / box.height - 0.5
    view = window(resized(np.ascontiguousarray(pixels), shape), centre, 1.0, SIDE, cv2.BORDER_REFLECT)
    # Levelled on its middle, so that air or muscle in a corner does not flatten the candidate.
    return levelled(view, view[SIDE // 6 : -SIDE // 6, SIDE // 6 : -SIDE // 6]) / np.float32(1.1)
