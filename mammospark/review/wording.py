"""Numbers, features and faults in a radiologist's words."""

from __future__ import annotations

import math
from functools import cache

import numpy as np
from scipy.spatial.distance import pdist, squareform

from mammospark.analysis import methods
from mammospark.records import Finding, Spacing
from mammospark.review.pictures import steps

FLAGS = {
    "blank": "no breast was found",
    "cut-off": "tissue runs out of the field",
    "inverted": "a negative, shown as its positive",
    "implant": "an implant",
    "spot-or-magnified": "looks like a spot or magnified view",
    "side-contradicted": "faces the wrong way for its stated side",
}
CAUSES = {
    "the file is missing": r"no such file|there is no \w+ ?file|no file|does not exist|is missing",
    "the pixel spacing is unknown": r"pixel spacing",
    "the modality is unknown, or new to the model": r"modality is unknown|never saw the modality",
    "no breast was found": r"shows no breast",
    "a mark or mask does not fit its image": r"the mask|the box|the mark|a mark",
    "the file is empty, truncated or damaged": r"truncated|damaged|file is empty",
    "not a breast image": r"not an image|no image|another modality|of a breast",
    "an encoding or size that is not read": r"is not read|past the limit|export it|save it",
    "a faulty row of a manifest": r", row \d+: ",
}
"""A reject's reason can quote paths and cells, so the report has only the first of these causes that it matches."""
OTHER_CAUSE = "another cause"
MEASURES = {"count": "Calcifications", "per_cm2": "Most in 1 cm²"}
WEAK = 0.1
"""A detection of less confidence is drawn faintly."""


def percent(chance: float) -> str:
    """Never a certainty.

    >>> [percent(chance) for chance in (0.00004, 0.0042, 0.031, 0.5, 0.9996)]
    ['<0.1%', '0.4%', '3.1%', '50%', '>99%']
    """
    if chance < 0.001:
        return "<0.1%"
    return ">99%" if chance > 0.99 else f"{chance:.1%}" if chance < 0.0995 else f"{chance:.0%}"


def size(finding: Finding, spacing: Spacing | None) -> str:
    """The outline's longest diameter, and its width at right angles to that."""
    step = steps(spacing)
    points = finding.outline[:: len(finding.outline) // 500 + 1] * (step.column_mm, step.row_mm)
    distances = squareform(pdist(points))
    start, end = np.unravel_index(np.argmax(distances), distances.shape)
    along = (points[end] - points[start]) / max(distances.max(), 1e-9)
    sides = distances.max(), np.ptp(points @ (-along[1], along[0]))
    digits = int(spacing is not None and sides[0] < 9.95)
    return " \u00d7 ".join(f"{side:.{digits}f}" for side in sides) + (" mm" if spacing else " px")


def ruler(length: float) -> float:
    """The longest round length that fits.

    >>> ruler(14), ruler(7.5), ruler(0.3)
    (10.0, 5.0, 0.2)
    """
    decade = 10.0 ** math.floor(math.log10(length))
    return max(step * decade for step in (1, 2, 5) if step * decade <= length * 1.000001)


def feature(column: str) -> str:
    """Its definition in the dictionary, or else its name.

    >>> feature("encoder"), feature("my_own_feature")
    ('Overall appearance, to the image encoder', 'my own feature')
    """
    if column == "encoder":
        return "Overall appearance, to the image encoder"
    families = (family for family in methods.built_in("features") if column.startswith(family.replace("-", "_") + "_"))
    definitions = (_definitions(family).get(column) for family in families)
    return next(filter(None, definitions), column.replace("_", " ")).split(". ")[0].removesuffix(".")


@cache
def _definitions(family: str) -> dict[str, str]:
    features = methods.find("features", family).module.FEATURES
    return {f"{family.replace('-', '_')}_{feature.name}": feature.definition for feature in features}
