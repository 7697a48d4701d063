"""The local noise of a band-passed picture, and the maxima that stand clear of it."""

from __future__ import annotations

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from mammospark.imaging.calcifications.detail import blurred
from mammospark.imaging.patches import resized
from mammospark.imaging.quantiles import quantiles
from mammospark.records import Grey, Mask

_CELL_MM = 1.0


def local_noise(band: Grey, pixel_mm: float, tissue: Mask, least: float) -> tuple[Grey, int]:
    """The standard deviation over the 7 mm or so round each cell of 1 mm, at least `least`; and a cell's side.

    It follows dose, thickness, the display curve and the tissue's own texture, with no model of any of them. A median
    over the cells keeps a cluster from raising its own threshold. `tissue` may be on any grid over the same view.
    """
    side = max(round(_CELL_MM / pixel_mm), 1)
    down, across = (np.pad(np.arange(size), (0, -size % side), "symmetric").reshape(-1, side) for size in band.shape)
    cells = np.float32(np.sqrt(np.pi / 2)) * _mean_magnitudes(band, down, across)
    inside = resized(tissue.astype(np.float32), (len(down), len(across))) > 0.5
    usual = float(quantiles(cells[inside] if inside.any() else cells, 0.5))
    # Air, and tissue that is burnt out or clipped, have no noise: beside them every grain would stand out.
    cells = np.maximum(np.where(inside, cells, np.maximum(cells, usual)), max(0.5 * usual, least))
    return blurred(np.asarray(cv2.medianBlur(cells, 5), np.float32), 1.5), side


def clear_maxima(band: Grey, cells: Grey, side: int, least: float) -> tuple[NDArray[np.intp], NDArray[np.intp], Grey]:
    """Where the picture over its noise exceeds `least` and no neighbour exceeds it: rows, columns and that noise.

    The noise is linear between the cells' centres, and is never laid out at full size.
    """
    wide = np.asarray(cv2.resize(cells, (cells.shape[1] * side, len(cells))), np.float32)
    place = np.clip((np.arange(len(band)) + 0.5) / side - 0.5, 0, len(cells) - 1)
    # Memory is taken only as it is written to.
    places, noise = np.empty(band.size + 1, np.intp), np.empty(band.size + 1, np.float32)
    count = _find_maxima(band, wide, place, least, places, noise)
    return *np.divmod(places[:count], band.shape[1]), noise[:count].copy()


@numba.njit(cache=True)
def _mean_magnitudes(band: Grey, down: NDArray[np.intp], across: NDArray[np.intp]) -> Grey:
    """For each cell, given the rows and the columns that it covers."""
    side = down.shape[1]
    cells, sums = np.empty((len(down), len(across)), np.float32), np.empty(band.shape[1], np.float32)
    for y in range(len(down)):
        for step in range(side):
            row = band[down[y, step]]
            for x in range(len(row)):
                sums[x] = abs(row[x]) + (sums[x] if step else np.float32(0))
        for x in range(len(across)):
            total = np.float32(0)
            for step in range(side):
                total += sums[across[x, step]]
            cells[y, x] = total / np.float32(side * side)
    return cells


@numba.njit(cache=True, error_model="numpy")
def _find_maxima(
    band: Grey, wide: Grey, place: NDArray[np.float64], least: float, places: NDArray[np.intp], noise: Grey
) -> int:
    rows, columns = band.shape
    # The last three rows, in turn. Their margins stay 0, which is below any maximum.
    ratios, levels = np.zeros((3, columns + 2), np.float32), np.empty((3, columns + 8), np.float32)
    peak = np.zeros(columns + -columns % 8, np.uint8)
    words = peak.view(np.uint64)
    count = 0
    for y in range(rows + 1):
        ratio, level, source = ratios[y % 3, 1:], levels[y % 3], min(y, rows - 1)
        cell = int(place[source])
        row, first, second = band[source], wide[cell], wide[min(cell + 1, len(wide) - 1)]
        share = np.float32(place[source] - cell)
        for x in range(columns):
            level[x] = first[x] + share * (second[x] - first[x])
            ratio[x] = row[x] / level[x]
        above, here, below = ratios[(y + 1) % 3], ratios[(y + 2) % 3], ratios[y % 3]
        for x in range(columns):
            own = here[x + 1]
            clear = (own > np.float32(least)) & (own >= here[x]) & (own >= here[x + 2])
            clear &= (own >= above[x]) & (own >= above[x + 1]) & (own >= above[x + 2])
            peak[x] = clear & (own >= below[x]) & (own >= below[x + 1]) & (own >= below[x + 2])
        for word in range(len(words)):
            for x in range(8 * word, 8 * word + 8 if words[word] else 0):
                # Written always and kept only for a peak, which spares a branch that cannot be predicted.
                places[count], noise[count] = (y - 1) * columns + x, levels[(y + 2) % 3, x]
                count += peak[x]
    return count
