"""A linear contrast stretch, from the patch's darkest pixel to its brightest."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import numpy as np
from annotated_types import Ge, Lt

from mammospark.records import Patch

VERSION = 1


def enhance(patch: Patch, *, saturate: Annotated[float, Ge(0), Lt(0.5)] = 0.0) -> Patch:
    """`saturate` is the share of pixels that turns black, and the share that turns white. A flat patch is kept.

    The cascade paper's equation is lost from its text, so this is the standard stretch.
    """
    pixels = patch.pixels
    low, high = map(float, np.quantile(pixels, [saturate, 1 - saturate]) if saturate else (pixels.min(), pixels.max()))
    if high <= low:
        return patch
    return replace(patch, pixels=np.clip((pixels - low) / (high - low), 0, 1))
