"""Outlines like the masks at hand, drawn by a small network from a tight or a loose box."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.outlines import dynamic_programming
from mammospark.imaging.rays import enclosed, lesion_picture, squared, unrolled
from mammospark.learning.ray_network import RADII, RAYS, Floats, Weights, forward, trained
from mammospark.records import Box, InputError, Mask, Patch

VERSION = 1

BATCH = 16
MOST_STEPS = 1000
HALF_TRUST = 30
"""With this many examples, the network and the method that needs none have an equal say."""
_FINE = np.arange(0.0125, 1.6, 0.025, dtype=np.float32)


def example(patch: Patch, mask: Mask) -> NDArray[np.uint8]:
    """The picture and the mask round the mask's tight box, with room for `fit` to draw looser boxes on them."""
    box = Box.around(mask)
    layers = lesion_picture(patch, box) / 1.5, squared(mask.astype(np.float32), box, cv2.BORDER_CONSTANT)
    return np.round(255 * np.clip(layers, 0, 1)).astype(np.uint8)


def fit(examples: list[NDArray[np.uint8]]) -> Weights:
    """Every step sees its lesions through new boxes, so the time taken has a bound whatever their number."""
    if not examples:
        raise InputError("the learned outliner needs marks with masks: add a mask column to the manifest")
    random = np.random.default_rng(0)

    def batch() -> tuple[Floats, Floats]:
        seen = [_through_a_box(examples[index], random) for index in random.integers(len(examples), size=BATCH)]
        return np.stack([rays for rays, _ in seen]), np.stack([radii for _, radii in seen])

    weights = trained(batch, min(MOST_STEPS, 100 + 2 * len(examples)), random)
    return weights | {"trust": np.array(len(examples) / (len(examples) + HALF_TRUST), np.float32)}


def outline(patch: Patch, fitted: Weights) -> Mask:
    """The mean outline of the lesion and its mirror image, drawn towards the untrained one if masks were few."""
    rays = unrolled(lesion_picture(patch, patch.box), RAYS, RADII)
    radii, _ = forward(fitted, np.stack([rays, rays[::-1]]))
    learned, untrained = (radii[0] + radii[1, ::-1]) / 2, dynamic_programming.radii(patch, RAYS)
    return enclosed(untrained + fitted["trust"] * (learned - untrained), patch)


def _through_a_box(example: NDArray[np.uint8], random: np.random.Generator) -> tuple[Floats, Floats]:
    """Rays and true radii from a random box: near the tight one, or with sides moved out by up to a fifth."""
    picture, mask = example
    left, top, right, bottom = random.uniform(-0.06, 0.22, 4) * (1 if random.random() < 0.8 else 0.1)
    view = right - left, bottom - top, (1 + left + right) * random.choice([-1, 1]), 1 + top + bottom
    rays = (unrolled(picture, RAYS, RADII, view) / 170) ** np.float32(np.exp(random.uniform(-0.3, 0.3)))
    radii = unrolled(mask, RAYS, _FINE, view).sum(axis=1) * (0.025 / 255)
    turned = np.arange(RAYS) - random.integers(-2, 3)
    return rays[turned % RAYS].astype(np.float32), radii[turned % RAYS]
