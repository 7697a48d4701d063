"""A median filter, which takes out specks of noise and keeps edges."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import cv2

from mammospark.records import Patch

VERSION = 1


def enhance(patch: Patch, *, size: Literal[3, 5] = 3) -> Patch:
    """Over `size` x `size` pixels, with the edge pixels repeated beyond the patch."""
    return replace(patch, pixels=cv2.medianBlur(patch.pixels, size))  # type: ignore[arg-type]
