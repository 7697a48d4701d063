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
FILTERS, WIDTH = 16, 40
WINDOW = (3, 6)
GAPS = (1, 2, 4, 8, 16)
STOPS = (len(RADII) - WINDOW[1]) // 2 + 1
RATE = 0.02
DECAY = 0.05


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
    """Weights after `steps` on the absolute error in area; `batch` gives rays and their true radii.

    Matrices step along their orthogonalised momentum (Muon; Jordan et al. 2024), which needs fewer steps than Adam.
    """
    weights = initial(random)
    momentum = {name: np.zeros_like(value) for name, value in weights.items()}
    for step in range(steps):
        rays, truth = batch()
        radii, backward = forward(weights, rays)
        rate = RATE * min((step + 1) / 10, 1 - step / steps)
        shares = radii / np.mean(truth * truth + 1e-3, axis=1, keepdims=True)
        for name, slope in backward(np.clip((radii - truth) / 0.02, -1, 1) * shares).items():
            momentum[name] = 0.9 * momentum[name] + slope
            ahead = slope + 0.9 * momentum[name]
            ahead /= np.linalg.norm(ahead) + 1e-12
            weights[name] *= 1 - DECAY * rate
            weights[name] -= rate * (_orthogonalised(ahead) if ahead.ndim == 2 else ahead)
    return weights


def _orthogonalised(matrix: Floats) -> Floats:
    """A tall matrix of norm 1 with its singular values pushed towards 1, by Newton-Schulz iteration."""
    for _ in range(4):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrix
