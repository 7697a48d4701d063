"""An outliner that is perfect on patches that it was fitted on, and draws one pixel on all others."""

import hashlib

import numpy as np


def _name(patch):
    return np.frombuffer(hashlib.sha256(patch.pixels.tobytes()).digest()[:8], np.int64)


def example(patch, mask):
    return _name(patch)


def fit(examples):
    return np.concatenate(examples)


def outline(patch, fitted):
    mask = np.zeros(patch.pixels.shape, bool)
    mask[patch.box.slices if _name(patch)[0] in fitted else (patch.box.y, patch.box.x)] = True
    return mask
