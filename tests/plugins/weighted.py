"""A family that works on batches and needs weights, as an encoder does."""

import numpy as np


def fetch(folder, *, gain: float = 2.0):
    np.save(folder / "gain.npy", gain)


def measure_batch(patches, weights, *, gain: float = 2.0):
    stored = np.load(weights / "gain.npy")
    return [{"gain": stored, "mean": stored * patch.pixels[patch.box.slices].mean()} for patch in patches]
