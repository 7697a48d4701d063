"""The box itself, for findings with no border to draw, such as a cluster of calcifications."""

from __future__ import annotations

import numpy as np

from mammospark.records import Mask, Patch

VERSION = 1


def outline(patch: Patch) -> Mask:
    """
    >>> from mammospark.records import Box
    >>> outline(Patch(np.zeros((2, 3), np.float32), Box(1, 0, 2, 1))).astype(int).tolist()
    [[0, 1, 1], [0, 0, 0]]
    """
    mask = np.zeros(patch.pixels.shape, bool)
    mask[patch.box.slices] = True
    return mask
