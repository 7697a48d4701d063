"""Clusters of microcalcifications, by a top-hat and a network taught by k-means (Quintanilla-Domínguez et al.).

The frame is averaged into pixels of `pixel_mm`, by default the paper's 0.2 mm. `element`, the top-hat's side, `window`,
that of its mean and deviation, and `region`, that of a region of interest, count those pixels.
"""

from __future__ import annotations

from typing import Annotated, Any, Final, Literal

import cv2
import numpy as np
from annotated_types import Ge, Gt, Interval
from numpy.typing import NDArray

from mammospark.imaging.breast import breast_mask
from mammospark.imaging.decimation import decimate, regridded
from mammospark.imaging.specks import CLUSTER_SIDE_MM, clusters, find_specks, line_top_hat, pixel_features
from mammospark.learning.pixel_labels import TOP_HAT, calcified, fit_network
from mammospark.records import Box, Detection, Frame, Grey, InputError, Mark, Mask

VERSION = 1
LESION_TYPE: Final = "calcification"

Positive = Annotated[float, Gt(0)]
Side = Annotated[int, Ge(3)]

# The paper's training and test sets hold five normal pixels to each calcified one.
NORMAL_TO_CALCIFIED = 5
_MOST_CALCIFIED = 1500
_MOST_TRAINING_ROWS = 60_000
_SKIN_MM = 3.0
# The strength that gets a confidence of one half; it does not change the ranking.
_EVEN_ODDS = 4.0
# About the step of an 8-bit picture: no speck counts as infinitely strong on a flat background.
_LEAST_TEXTURE = 0.004


def sample(
    frame: Frame,
    marks: list[Mark],
    *,
    pixel_mm: Positive = 0.2,
    element: Side = 9,
    window: Side = 5,
    region: Side = 256,
    most_groups: Annotated[int, Ge(2)] = 10,
) -> NDArray[np.float32]:
    """Rows of a pixel's four features and its k-means label, from the breast in a region round each mark.

    Marks only say where the regions are, so a frame without any teaches nothing.
    """
    marks = [mark for mark in marks if mark.lesion_type in (LESION_TYPE, None)]
    if not marks:
        return np.empty((0, 5), np.float32)
    maps, breast, _ = feature_maps(frame, pixel_mm, element, window)
    regions = [
        region_of_interest(regridded(mark.box, frame.shape, breast.shape), region, breast.shape) for mark in marks
    ]
    rows = [np.column_stack([values[box.slices][breast[box.slices]] for values in maps]) for box in regions]
    labels = np.concatenate([calcified(pixels, most_groups) for pixels in rows])
    random = np.random.default_rng(0)
    positive = random.permutation(np.flatnonzero(labels))[:_MOST_CALCIFIED]
    negative = random.permutation(np.flatnonzero(~labels))[: NORMAL_TO_CALCIFIED * len(positive)]
    return np.column_stack([np.vstack(rows), labels])[np.concatenate([positive, negative])].astype(np.float32)


def fit(samples: list[NDArray[np.float32]], *, hidden: Literal[9, 12] = 9) -> Any:
    """The 4:9:1 or 4:12:1 network."""
    rows = np.vstack([np.empty((0, 5), np.float32), *samples])
    if len(np.unique(rows[:, -1])) < 2:
        raise InputError(
            "top-hat learns from the regions round calcifications, and no training mammogram has one marked in the "
            "breast: add marks whose lesion_type is calcification, or take top-hat out of the recipe's detectors"
        )
    # Sorted first, so that the order in which frames arrive does not change the model.
    rows = np.random.default_rng(0).permutation(rows[np.lexsort(rows.T)])[:_MOST_TRAINING_ROWS]
    return fit_network(rows[:, :-1], rows[:, -1], hidden)


def detect(
    frame: Frame,
    fitted: Any,
    *,
    pixel_mm: Positive = 0.2,
    element: Side = 9,
    window: Side = 5,
    region: Side = 256,
    most_groups: Annotated[int, Ge(2)] = 10,
    hidden: Literal[9, 12] = 9,
    threshold: Annotated[float, Interval(gt=0, lt=1)] = 0.5,
    fibres: Literal["drop", "keep"] = "drop",
    most: Annotated[int, Ge(1)] = 8,
) -> list[Detection]:
    """The `most` likeliest clusters, best first. `region`, `most_groups` and `hidden` act in training only.

    Pixels where the network exceeds `threshold` join into calcifications. The paper does not rank clusters. Here a
    calcification's strength is its height over the mean height of the 1 cm2 round it, and a cluster's confidence rises
    with the strength of its third strongest, so that one grain of dust counts for nothing.

    None of the network's four inputs tells a spot from a fibre or a vessel. With `fibres = "drop"`, height is what
    stands above any line of `element` pixels, and a pixel must owe half its top-hat to it; "keep" is the paper's way.
    """
    maps, breast, pixel_mm = feature_maps(frame, pixel_mm, element, window)
    height = line_top_hat(maps[0], element) if fibres == "drop" else maps[TOP_HAT]
    found = calcified_pixels(maps, breast & (height > maps[TOP_HAT] / 2), fitted, threshold)
    side = 2 * round(CLUSTER_SIDE_MM / pixel_mm / 2) + 1
    specks = find_specks(found, np.asarray(height / (cv2.blur(height, (side, side)) + _LEAST_TEXTURE), np.float32))
    return [
        Detection(regridded(specks.box(members), breast.shape, frame.shape), LESION_TYPE, third / (third + _EVEN_ODDS))
        for members, third in clusters(specks.centres * pixel_mm, specks.peaks, most)
    ]


def feature_maps(frame: Frame, pixel_mm: float, element: int, window: int) -> tuple[list[Grey], Mask, float]:
    """The four maps, the breast, and the size of their pixels."""
    pixels, pixel_mm = decimate(frame, pixel_mm)
    return pixel_features(pixels, element, window), breast_mask(pixels, pixel_mm, margin_mm=_SKIN_MM), pixel_mm


def region_of_interest(box: Box, side: int, shape: tuple[int, ...]) -> Box:
    x, y = box.centre
    return Box(round(x) - side // 2, round(y) - side // 2, side, side).clipped(shape)


def calcified_pixels(maps: list[Grey], within: Mask, fitted: Any, threshold: float) -> Mask:
    found, places = np.zeros(within.size, bool), np.flatnonzero(within)
    # In batches, so that the hidden layer stays small whatever the size of the frame.
    for start in range(0, len(places), 2**15):
        batch = places[start : start + 2**15]
        found[batch] = fitted.predict_proba(np.column_stack([values.take(batch) for values in maps]))[:, 1] > threshold
    return found.reshape(within.shape)
