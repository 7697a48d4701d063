"""Phantom mammograms."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.phantoms.tissue import Field, Grid, Mass, Phantom, full_mask, step, texture
from mammospark.records import Mask, Spacing

MAMMOGRAM_SHAPE = (512, 400)
MAMMOGRAM_VIEWS = ("CC", "MLO")
_ANATOMY_MM = 0.6


def mammogram(
    seed: int,
    *,
    malignant: bool | None,
    shape: tuple[int, int] = MAMMOGRAM_SHAPE,
    spacing_mm: float | Spacing | None = None,
    laterality: str = "L",
    view: str = "CC",
    calcifications: bool = False,
) -> Phantom:
    """A 12-bit mammogram with one mass, or with one cluster of `calcifications` instead. `malignant=None` has neither.

    One seed is one breast: its two views show the same lesion, equally far from the chest wall, and a finer grid
    over the same millimetres shows the same picture. By default the spacing follows the shape, from 0.4 to 0.07 mm.

    >>> phantom = mammogram(1, malignant=True)
    >>> phantom.pixels.shape, phantom.spacing.row_mm
    ((512, 400), 0.3)
    """
    grid = Grid.of(shape, spacing_mm or min(max(round(153.6 / shape[0], 3), 0.07), 0.4))
    breast = np.random.default_rng([seed, 0])
    exposure = np.random.default_rng([seed, 0, 1 + MAMMOGRAM_VIEWS.index(view)])
    depth, half_height = grid.width * breast.uniform(0.78, 0.92), grid.height * breast.uniform(0.42, 0.48)
    brightness = grid.fitted(_anatomy(exposure, grid.resampled(_ANATOMY_MM), depth, half_height, view, breast.random()))

    mask = mass = None
    if malignant is not None:
        room = min(depth, 2 * half_height) / 7
        mass = Mass.draw(breast, malignant, min(5.5, room / 2), min(11.0, room))
        x, y = depth * breast.uniform(0.36, 0.62), grid.height / 2 + half_height * exposure.uniform(-0.25, 0.4)
        mask = (_add_cluster if calcifications else _add_mass)(brightness, exposure, grid, mass, x, y)

    # Quantum noise: a smaller pixel catches fewer photons. Like real processing, this leaves the air at 0.
    noise = exposure.standard_normal(grid.shape, np.float32)
    noise *= np.sqrt(np.maximum(brightness, 0, out=brightness))
    noise *= 0.005 / (grid.spacing.row_mm * grid.spacing.column_mm) ** 0.25
    brightness += noise
    pixels = (np.clip(brightness, 0, 1, out=brightness) * 4095).astype(np.uint16)
    if laterality == "R":
        pixels, mask = pixels[:, ::-1].copy(), None if mask is None else mask[:, ::-1].copy()
    if mass is None or calcifications:
        return Phantom(pixels, mask, grid.spacing)
    return Phantom(pixels, mask, grid.spacing, mass.shape, mass.margin)


def _anatomy(
    random: np.random.Generator, grid: Grid, depth: float, half_height: float, view: str, density: float
) -> Field:
    """A left breast, with the chest wall on the left."""
    x, y = grid.coordinates()
    down = (y - grid.height / 2) / half_height
    # An oblique view reaches up into the armpit, and hangs a little.
    down = (
        np.where(down < 0.1, 0.68 * np.tanh((down - 0.1) / 0.75) * 1.42, (down - 0.1) / 0.9) if view == "MLO" else down
    )
    outwards = np.hypot(x / depth, down)
    nipple = 4.5 - np.hypot(x - depth + 1.5, down * half_height)
    under_skin = np.maximum((1 - outwards) * min(depth, half_height), nipple)
    thickness = np.sqrt(1 - (1 - np.clip(under_skin / 14, 0, 1)) ** 2)

    glands = step(
        (0.5 + 0.25 * density - np.hypot(x / depth - 0.45, down * 0.9)) / 0.2 + 0.7 * texture(random, grid, 16, 3)
    )
    fine = texture(random, grid, 9.6, 5)
    ligaments = np.exp(-((texture(random, grid, 7, 2, stretch=2.2) / 0.13) ** 2))
    tissue = 0.3 + 0.016 * fine + 0.03 * ligaments + glands * (0.04 + 0.13 * density + 0.022 * fine)
    if view == "MLO":
        inside = 1 - x / (depth * random.uniform(0.3, 0.38)) - y / (grid.height * random.uniform(0.5, 0.62))
        muscle = step(inside / 0.03)
        tissue += muscle * (0.75 * (0.52 + 0.14 * inside - tissue))
    skin = 0.13 * np.exp(-(((under_skin - 0.7) / 0.8) ** 2))
    return np.asarray(np.where(under_skin > 0, tissue * thickness + skin, 0), np.float32)


def _add_mass(brightness: Field, random: np.random.Generator, grid: Grid, mass: Mass, x: float, y: float) -> Mask:
    box = grid.around(x, y, mass.reach)
    across, down = grid.coordinates(box)
    distance, spicules = mass.seen(random, across - x, down - y, tilt=random.uniform(0, np.pi))
    # Rays cross more of a ball at its centre than near its rim.
    body = step((1 - distance) / mass.edge_width) * (0.62 + 0.38 * np.sqrt(np.clip(1 - distance**2, 0, 1)))
    contrast = random.uniform(0.17, 0.25) + 0.05 * mass.suspicion
    window = brightness[box.slices]
    window += contrast * (body + 0.45 * spicules * (1 - body)) * (window > 0.05)
    return full_mask(grid, box, distance)


def _add_cluster(brightness: Field, random: np.random.Generator, grid: Grid, mass: Mass, x: float, y: float) -> Mask:
    """Suspicious calcifications are many, fine, uneven and drawn out. The mask is their hull, and 1 mm more."""
    box = grid.around(x, y, mass.reach)
    across, down = grid.coordinates(box)
    blur = 0.4 * max(grid.spacing.row_mm, grid.spacing.column_mm)
    near = np.zeros((box.height, box.width), np.uint8)
    for _ in range(round(6 + 20 * mass.suspicion)):
        place = 0.7 * mass.radius * np.sqrt(random.random()) * np.exp(2j * np.pi * random.random())
        offset = (across - x + 1j * (down - y) - place) * np.exp(2j * np.pi * random.random())
        size = (0.24 - 0.12 * mass.suspicion) * np.exp(random.normal(0, 0.08 + 0.2 * mass.suspicion))
        length = size * (1 + 2 * mass.suspicion * random.random())
        wide, long = np.hypot(size, blur), np.hypot(length, blur)
        speck = np.exp(-((offset.real / long) ** 2 + (offset.imag / wide) ** 2) / 2) * size * length / (wide * long)
        brightness[box.slices] += random.uniform(0.2, 0.35) * speck
        near |= np.abs(offset) <= max(1, 2 * blur)
    cv2.fillConvexPoly(near, cv2.convexHull(cv2.findNonZero(near)), (1,))
    mask = np.zeros(grid.shape, bool)
    mask[box.slices] = near
    return mask
