"""What a model says of a breast, from the results of its views."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammospark.learning.calibration import Values


@dataclass(frozen=True)
class BreastResult:
    """With no view that could be searched there is no score, and until `calibrate` no probability and no recall."""

    views_scored: int
    views_failed: int
    suspicion: float | None = None
    p_malignant: float | None = None
    recalled: bool | None = None
    breast_density: int | None = None


def density_class(mean_grade: ArrayLike) -> Values:
    """BI-RADS 1 to 4. Radiologists give one class, and the views' mean grade comes nearer to it than each alone.

    >>> density_class([0.2, 2.6, np.nan])
    array([ 1.,  3., nan])
    """
    return np.asarray(np.clip(np.round(np.asarray(mean_grade, float)), 1, 4))
