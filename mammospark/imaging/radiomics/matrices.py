"""The texture matrices of a level map: an int32 image that holds 1 to `levels` in the lesion and 0 outside it.

Texture defeats branch prediction, so most loops count every pixel and drop level 0 afterwards. Indices are cast to
unsigned, which spares numba's test for negative ones.
"""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy import uint32
from numpy.typing import NDArray

LevelMap = NDArray[np.int32]
Counts = NDArray[np.int64]
Entries = NDArray[np.int32]

DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
"""Steps in rows and columns: across, down the diagonal, down, and down the other diagonal."""


@njit(cache=True)
def histogram(grey: LevelMap, levels: int) -> Counts:
    """Lesion pixels at each level.

    >>> histogram(np.array([[1, 1, 3, 0]], np.int32), 3)
    array([2, 0, 1])
    """
    counts = np.zeros(levels + 1, np.int64)
    for y in range(grey.shape[0]):
        for x in range(grey.shape[1]):
            counts[uint32(grey[y, x])] += 1
    return counts[1:]


@njit(cache=True)
def cooccurrence(grey: LevelMap, levels: int, distance: int) -> Counts:
    """Symmetric counts of pairs of lesion pixels `distance` steps apart, as direction x level x level.

    >>> cooccurrence(np.array([[1, 1, 2, 0]], np.int32), 2, 1)[0]
    array([[2, 1],
           [1, 0]])
    """
    rows, columns = grey.shape
    counts = np.zeros((4, levels, levels), np.int64)
    for direction in range(4):
        down, across = DIRECTIONS[direction][0] * distance, DIRECTIONS[direction][1] * distance
        ordered = np.zeros((levels + 1, levels + 1), np.int64)
        for y in range(rows - down):
            first, second = grey[y, max(-across, 0) :], grey[y + down, max(across, 0) :]
            for x in range(columns - abs(across)):
                ordered[uint32(first[x]), uint32(second[x])] += 1
        for i in range(levels):
            for j in range(levels):
                counts[direction, i, j] = ordered[i + 1, j + 1] + ordered[j + 1, i + 1]
    return counts


@njit(cache=True)
def run_lengths(grey: LevelMap, levels: int) -> Counts:
    """Counts of straight runs of one level, as direction x level x length, from 1 to the longest.

    >>> run_lengths(np.array([[1, 1, 2, 0, 2]], np.int32), 2)[0]
    array([[0, 1],
           [2, 0]])
    """
    rows, columns = grey.shape
    # A run of n pixels has one first pixel, one second, and so on to n. So the pixels that are n-th in their run
    # count the runs of n or more, and the difference from the next count is the runs of exactly n.
    reached = np.zeros((4, 16, levels + 1), np.int64)
    above = np.zeros(columns + 2, np.int32)
    places, places_above = np.zeros((4, columns + 2), np.int32), np.zeros((4, columns + 2), np.int32)
    longest = 1
    for y in range(rows):
        row = grey[y]
        place, last = 0, 0
        for x in range(columns):
            place = (place * (row[x] == last) + 1) * (row[x] > 0)
            places[0, x + 1], last = place, row[x]
        for direction in range(1, 4):
            start = 1 - DIRECTIONS[direction][1]
            before, earlier, now = above[start:], places_above[direction, start:], places[direction, 1:]
            for x in range(columns):
                now[x] = (earlier[x] * (row[x] == before[x]) + 1) * (row[x] > 0)
        for direction in range(4):
            for x in range(columns + 1):
                longest = max(longest, places[direction, x])
        if longest + 2 > reached.shape[1]:
            reached = _lengthened(reached, 2 * longest)
        for x in range(columns):
            above[x + 1] = row[x]
            for direction in range(4):
                reached[direction, uint32(places[direction, x + 1]), uint32(row[x])] += 1
        places, places_above = places_above, places

    counts = np.zeros((4, levels, longest), np.int64)
    for direction in range(4):
        for i in range(levels):
            for j in range(longest):
                counts[direction, i, j] = reached[direction, j + 1, i + 1] - reached[direction, j + 2, i + 1]
    return counts


@njit(cache=True)
def _lengthened(reached: Counts, length: int) -> Counts:
    longer = np.zeros((4, length, reached.shape[2]), np.int64)
    for direction in range(4):
        for j in range(reached.shape[1]):
            for i in range(reached.shape[2]):
                longer[direction, j, i] = reached[direction, j, i]
    return longer


def zones(grey: LevelMap) -> tuple[Entries, Entries, LevelMap, Entries]:
    """The level and size of each zone, each lesion pixel's label, and each label's zone.

    A zone is pixels of one level that touch at sides or corners.

    >>> level, size, labels, zone = zones(np.array([[1, 2], [2, 1]], np.int32))
    >>> level.tolist(), size.tolist(), zone[labels].tolist()
    ([1, 2], [2, 2], [[0, 1], [1, 0]])
    """
    # numpy asks for huge pages, and numba does not: on a large lesion that is a third of the time.
    parent, level, size = np.empty((3, grey.size + 1), np.int32)
    labels = np.zeros((grey.shape[0] + 1, grey.shape[1] + 2), np.int32)
    count, kept = _label(grey, labels, parent, level, size)
    return level[:kept], size[:kept], labels[1:, 1:-1], parent[:count]


@njit(cache=True)
def _label(grey: LevelMap, labels: LevelMap, parent: Entries, level: Entries, size: Entries) -> tuple[int, int]:
    """Union-find, in which a parent is always an earlier label than its child. Counts the labels and the zones."""
    rows, columns = grey.shape
    above, inherited = np.zeros(columns + 2, np.int32), np.zeros(columns, np.int32)
    count = 0
    for y in range(rows):
        row, earlier, own = grey[y], labels[y], labels[y + 1, 1:]
        for x in range(columns):
            left, up, right = earlier[x], earlier[x + 1], earlier[x + 2]
            label = right if above[x + 2] == row[x] else -1
            label = left if above[x] == row[x] else label
            inherited[x] = up if above[x + 1] == row[x] else label
        last = label = 0
        for x in range(columns):
            value = row[x]
            if value:
                continues, fresh = value == last, (value != last) & (inherited[x] < 0)
                parent[uint32(count)], level[uint32(count)], size[uint32(count)] = count, value, 0
                # Chosen by bit masks: written as a choice, it would become a branch that texture defeats.
                other = inherited[x] & (count | (np.int64(fresh) - 1))
                label = other ^ ((other ^ label) & -np.int64(continues))
                count += fresh
                own[x] = label
                size[uint32(label)] += 1
                if (above[x + 2] == value) & (above[x + 1] != value) & (earlier[x + 2] != label):
                    first, second = _root(parent, label), _root(parent, earlier[x + 2])
                    parent[max(first, second)] = min(first, second)
            last = value
        for x in range(columns):
            above[x + 1] = row[x]

    kept = 0
    for label in range(count):
        # Earlier labels already hold their zone in place of their parent.
        if parent[label] == label:
            level[kept], size[kept], parent[label] = level[label], size[label], kept
            kept += 1
        else:
            parent[label] = parent[parent[label]]
            size[parent[label]] += size[label]
    return count, kept


@njit(cache=True, inline="always")
def _root(parent: Entries, label: int) -> int:
    while parent[label] != label:
        parent[label] = parent[parent[label]]
        label = parent[label]
    return label


@njit(cache=True)
def zone_matrix(level: Entries, extent: Entries, levels: int) -> tuple[Counts, Counts]:
    """Counts of zones as level x extent, and the extent (a size or a distance) that each column stands for.

    Only extents that occur get a column, so one zone of a million pixels takes one.

    >>> zone_matrix(np.array([2, 1, 2], np.int32), np.array([900, 3, 900], np.int32), 2)
    (array([[1, 0],
           [0, 2]]), array([  3, 900]))
    """
    greatest = 0
    for zone in range(len(extent)):
        greatest = max(greatest, extent[zone])
    column = np.zeros(greatest + 1, np.int32)
    for zone in range(len(extent)):
        column[uint32(extent[zone])] = 1
    extents, width = np.zeros(min(len(extent), greatest + 1), np.int64), 0
    for candidate in range(greatest + 1):
        if column[candidate]:
            column[candidate], extents[width] = width, candidate
            width += 1
    counts = np.zeros((levels, width), np.int64)
    for zone in range(len(level)):
        counts[uint32(level[zone] - 1), uint32(column[uint32(extent[zone])])] += 1
    return counts, extents[:width]


@njit(cache=True, error_model="numpy")
def tone_differences(grey: LevelMap, levels: int, distance: int) -> tuple[Counts, NDArray[np.float64]]:
    """For each level: its pixels that have a neighbour in the lesion, and their summed gaps to the neighbours' mean.

    >>> tone_differences(np.array([[1, 2, 2, 0, 1]], np.int32), 2, 1)
    (array([1, 2]), array([1. , 0.5]))
    """
    rows, columns = grey.shape
    counts, gaps = np.zeros(levels + 1, np.int64), np.zeros(levels + 1, np.float64)
    own_gaps = np.zeros(columns, np.float64)
    for y in range(rows):
        # Each pixel's window, summed down and then across, with the pixel itself taken off at the end.
        sums_down, pixels_down = np.zeros(columns + 2 * distance, np.int32), np.zeros(columns + 2 * distance, np.int32)
        sums, pixels = sums_down[distance:], pixels_down[distance:]
        for near in range(max(y - distance, 0), min(y + distance + 1, rows)):
            row = grey[near]
            for x in range(columns):
                sums[x] += row[x]
                pixels[x] += row[x] > 0
        window_sums, window_pixels = np.zeros(columns, np.int32), np.zeros(columns, np.int32)
        for offset in range(2 * distance + 1):
            sums, pixels = sums_down[offset:], pixels_down[offset:]
            for x in range(columns):
                window_sums[x] += sums[x]
                window_pixels[x] += pixels[x]
        row = grey[y]
        for x in range(columns):
            own_gaps[x] = abs(row[x] - (window_sums[x] - row[x]) / max(window_pixels[x] - 1, 1))
        for x in range(columns):
            if row[x] > 0 and window_pixels[x] > 1:
                counts[uint32(row[x])] += 1
                gaps[uint32(row[x])] += own_gaps[x]
    return counts[1:], gaps[1:]


@njit(cache=True)
def dependences(grey: LevelMap, levels: int, distance: int, coarseness: int) -> Counts:
    """Counts of pixels as level x number of neighbours, from 0, whose level is within `coarseness` of their own.

    >>> dependences(np.array([[1, 2, 2]], np.int32), 2, 1, 0)[:, :3]
    array([[1, 0, 0],
           [0, 2, 0]])
    """
    rows, columns = grey.shape
    counts = np.zeros((levels + 1, (2 * distance + 1) ** 2), np.int64)
    for y in range(rows):
        alike = np.zeros(columns, np.int32)
        for near in range(max(y - distance, 0), min(y + distance + 1, rows)):
            for across in range(-distance, distance + 1):
                if near == y and across == 0:
                    continue
                start = max(-across, 0)
                own, other, total = grey[y, start:], grey[near, max(across, 0) :], alike[start:]
                for x in range(columns - abs(across)):
                    total[x] += (other[x] > 0) & (np.int32(abs(np.int32(own[x] - other[x]))) <= np.int32(coarseness))
        for x in range(columns):
            counts[uint32(grey[y, x]), uint32(alike[x])] += 1
    return counts[1:]
