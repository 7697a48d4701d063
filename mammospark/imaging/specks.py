"""Small bright specks by the white top-hat, and the clusters that they form (Quintanilla-Domínguez et al.)."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mammospark.records import Box, Grey, Mask

CLUSTER_SIDE_MM = 10.0
_MOST_SPECKS = 600
_MEMBER_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Specks:
    """One entry for each connected speck, in pixels."""

    centres: NDArray[np.float64]
    """As [x, y]."""
    boxes: NDArray[np.int32]
    """As [x, y, width, height]."""
    areas: NDArray[np.int32]
    peaks: NDArray[np.float64]

    def box(self, members: NDArray[np.intp]) -> Box:
        boxes = self.boxes[members]
        (left, top), (right, bottom) = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
        return Box(int(left), int(top), int(right - left), int(bottom - top))


def top_hat(pixels: Grey, element: int) -> Grey:
    """The picture less its opening by a flat square of side `element`: all that is too small to hold the square."""
    return np.asarray(cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((element, element), np.uint8)), np.float32)


def line_top_hat(pixels: Grey, element: int) -> Grey:
    """The picture less the greatest of its openings by lines in eight directions: spots stay, and fibres go."""
    reach = element // 2
    steps = np.arange(-reach, reach + 1)
    fibres = np.zeros_like(pixels)
    for angle in np.arange(8) * np.pi / 8:
        line = np.zeros((len(steps), len(steps)), np.uint8)
        line[tuple(reach + np.round(np.outer([np.sin(angle), np.cos(angle)], steps)).astype(int))] = 1
        np.maximum(fibres, cv2.morphologyEx(pixels, cv2.MORPH_OPEN, line), out=fibres)
    return pixels - fibres


def pixel_features(pixels: Grey, element: int, window: int) -> list[Grey]:
    """Four maps: the grey level, its top-hat, and the top-hat's mean and standard deviation in a square window."""
    hat = top_hat(pixels, element)
    mean, square = (np.asarray(cv2.blur(power, (window, window)), np.float32) for power in (hat, hat * hat))
    return [pixels, hat, mean, np.sqrt(np.maximum(square - mean * mean, 0))]


def find_specks(mask: Mask, heights: Grey) -> Specks:
    """The 8-connected parts of a mask, each with the highest of its `heights`."""
    # OpenCV's own statistics visit every pixel, and specks cover few.
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=8)
    rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])
    order = np.argsort(labels[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    starts = np.searchsorted(labels[rows, columns], np.arange(1, count))
    points, areas = np.column_stack([columns, rows]), np.diff(starts, append=len(rows))
    first, last = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    boxes = np.hstack([first, last - first + 1]).astype(np.int32)
    peaks = np.maximum.reduceat(heights[rows, columns], starts).astype(np.float64)
    return Specks(np.add.reduceat(points, starts) / areas[:, None], boxes, areas.astype(np.int32), peaks)


def clusters(
    centres_mm: NDArray[np.float64], strengths: NDArray[np.float64], most: int
) -> list[tuple[NDArray[np.intp], float]]:
    """Three or more specks in a square of 1 cm2, as their indices and the strength of the third; strongest first.

    Specks are taken in order of strength, and the first three that fit one square found a cluster. Specks nearly as
    strong as the third join it if they share a square with two of the founders. Whatever else lies within half a square
    of a member founds no other cluster, so that faint specks cannot chain clusters across the breast.

    >>> found = clusters(np.array([[0.0, 0], [9, 0], [0, 9], [30, 30], [31, 30]]), np.array([5.0, 4, 3, 9, 9]), 5)
    >>> [(members.tolist(), strength) for members, strength in found]
    [([0, 1, 2], 3.0)]
    """
    order = np.argsort(-strengths, kind="stable")[:_MOST_SPECKS]
    (x, y), strengths = centres_mm[order].T, strengths[order]
    # Points fit an upright square exactly when no two are further apart than its side, along either axis.
    apart = np.maximum(np.abs(x[:, None] - x), np.abs(y[:, None] - y))
    near = apart <= CLUSTER_SIDE_MM
    free = np.ones(len(order), bool)
    found: list[tuple[NDArray[np.intp], float]] = []
    for third in range(len(order)):
        stronger = np.flatnonzero(free[:third] & near[third, :third])
        if not free[third] or len(stronger) < 2 or not (pairs := np.triu(near[np.ix_(stronger, stronger)], 1)).any():
            continue
        founders = [*stronger[np.argwhere(pairs)[0]], third]
        members = free & (near[founders].sum(axis=0) >= 2) & (strengths >= _MEMBER_SHARE * strengths[third])
        free &= apart[members].min(axis=0) > CLUSTER_SIDE_MM / 2
        found.append((order[members], float(strengths[third])))
        if len(found) == most:
            break
    return found
