"""What sound shows above, beside and behind the lesion: shadow, enhancement and tissue planes. Ultrasound only."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.closeup import TINY, blurred, closeup, in_each_zone_and_scale, named
from mammospark.imaging.rays import lesion_picture
from mammospark.records import Box, Feature, Grey, Mask, Patch

VERSION = 1

# A grid of quarters of the lesion's height and width, out to half its size on all sides, with left and right pooled.
_ROWS = {
    "anterior_far": "well above the lesion",
    "anterior": "just above the lesion",
    "top": "level with the lesion's top quarter",
    "upper": "level with the lesion's second quarter",
    "lower": "level with the lesion's third quarter",
    "bottom": "level with the lesion's bottom quarter",
    "posterior": "just behind the lesion",
    "posterior_far": "well behind the lesion",
}
_COLUMNS = {
    "aside": "well to its sides",
    "beside": "just to its sides",
    "flank": "in line with its flanks",
    "centre": "in line with its centre",
}
_MEASURES = {
    "level": ("level", "Echogenicity"),
    "layering": ("-1 to 1", "How far edges lie parallel to the skin"),
    "rise": ("-1 to 1", "How steadily the echo grows with depth"),
}
FEATURES = (
    *(
        Feature(f"{name}_{row}_{column}", unit, f"{text} {depth}, {side}.")
        for name, (unit, text) in _MEASURES.items()
        for row, depth in _ROWS.items()
        for column, side in _COLUMNS.items()
    ),
    Feature("posterior", "level", "Echo behind the lesion less that beside it at the same depth; below 0 is a shadow."),
    *in_each_zone_and_scale(
        planes=("-1 to 1", "How far {scale} lines lie parallel to the skin (+) or stand upright (-), {where}."),
        slant=("0 to 1", "How far {scale} lines slant, {where}."),
    ),
)


def measure(patch: Patch, mask: Mask) -> dict[str, float]:
    if patch.modality != "US" or not mask.any():
        return named(FEATURES, [np.nan] * len(FEATURES))
    box = Box.around(mask)
    picture = 1.5 - lesion_picture(patch, box)
    down, across = np.array(np.gradient(blurred(picture, 1.0)))
    slope = np.sqrt(down * down + across * across) + TINY
    level, strength = _cells(picture), _cells(slope)
    grids = np.array([level, _cells((down * down - across * across) / slope) / strength, _cells(down) / strength])
    posterior = level[-2:, 2:].mean() - level[-2:, :2].mean()
    # Nothing is known of a row whose middle lies outside the frame.
    depths = box.centre[1] + (np.arange(len(_ROWS)) - 3.5) * box.height / 4
    grids[:, (depths < -0.5) | (depths > len(mask) - 0.5)] = np.nan
    values = [*grids.ravel(), posterior if depths[-2] <= len(mask) - 0.5 else np.nan]

    view = closeup(patch, mask)
    for detail in view.details.values():
        values += [*view.zone_means(detail.line[0]) / view.zone_means(detail.line_strength)]
        values += [*view.zone_means(np.abs(detail.grain[1]))]
    return named(FEATURES, values)


def _cells(picture: Grey) -> Grey:
    cells = np.asarray(cv2.resize(picture, (2 * len(_COLUMNS), len(_ROWS)), interpolation=cv2.INTER_AREA), np.float32)
    return (cells + cells[:, ::-1])[:, : len(_COLUMNS)] / 2
