"""A candidate's measurements. All are ratios, ranks or directions, so that they hold from one scanner to the next."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.masses.fans import AT_EACH_SCALE, CHANNELS, SCALES
from mammospark.imaging.masses.rims import Rims
from mammospark.records import Grey

_INSIDE, _EDGE, _NEAR, _OUTSIDE = slice(0, 3), slice(2, 5), slice(4, 6), slice(4, 7)
_ORDERS = {"least": 0, "low": 2, "middle": 5, "high": 9}
"""Places among the twelve sectors, sorted."""


def described(blobs: Grey, rims: Rims, fans: Grey) -> dict[str, Grey]:
    """One value for each candidate under each name; none is NaN."""
    channels = dict(zip(CHANNELS, np.moveaxis(fans, 1, 0), strict=True))
    return _form(blobs, rims) | _contrast(channels) | _texture(channels)


def _form(blobs: Grey, rims: Rims) -> dict[str, Grey]:
    bends = np.abs(np.fft.rfft(np.log(rims.radii), axis=1)) / rims.radii.shape[1]
    return {
        "convergence": blobs[:, 3],
        "blob_size": np.log(blobs[:, 2]),
        "size": np.log(rims.size),
        "drift": np.hypot(*(rims.centres - blobs[:, :2]).T) / rims.size,
    } | {f"bend_{order}": bends[:, order] for order in range(1, 6)}


def _contrast(channels: dict[str, Grey]) -> dict[str, Grey]:
    seen, brightness, squared = (channels[name] for name in ("seen", "brightness", "brightness_squared"))
    rings = _ring_means(brightness, seen)
    spread = np.sqrt(np.maximum(_ring_means(squared, seen) - rings**2, 0) + 0.01)
    inside, near = rings[:, _INSIDE].mean(axis=1), rings[:, _NEAR].mean(axis=1)
    clutter = np.sqrt(np.mean(spread**2, axis=1))
    drops = _sector_means(inside[:, None, None] * seen - brightness, seen, _NEAR)
    return (
        _by_ring("seen", seen.mean(axis=1))
        | _by_ring("height", np.arcsinh(rings - near[:, None]))
        | _by_ring("profile", np.arcsinh((rings - near[:, None]) / clutter[:, None]))
        | _by_ring("spread", np.log(spread))
        | _by_order("drop", np.arcsinh(drops))
        | _by_order("clear_drop", np.arcsinh(drops / clutter[:, None]))
        | {name: np.arcsinh(wave / clutter) for name, wave in _waves("drop", drops).items()}
    )


def _texture(channels: dict[str, Grey]) -> dict[str, Grey]:
    seen = channels["seen"]
    features: dict[str, Grey] = {}
    for scale in range(len(SCALES)):
        own = {name: channels[f"{name}_{scale}"] for name in AT_EACH_SCALE}
        for name in ("inward", "steepness", "radial_lines", "line_strength", "crest"):
            features |= _by_ring(f"{name}_{scale}", _ring_means(own[name], seen))
        features |= _by_order(f"edge_{scale}", _sector_means(own["inward"], seen, _EDGE))
        features |= _by_order(f"spicules_{scale}", _sector_means(own["radial_lines"], seen, _OUTSIDE))
        # Lines that all run one way, as ducts and muscle do, go twice round against the rays. Spicules do not.
        for name, rings in (("inside", _INSIDE), ("outside", _OUTSIDE)):
            lines = _sector_means(own["radial_lines"] + 1j * own["oblique_lines"], seen, rings)
            features[f"grain_{scale}_{name}"] = np.abs(np.fft.fft(lines, axis=1)[:, -2]) / lines.shape[1]
    return features


def _ring_means(values: Grey, seen: Grey) -> Grey:
    return np.asarray(values.mean(axis=1) / (seen.mean(axis=1) + 0.01), np.float32)


def _sector_means(values: np.ndarray, seen: Grey, rings: slice) -> Grey:
    """A sector that lies outside the breast takes the mean of the others."""
    total, cover = values[:, :, rings].mean(axis=2), seen[:, :, rings].mean(axis=2)
    return np.asarray(total + (1 - cover) * (total.sum(axis=1) / (cover.sum(axis=1) + 0.01))[:, None])


def _by_ring(name: str, values: Grey) -> dict[str, Grey]:
    return {f"{name}_ring_{ring}": column for ring, column in enumerate(values.T)}


def _by_order(name: str, sectors: Grey) -> dict[str, Grey]:
    ordered = np.sort(sectors, axis=1)
    return {f"{name}_{word}": ordered[:, place] for word, place in _ORDERS.items()}


def _waves(name: str, sectors: Grey) -> dict[str, Grey]:
    """Once round is a slope, and twice round is a ridge that passes through."""
    waves = np.abs(np.fft.rfft(sectors, axis=1)) / sectors.shape[1]
    return {f"{name}_wave_{order}": waves[:, order] for order in (1, 2)}
