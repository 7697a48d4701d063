"""Where in the breast a candidate lies, and how its brightness ranks there."""

from __future__ import annotations

import cv2
import numpy as np

from mammospark.imaging.anatomy import Breast
from mammospark.imaging.masses.rims import Rims, sampled
from mammospark.imaging.quantiles import quantiles
from mammospark.records import Grey, Mask

_STRIDE = 4
_SHARES = np.array([0.25, 0.6, 1.4, 1.8], np.float32)


def setting(breast: Breast, rims: Rims) -> dict[str, Grey]:
    """Each candidate's place against the skin, chest wall, muscle and nipple, and the ranks of its brightness."""
    mask, muscle = breast.mask, breast.pectoral
    rows, columns = ((np.flatnonzero(mask.any(axis=axis))[[0, -1]] + (0, 1)) * breast.pixel_mm for axis in (1, 0))
    x, y = rims.centres.T
    centres = x[:, None], y[:, None]
    nipple_x, nipple_y = _nipple(mask, breast.pixel_mm)
    depth = sampled(breast.depth, breast.pixel_mm, centres)[:, 0]
    from_muscle = sampled(_signed_distance(muscle[1::_STRIDE, 1::_STRIDE]), _STRIDE * breast.pixel_mm, centres)[:, 0]
    from_muscle *= _STRIDE * breast.pixel_mm
    from_nipple = np.hypot(x - nipple_x, y - nipple_y)
    places = {
        "depth": np.log(depth + 2),
        "clear_of_skin": np.tanh(depth / rims.size / 3),
        "clear_of_wall": np.tanh((x - columns[0]) / rims.size / 3),
        "clear_of_ends": np.tanh(np.minimum(y - rows[0], rows[1] - y) / 20),
        "forward": (x - columns[0]) / np.ptp(columns),
        "down": (y - rows[0]) / np.ptp(rows),
        "below_nipple": (y - nipple_y) / np.ptp(rows),
        "from_nipple": np.log(from_nipple + 5),
        "from_muscle": np.tanh(from_muscle / 25),
        "on_muscle_edge": np.exp(-np.minimum(np.abs(from_muscle) / rims.size, 20)),
    }
    for name, picture in (("grey", breast.grey), ("flat", breast.flat)):
        tissue = picture[::_STRIDE, ::_STRIDE][(mask & ~muscle)[::_STRIDE, ::_STRIDE]]
        shares = np.linspace(0, 1, 33)
        levels = quantiles(tissue if tissue.size else picture, shares)
        ranks = np.interp(sampled(picture, breast.pixel_mm, rims.points(_SHARES)), levels, shares)
        places |= {f"{name}_rank_inside": ranks[..., :2].mean(axis=(1, 2))}
        places |= {f"{name}_rank_outside": ranks[..., 2:].mean(axis=(1, 2))}
    return places


def _nipple(mask: Mask, pixel_mm: float) -> tuple[float, float]:
    """The middle of the part that is farthest from the chest wall, which is near the nipple in either view."""
    reach = np.where(mask.any(axis=1), mask.shape[1] - mask[:, ::-1].argmax(axis=1), 0) * pixel_mm
    weights = np.exp((reach - reach.max()) / 2)
    return float(reach.max()), float(np.average((np.arange(len(mask)) + 0.5) * pixel_mm, weights=weights))


def _signed_distance(mask: Mask) -> Grey:
    """In pixels, negative inside, and far everywhere if the mask is empty."""
    outside, inside = (cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 5) for side in (~mask, mask))
    return np.asarray(np.clip(outside - inside, -1000, 1000), np.float32)
