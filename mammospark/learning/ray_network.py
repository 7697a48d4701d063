"""A small convolutional network that reads rays and gives the radius at which each leaves the lesion.

Filters slide along each ray, and then round the circle with growing gaps, so that a ray whose edge is hidden in a
shadow takes its radius from the others. It is written in numpy, because the plain install has no torch.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mammospark.imaging.rays import directions

Floats = NDArray[np.float32]
Weights = dict[str, Floats]

RAYS = 48
RADII = np.linspace(0.1, 1.55, 34, dtype=np.float32)
FILTERS, WIDTH = 12, 64
WINDOW = (3, 6)
GAPS = (1, 3, 9)
STOPS = (len(RADII) - WINDOW[1]) // 2 + 1
RATE = 6e-3


def initial(random: np.random.Generator) -> Weights:
    shapes = {"filters": (WINDOW[0] * WINDOW[1], FILTERS), "ray": (STOPS * FILTERS + 3, WIDTH)}
    shapes |= {f"round{gap}": (3 * WIDTH, WIDTH) for gap in GAPS} | {"radius": (WIDTH, len(RADII))}
    weights = {name: random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    weights["radius"] *= 0.1
    return weights | {f"{name}_bias": np.zeros(shape[1], np.float32) for name, shape in shapes.items()}


def forward(weights: Weights, rays: Floats) -> tuple[Floats, Callable[[Floats], Weights]]:
    """Radii for lesions x rays x samples, and the function that takes a loss's slope back to the weights."""
    lesions = len(rays)
    inputs: Weights = {}
    active = {}
    slopes: Weights = {}

    def layer(name: str, values: Floats, rectify: bool = True) -> Floats:
        inputs[name] = values.reshape(-1, len(weights[name]))
        result = inputs[name] @ weights[name]
        result += weights[f"{name}_bias"]
        if rectify:
            active[name] = result > 0
            result *= active[name]
        return result.reshape(lesions, RAYS, -1)

    def back(name: str, slope: Floats) -> Floats:
        slope = slope.reshape(len(inputs[name]), -1)
        if name in active:
            slope = slope * active[name]
        slopes[name], slopes[f"{name}_bias"] = inputs[name].T @ slope, np.ones(len(slope), np.float32) @ slope
        return slope if name == "filters" else (slope @ weights[name].T).reshape(lesions, RAYS, -1)

    rays = (rays - rays.mean(axis=(1, 2), keepdims=True)) / (rays.std(axis=(1, 2), keepdims=True) + 1e-3)
    wrapped = np.concatenate([rays[:, -1:], rays, rays[:, :1]], axis=1)
    local = layer("filters", sliding_window_view(wrapped, WINDOW, axis=(1, 2))[:, :, ::2])
    across, down = directions(RAYS)
    bearing = np.broadcast_to(2 * np.c_[down, across**2 - down**2, 2 * np.abs(across * down)], (lesions, RAYS, 3))
    state = layer("ray", np.concatenate([local, bearing], axis=2))
    for gap in GAPS:
        state = state + layer(
            f"round{gap}", np.concatenate([np.roll(state, gap, 1), state, np.roll(state, -gap, 1)], 2)
        )
    votes = layer("radius", state, rectify=False)
    votes = np.exp(votes - votes.max(axis=2, keepdims=True))
    votes /= votes.sum(axis=2, keepdims=True)
    radii = votes @ RADII

    def backward(slope: Floats) -> Weights:
        slope = back("radius", slope[..., None] * votes * (RADII - radii[..., None]))
        for gap in reversed(GAPS):
            before, own, after = np.split(back(f"round{gap}", slope), 3, axis=2)
            slope = slope + np.roll(before, -gap, 1) + own + np.roll(after, gap, 1)
        back("filters", back("ray", slope)[..., :-3])
        return slopes

    return radii, backward


def trained(batch: Callable[[], tuple[Floats, Floats]], steps: int, random: np.random.Generator) -> Weights:
    """Weights after `steps` of Adam on the absolute error in radius; `batch` gives rays and their true radii."""
    weights = initial(random)
    mean = {name: np.zeros_like(value) for name, value in weights.items()}
    square = {name: np.zeros_like(value) for name, value in weights.items()}
    for step in range(1, steps + 1):
        rays, truth = batch()
        radii, backward = forward(weights, rays)
        rate = RATE * min(step / 30, 1 - (step - 1) / steps)
        for name, slope in backward(np.clip((radii - truth) / 0.02, -1, 1)).items():
            mean[name] += 0.1 * (slope - mean[name])
            square[name] += 0.01 * (slope * slope - square[name])
            weights[name] -= rate * mean[name] / (np.sqrt(square[name] / (1 - 0.99**step)) + 1e-6)
    return weights
