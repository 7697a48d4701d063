"""What both kinds of phantom are made of: a grid in millimetres, random texture, and a mass."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.records import Box, Mask, Spacing

Field = NDArray[np.float32]

# The two classes' suspicion scores lie this many standard deviations apart, so no reader can pass an AUC of 0.94.
_SEPARATION = 2.2
_ANGLES = np.linspace(-np.pi, np.pi, 721)


@dataclass(frozen=True, eq=False)
class Phantom:
    """`mask` has the image's size. `shape` and `margin` are the BI-RADS words for a mass."""

    pixels: NDArray[Any]
    mask: Mask | None
    spacing: Spacing
    shape: str | None = None
    margin: str | None = None


@dataclass(frozen=True)
class Grid:
    """Pixels laid over millimetres, which count from the top left corner."""

    shape: tuple[int, int]
    spacing: Spacing

    @classmethod
    def of(cls, shape: tuple[int, int], spacing_mm: float | Spacing) -> Grid:
        return cls(shape, spacing_mm if isinstance(spacing_mm, Spacing) else Spacing(spacing_mm, spacing_mm))

    @property
    def height(self) -> float:
        # Rounded, so that two grids over the same millimetres agree to the last bit, and draw the same tissue.
        return round(self.shape[0] * self.spacing.row_mm, 9)

    @property
    def width(self) -> float:
        return round(self.shape[1] * self.spacing.column_mm, 9)

    def coordinates(self, box: Box | None = None) -> tuple[Field, Field]:
        """The pixels' centres: x as one row, and y as one column."""
        rows, columns = box.slices if box else (slice(None), slice(None))
        x = (np.arange(self.shape[1], dtype=np.float32)[None, columns] + 0.5) * self.spacing.column_mm
        y = (np.arange(self.shape[0], dtype=np.float32)[rows, None] + 0.5) * self.spacing.row_mm
        return x, y

    def around(self, x: float, y: float, reach: float) -> Box:
        across, down = self.spacing.column_mm, self.spacing.row_mm
        centre = Box(int(x / across), int(y / down), 1, 1)
        return centre.grown(int(reach / across) + 1, int(reach / down) + 1).clipped(self.shape)

    def resampled(self, step: float) -> Grid:
        """The same field of view, with pixels of about `step` millimetres."""
        rows, columns = max(round(self.height / step), 4), max(round(self.width / step), 4)
        return Grid((rows, columns), Spacing(self.height / rows, self.width / columns))

    def fitted(self, field: NDArray[Any]) -> Field:
        """A field that covers the same view, on this grid."""
        method = cv2.INTER_CUBIC if field.shape[0] < self.shape[0] else cv2.INTER_AREA
        return np.asarray(cv2.resize(field, self.shape[::-1], interpolation=method), np.float32)

    def blurred(self, field: Field, across: float, down: float) -> Field:
        sigma_x, sigma_y = across / self.spacing.column_mm, down / self.spacing.row_mm
        return np.asarray(cv2.GaussianBlur(field, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y), np.float32)


def texture(random: np.random.Generator, grid: Grid, coarsest: float, octaves: int, stretch: float = 1) -> Field:
    """Octaves of noise from `coarsest` millimetres down, with a variance near 1, and `stretch` times as wide as high.

    Each has half the variance of the last, so power falls with the cube of frequency, as it does in mammograms.
    """
    field = np.zeros((1, 1), np.float32)
    for octave in range(octaves):
        step = coarsest / 2**octave
        rows, columns = round(grid.height / step) + 2, round(grid.width / step / stretch) + 2
        field = np.asarray(cv2.resize(field, (columns, rows), interpolation=cv2.INTER_CUBIC), np.float32)
        field += random.standard_normal((rows, columns), np.float32) * 0.5 ** (octave / 2 + 0.25)
    return grid.fitted(field)


def step(values: NDArray[Any]) -> Field:
    """From 0 to 1 as the values go from about -1 to 1."""
    return np.asarray(0.5 + 0.5 * np.tanh(1.5 * values), np.float32)


@dataclass(frozen=True)
class Mass:
    """What is the same in every view of a mass. All its signs follow `suspicion`, which runs from 0 to 1."""

    suspicion: float
    radius: float
    elongation: float
    shape: str
    margin: str

    @classmethod
    def draw(cls, random: np.random.Generator, malignant: bool, smallest: float, largest: float) -> Mass:
        suspicion = float(step(np.array((random.normal() + _SEPARATION * (malignant - 0.5)) / 2.5)))
        elongation = 1 + random.uniform(0.05, 0.8) * (1 - 0.6 * suspicion)
        regular = "round" if elongation < 1.15 else "oval"
        shape = regular if suspicion < 0.35 else "lobulated" if suspicion < 0.55 else "irregular"
        unsharp = "microlobulated" if random.random() < 0.4 else "ill_defined"
        margin = "circumscribed" if suspicion < 0.48 else unsharp if suspicion < 0.72 else "spiculated"
        return cls(suspicion, random.uniform(smallest, largest), elongation, shape, margin)

    @property
    def reach(self) -> float:
        """No part of it lies farther from the centre."""
        return 3.2 * self.radius

    @property
    def edge_width(self) -> float:
        """As a share of the radius."""
        return 0.04 + 0.16 * self.suspicion**2 + 0.08 * (self.margin == "ill_defined")

    def seen(self, random: np.random.Generator, x: Field, y: Field, tilt: float) -> tuple[Field, Field]:
        """At these offsets from its centre: the distance, which is 1 on the outline, and the spicules, from 0 to 1."""
        cos, sin, root = float(np.cos(tilt)), float(np.sin(tilt)), self.elongation**0.5
        along, across = (x * cos + y * sin) / (self.radius * root), (y * cos - x * sin) * root / self.radius
        angle, distance = np.arctan2(across, along), np.hypot(along, across)

        def ripples(orders: range, depth: float) -> NDArray[np.float64]:
            waves = [np.cos(order * _ANGLES + random.uniform(0, 2 * np.pi)) for order in orders]
            return depth * np.sum(waves, axis=0) / np.sqrt(len(orders))

        outline = ripples(range(3, 6), 0.015 + 0.17 * self.suspicion) + ripples(range(6, 11), 0.08 * self.suspicion**2)
        outline += ripples(range(12, 17), 0.055 * (self.margin == "microlobulated"))
        spicules = np.zeros_like(distance)
        for _ in range(random.integers(9, 16) if self.margin == "spiculated" else 0):
            direction, length, bend = random.uniform(-np.pi, np.pi), random.uniform(1.6, 2.4), random.normal(0, 0.08)
            outline += 0.22 * np.exp((np.cos(_ANGLES - direction) - 1) / 0.07**2)
            turn = angle - (direction + bend * (distance - 1))
            off_line = np.where(np.cos(turn) > 0, distance * np.sin(turn), 1)
            spicules = np.maximum(spicules, np.exp(-((off_line / 0.05) ** 2)) * np.clip(length - distance, 0, 1))
        return (distance / np.exp(np.interp(angle, _ANGLES, outline))).astype(np.float32), spicules


def full_mask(grid: Grid, box: Box, distance: Field) -> Mask:
    """Inside the outline; a lesion smaller than a pixel still gets one."""
    mask = np.zeros(grid.shape, bool)
    mask[box.slices] = distance <= max(1, distance.min())
    return mask
