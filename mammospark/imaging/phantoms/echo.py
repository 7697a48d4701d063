"""Phantom B-mode ultrasound images."""

from __future__ import annotations

import numpy as np

from mammospark.imaging.phantoms.tissue import Field, Grid, Mass, Phantom, full_mask, step, texture
from mammospark.records import Mask, Spacing

ULTRASOUND_SHAPE = (400, 448)
ULTRASOUND_VIEWS = ("radial", "antiradial")
_RANGE_DB = 55


def ultrasound(
    seed: int,
    *,
    malignant: bool | None,
    shape: tuple[int, int] = ULTRASOUND_SHAPE,
    spacing_mm: float | Spacing | None = None,
    view: str = "radial",
) -> Phantom:
    """An 8-bit image from a linear probe, with one mass. `malignant=None` has none.

    One seed is one breast: its two views show the same mass at the same depth. By default the image is 40 mm deep.

    >>> phantom = ultrasound(1, malignant=False)
    >>> phantom.pixels.shape, phantom.spacing.row_mm
    ((400, 448), 0.1)
    """
    grid = Grid.of(shape, spacing_mm or round(40 / shape[0], 4))
    breast = np.random.default_rng([seed, 1])
    scan = np.random.default_rng([seed, 1, 1 + ULTRASOUND_VIEWS.index(view)])
    fat, muscle = grid.height * breast.uniform(0.14, 0.24), grid.height * breast.uniform(0.72, 0.82)
    decibels = grid.fitted(_layers(scan, grid.resampled(0.2), fat, muscle))

    mask = mass = None
    if malignant is not None:
        room = min(grid.height, grid.width) / 5.5
        mass = Mass.draw(breast, malignant, min(4.0, room / 2), min(7.5, room))
        x, y = grid.width * scan.uniform(0.4, 0.6), grid.height * breast.uniform(0.38, 0.5)
        mask = _add_mass(decibels, scan, grid, mass, x, y)

    grey = 1 + (decibels + _speckle(scan, grid) + scan.normal(0, 1.5)) / _RANGE_DB
    pixels = (np.clip(grey, 0, 1) * 255).astype(np.uint8)
    return Phantom(pixels, mask, grid.spacing, mass.shape if mass else None, mass.margin if mass else None)


def _layers(random: np.random.Generator, grid: Grid, fat: float, muscle: float) -> Field:
    """The mean echo, in decibels below white, of skin, fat with its ligaments, glands, fascia and muscle."""
    _, y = grid.coordinates()
    depth = y + 1.1 * texture(random, grid, 8, 2, stretch=2) * step((y - 4) / 2)
    streaks = texture(random, grid, 1.6, 3, stretch=4)
    ligaments = np.exp(-((texture(random, grid, 4, 1, stretch=3) / 0.09) ** 2))
    glands = step(depth - fat) * step(muscle - 2 - depth)
    echo = (
        -33
        + 1.8 * streaks
        + 6 * ligaments * (1 - glands)
        + glands * (9 + 2.2 * texture(random, grid, 3, 3, stretch=2.5))
    )
    echo += 16 * step((1.5 - y) / 0.3) + 13 * np.exp(-(((depth - muscle) / 0.4) ** 2))
    echo += step(depth - muscle) * (2.5 * streaks - 2) - 5 * (y / grid.height) ** 2
    return np.asarray(echo, np.float32)


def _add_mass(decibels: Field, random: np.random.Generator, grid: Grid, mass: Mass, x: float, y: float) -> Mask:
    """Benign masses lie along the skin and let more sound through. Suspicious ones stand up and cast a shadow."""
    box = grid.around(x, y, mass.reach)
    across, down = grid.coordinates(box)
    distance, spicules = mass.seen(random, across - x, down - y, tilt=random.normal(0, 0.12 + 1.3 * mass.suspicion**2))
    body = step((1 - distance) / mass.edge_width)
    window = decibels[box.slices]
    inside = random.uniform(-44, -38) - 3 * mass.suspicion
    window += 4 * mass.suspicion**2 * np.exp(-(((distance - 1.25) / 0.25) ** 2)) - 8 * spicules  # the bright halo
    window += body * (1 - 0.1 - 0.25 * mass.suspicion) * (inside - window)

    crossed = np.zeros(grid.shape, np.float32)
    crossed[box.slices] = body * (grid.spacing.row_mm / (2 * mass.radius))
    gain = 7 - 19 * mass.suspicion + random.normal(0, 2.5)
    behind = grid.blurred(np.cumsum(crossed, axis=0), 0.4, 0.01)
    behind[box.slices] *= 1 - 0.7 * body
    decibels += gain * behind
    return full_mask(grid, box, distance)


def _speckle(random: np.random.Generator, grid: Grid) -> Field:
    """Random scatterers seen through a beam that is wider than its pulse is long, then smoothed as scanners do."""
    real, imaginary = (grid.blurred(random.standard_normal(grid.shape, np.float32), 0.2, 0.08) for _ in range(2))
    power = grid.blurred(real**2 + imaginary**2, 0.12, 0.07)
    return np.asarray(10 * np.log10(power / power.mean() + 1e-3), np.float32)
