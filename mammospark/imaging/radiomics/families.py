"""The options that the IBSI families share, and the way from a family's formulas to its named values."""

from __future__ import annotations

from collections.abc import Callable
from math import isinf, nan
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Interval, MinLen, Predicate
from numpy.typing import NDArray

from mammospark.imaging.radiomics.filters import ORIGINAL, named_filter
from mammospark.imaging.radiomics.regions import MOST_LEVELS, Image, region
from mammospark.records import Feature, Mask, Patch, Spacing


def _is_a_filter(name: str) -> bool:
    """Raises, for the sake of the message, where it is not."""
    return named_filter(name, Spacing(1, 1)) is not None


Filters = Annotated[tuple[Annotated[str, Predicate(_is_a_filter)], ...], MinLen(1)]
Levels = Annotated[int, Interval(ge=2, le=MOST_LEVELS)]
BinWidth = Annotated[float, Ge(0)]
Distance = Annotated[int, Interval(ge=1, le=32)]
Aggregation = Literal["averaged", "merged"]

UNFILTERED = (ORIGINAL,)
LEVELS = 32


def measured(
    patch: Patch, mask: Mask, filters: Filters, features: tuple[Feature, ...], formulas: Callable[[Image], NDArray]
) -> dict[str, float]:
    """`formulas` gives the values of `features` in their order. A filter's name goes in front of its keys."""
    lesion, named = region(patch, mask), {}
    for name in filters:
        chosen = named_filter(name, patch.spacing)
        values = formulas(lesion.image(chosen)) if chosen else np.full(len(features), nan)
        prefix = "" if name == ORIGINAL else name.replace("-", "_").replace(".", "p") + "_"
        for feature, value in zip(features, values.tolist(), strict=True):
            named[prefix + feature.name] = nan if isinf(value) else value
    return named


def aggregated(counts: NDArray[np.int64], aggregation: Aggregation) -> NDArray[np.int64]:
    """The four directions' matrices as they are, or their sum as the only one."""
    return counts.sum(axis=0, keepdims=True) if aggregation == "merged" else counts
