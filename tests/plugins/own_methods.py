"""Methods as a user writes them. The executors import this module too."""

import numpy as np


def brightness(patch, mask, *, power: float = 1.0):
    return {"mean": float(patch.pixels[mask].mean() ** power), "area": float(mask.sum())}


def fussy(patch, mask):
    if patch.box.width % 2:
        raise ZeroDivisionError("an odd width")
    return {"width": patch.box.width}


def whole_box(patch):
    mask = np.zeros(patch.pixels.shape, bool)
    mask[patch.box.slices] = True
    return mask
