"""Joining the overlapping sweeps of a whole-breast ultrasound scanner into one slice (Lee et al. 2010)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mammospark.records import Box, Frame, Greyscale, InputError, Spacing

VERSION = 1


@dataclass(frozen=True, eq=False)
class StitchedPixels:
    """Displayed brightness times `span`, read from the sweeps only where a window asks for it."""

    sweeps: tuple[Frame, ...]
    starts: tuple[int, ...]
    span: float

    @property
    def shape(self) -> tuple[int, int]:
        ends = (start + sweep.shape[1] for sweep, start in zip(self.sweeps, self.starts, strict=True))
        return self.sweeps[0].shape[0], max(ends)

    def __getitem__(self, window: tuple[slice, slice], /) -> NDArray[np.float64]:
        (top, bottom, down), (left, right, across) = (
            part.indices(size) for part, size in zip(window, self.shape, strict=True)
        )
        if down < 0 or across < 0:
            raise IndexError("a stitched slice is read forwards only")
        wanted = Box(left, top, max(right - left, 0), max(bottom - top, 0))
        # Double precision, so that a column seen once, or seen alike twice, comes back as exactly the sweep's grey.
        total, weight = np.zeros((wanted.height, wanted.width)), np.zeros(wanted.width)
        if not wanted.area:
            return total[::down, ::across]
        for sweep, start in zip(self.sweeps, self.starts, strict=True):
            part = wanted.moved(-start, 0).clipped(sweep.shape)
            if part.area:
                own = np.arange(part.x, part.x + part.width)
                from_edge = np.minimum(own + 1, sweep.shape[1] - own).astype(np.float64)
                columns = slice(part.x + start - left, part.x + start - left + part.width)
                total[:, columns] += sweep.grey(part) * from_edge
                weight[columns] += from_edge
        return (total / weight * self.span)[::down, ::across]


def stitch(sweeps: list[tuple[Frame, float]]) -> tuple[Frame, list[int]]:
    """One slice from its sweeps, and the column at which each of them starts in it, in the order given.

    A sweep comes with the offset of its first column in millimetres. Offsets are rounded to whole columns, so nothing
    is resampled. The paper does not say how overlaps are combined: here they are feathered, each sweep weighing as much
    as the column is far from its nearer edge, so that a difference in gain leaves no seam.

    >>> def sweep(value): return Frame(np.full((1, 4), value), Greyscale((0, 9), (0, 1)), "US", Spacing(0.5, 0.5))
    >>> whole, starts = stitch([(sweep(9), 11.0), (sweep(0), 10.0)])
    >>> whole.pixels[:, :].round(6).tolist(), starts
    ([[0.0, 0.0, 3.0, 6.0, 9.0, 9.0]], [2, 0])
    """
    if not sweeps:
        raise InputError("a slice needs at least one sweep")
    frames, offsets = [frame for frame, _ in sweeps], [offset for _, offset in sweeps]
    spacing = _shared_spacing(frames)
    if len({frame.shape[0] for frame in frames}) > 1:
        depths = ", ".join(str(frame.shape[0]) for frame in frames)
        raise InputError(
            f"the sweeps of one slice have {depths} rows. Stitching needs one depth: do they belong together?"
        )
    if not all(math.isfinite(offset) for offset in offsets):
        raise InputError("a sweep has no offset: give every sweep of the slice its offset in millimetres")

    starts = [round((offset - min(offsets)) / spacing.column_mm) for offset in offsets]
    reach = 0
    for index in np.argsort(starts):
        if starts[index] > reach:
            raise InputError(
                f"the sweep at {offsets[index]:g} mm leaves a gap of {(starts[index] - reach) * spacing.column_mm:.2g} "
                "mm before it. Is a sweep missing, or are the offsets not in millimetres?"
            )
        reach = max(reach, starts[index] + frames[index].shape[1])

    span = max(frame.greyscale.span for frame in frames)
    pixels = StitchedPixels(tuple(frames), tuple(starts), span)
    return Frame(pixels, Greyscale((0, span), (0, 1)), frames[0].modality, spacing, frames[0].laterality), starts


def _shared_spacing(frames: list[Frame]) -> Spacing:
    spacings = [frame.spacing for frame in frames if frame.spacing]
    if len(spacings) < len(frames):
        raise InputError("stitching needs each sweep's pixel spacing: give row_spacing_mm and column_spacing_mm")
    first = spacings[0]
    for other in spacings:
        # Headers round their decimals; a part in ten thousand moves no column of a sweep.
        if not np.allclose((other.row_mm, other.column_mm), (first.row_mm, first.column_mm), rtol=1e-4, atol=0):
            raise InputError(
                f"the sweeps of one slice have unequal spacing ({first.row_mm:g} x {first.column_mm:g} mm and "
                f"{other.row_mm:g} x {other.column_mm:g} mm). Sweeps are not resampled: do they belong together?"
            )
    return first
