"""Clusters of microcalcifications, from every pixel of the breast. It needs no training, and adapts to labels."""

from __future__ import annotations

from dataclasses import astuple
from typing import Annotated, Final

import cv2
import numpy as np
from annotated_types import Ge, Interval
from numpy.typing import NDArray

from mammospark.imaging.anatomy import Breast, survey
from mammospark.imaging.calcifications.detail import Detail, read_detail
from mammospark.imaging.calcifications.grouping import DIRECTIONS, MEASURES, Cluster, group, measures, rim
from mammospark.imaging.calcifications.spots import Spots, find_spots
from mammospark.learning.correction import Correction
from mammospark.records import Box, Detection, Frame, InputError, Mark, Mask

VERSION = 1
LESION_TYPE: Final = "calcification"
LEARNS_FROM = ("calcification",)
NEEDS_TRAINING = False
COARSEST_MM = 0.25

_MOST_CANDIDATES = 24
# The skin line and the film's edge are full of bright grains.
_EDGE_MM = 2.0
_SIGNS = ("count", "extent", "elongation", "width", "strength", "dust", "vessel", "depth", "muscle", "tissue", "rivals")
# The columns of a sample. A label is 1 for the best candidate in a mark, 0 for a false one, and NaN for neither.
_LABEL, _SCORE, _MIRRORED, _BOX = 0, 1, 2, slice(3, 7)
_MEASURES = slice(_BOX.stop, _BOX.stop + len(MEASURES))
_FEATURES = slice(_MEASURES.stop, _MEASURES.stop + len(_SIGNS))
_RIM = slice(_FEATURES.stop, _FEATURES.stop + 2 * len(DIRECTIONS))

Most = Annotated[int, Ge(1)]
Share = Annotated[float, Interval(ge=0, lt=1)]


def applies(frame: Frame) -> str | None:
    """Why calcifications cannot be assessed on this frame, or None if they can. It reads no pixels."""
    if frame.spacing is None:
        return "calcifications need the pixel spacing: ingest again with --spacing-mm, or with spacing columns"
    if round(max(frame.spacing.row_mm, frame.spacing.column_mm), 3) > COARSEST_MM:
        return f"pixels over {COARSEST_MM} mm are too coarse to show them; ingest the image at its full resolution"
    return None


def sample(frame: Frame, marks: list[Mark]) -> NDArray[np.float32]:
    """One row for each candidate cluster, best first. A frame that cannot be assessed has none, and teaches nothing."""
    rows = np.array([] if applies(frame) else _candidates(frame), np.float32).reshape(-1, _RIM.stop)
    for mark in marks:
        rows[[mark.box.contains(*_box(row).centre) for row in rows], _LABEL] = np.nan
    for mark in (mark for mark in marks if mark.lesion_type in LEARNS_FROM):
        rows[np.flatnonzero([mark.box.contains(*_box(row).centre) for row in rows])[:1], _LABEL] = 1
    return rows


def fit(samples: list[NDArray[np.float32]]) -> Correction:
    """A correction to the fixed score, which stays small until the labels are many."""
    rows = np.vstack([np.empty((0, _RIM.stop), np.float32), *samples])
    rows = rows[~np.isnan(rows[:, _LABEL])]
    if not rows[:, _LABEL].any():
        raise InputError(
            "no marked cluster of calcifications was found to learn from: add marks whose lesion_type is "
            f"calcification, on images with pixels of {COARSEST_MM} mm or finer, or use the detector untrained"
        )
    return Correction.fit(rows[:, _SCORE], rows[:, _FEATURES], rows[:, _LABEL] == 1)


def rank(
    sample: NDArray[np.float32], fitted: Correction | None, *, most: Most = 6, least_confidence: Share = 0.01
) -> list[Detection]:
    """What `detect` gives on the frame that the sample came from."""
    scores = sample[:, _SCORE].astype(float) + (0 if fitted is None else fitted(sample[:, _FEATURES]))
    confidence = 1 / (1 + np.exp(-scores))
    best = [index for index in np.argsort(-scores, kind="stable")[:most] if confidence[index] >= least_confidence]
    return [_detection(sample[index], float(confidence[index])) for index in best]


def detect(
    frame: Frame, fitted: Correction | None, *, most: Most = 6, least_confidence: Share = 0.01
) -> list[Detection]:
    """The `most` likeliest clusters, best first, each with its convex outline and its `MEASURES`."""
    if reason := applies(frame):
        raise InputError(reason)
    return rank(sample(frame, []), fitted, most=most, least_confidence=least_confidence)


def _candidates(frame: Frame) -> list[list[float]]:
    breast = survey(frame)
    inside = cv2.distanceTransform(np.pad(breast.mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    tissue = inside * breast.pixel_mm > _EDGE_MM
    if frame.spacing is None or not tissue.any():
        return []
    bounds = Box.around(breast.mask)
    detail = read_detail(frame, frame.spacing, breast.to_frame(bounds).clipped(frame.shape), breast.mirrored)
    grey = 1 - detail.grey if "inverted" in breast.flags else detail.grey
    spots = find_spots(grey, detail.pixel_mm, tissue[bounds.slices])
    found = group(spots.places, spots.odds, spots.strength, _MOST_CANDIDATES)
    return [_row(cluster, found, spots, detail, breast) for cluster in found]


def _row(cluster: Cluster, found: list[Cluster], spots: Spots, detail: Detail, breast: Breast) -> list[float]:
    outline = rim(spots.places[cluster.members]) / detail.pixel_mm
    points = np.column_stack([outline.real, outline.imag])
    first, last = (
        np.maximum(points.min(axis=0), 0),
        np.minimum(points.max(axis=0), np.array(detail.grey.shape[::-1]) - 1),
    )
    box = detail.to_frame(Box(*map(int, np.round(first)), *map(int, np.round(last) - np.round(first) + 1)))
    measured = measures(spots, cluster.members)
    named = {feature.name: value for feature, value in zip(MEASURES, measured, strict=True)}
    place = breast.from_frame(box).slices
    signs = {
        "count": np.log(named["count"]),
        "extent": np.log1p(named["extent_mm"]),
        "elongation": np.log(named["elongation"]),
        "width": np.log(named["speck_width_mm"]),
        "strength": np.log(spots.strength[cluster.members]).mean(),
        "dust": spots.dust[cluster.members].mean(),
        "vessel": spots.vessel[cluster.members].mean(),
        "depth": np.log1p(min(breast.depth[place].mean(), 30)),
        "muscle": breast.pectoral[place].mean(),
        "tissue": breast.flat[place].mean(),
        "rivals": np.log1p(sum(min(other.evidence / 10, 1) for other in found if other is not cluster)),
    }
    # Log odds. Evidence is compressed, as a cluster's spots are not the independent witnesses that it takes them for.
    score = 6 * np.log((cluster.evidence + 6) / 14)
    shares = (points - first) / np.maximum(last - first, 1)
    return [0, score, detail.mirrored, *astuple(box), *measured, *(signs[name] for name in _SIGNS), *shares.ravel()]


def _box(row: NDArray[np.float32]) -> Box:
    return Box(*map(int, row[_BOX]))


def _detection(row: NDArray[np.float32], confidence: float) -> Detection:
    box = _box(row)
    canvas = np.zeros((box.height, box.width), np.uint8)
    corners = np.round(row[_RIM].reshape(-1, 2) * (box.width - 1, box.height - 1)).astype(np.int32)
    cv2.fillConvexPoly(canvas, cv2.convexHull(corners), (1,))
    mask: Mask = (canvas[:, ::-1] if row[_MIRRORED] else canvas) > 0
    measured = {feature.name: float(value) for feature, value in zip(MEASURES, row[_MEASURES], strict=True)}
    return Detection(box, LESION_TYPE, confidence, mask, measured)
