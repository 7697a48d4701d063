"""A whole mammogram through a recipe's survey and detectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mammospark.analysis import density
from mammospark.analysis.measuring import Draft, Measurer, corners
from mammospark.analysis.recipe import Recipe
from mammospark.imaging.anatomy import survey
from mammospark.imaging.patches import contour
from mammospark.records import Detection, Failure, Finding, Frame, InputError, Mark, attempt

USUAL_KINDS = ("2-D", "synthetic 2-D")
"""What a screening study is made of, and all that an untrained recipe knows."""
WHOLE_BREAST = (*USUAL_KINDS, "tomosynthesis", "for processing", "contrast")
"""The kinds of image that are views of a breast."""
DETECTOR_FAILED = "its detector failed"


@dataclass
class Screening:
    """An empty list of detections says that there is nothing only for the lesion types that were `assessed`."""

    detections: list[Detection] = field(default_factory=list)
    assessed: list[str] = field(default_factory=list)
    not_assessed: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    flags: tuple[str, ...] = ()
    dense_percent: float | None = None
    density_grade: float | None = None

    @property
    def searched(self) -> bool:
        """Whether this view counts towards its breast: some detector ran, and none failed."""
        return bool(self.assessed) and not any(why.endswith(DETECTOR_FAILED) for why in self.not_assessed)


def positive(recipe: Recipe, frame: Frame) -> Frame:
    """The frame with its lesions bright, also if the recipe's survey finds it to be a negative."""
    if not (recipe.survey and recipe.features and frame.modality == "MG" and frame.spacing is not None):
        return frame
    if "inverted" not in survey(frame).flags:
        return frame
    return replace(frame, greyscale=replace(frame.greyscale, grey=tuple(1 - grey for grey in frame.greyscale.grey)))


def screen(
    measurer: Measurer,
    frame: Frame,
    detectors: dict[str, Any],
    grader: Any,
    known: Mapping[str, list[Detection]] | None = None,
) -> Screening:
    """`detectors` are the fitted ones by name, None for one that needs no training; `grader` is density's.

    A detector is not run again if what it finds on this frame is `known`.
    """
    result, recipe, known = Screening(), measurer.recipe, known or {}
    if recipe.survey and isinstance(failure := attempt(_survey, frame, grader, result), Failure):
        result.failures.append(Failure(f"not screened: {failure.reason}", failure.passing))
        return result
    frame = positive(recipe, frame)
    for detector in recipe.detectors:
        kind, name = detector.method.module.LESION_TYPE, detector.name
        if name not in detectors:
            result.not_assessed.append(f"{kind}: its detector is not trained")
            continue
        if detector.has("applies") and (obstacle := detector.call("applies", frame)):
            result.not_assessed.append(f"{kind}: {obstacle}")
            continue
        found = known[name] if name in known else attempt(measurer.detect, detector, frame, detectors[name])
        if isinstance(found, Failure):
            result.failures.append(Failure(f"the detector {name}: {found.reason}", found.passing))
            result.not_assessed.append(f"{kind}: {DETECTOR_FAILED}")
        else:
            result.detections += found
            result.assessed.append(kind)
    return result


def drafts_of(
    measurer: Measurer, frame: Frame, screening: Screening, diagnosed: Sequence[str], outliner: Any
) -> list[Draft]:
    """Each detection, measured if its type is one of those `diagnosed`. Any other is reported with no probability."""
    drafts = []
    for found in screening.detections:
        draft = Draft(Finding("detected", found.box, found.lesion_type, corners(found.box), "box"), None)
        if found.lesion_type in diagnosed:
            measured = attempt(measurer.draft, frame, Mark(found.box, lesion_type=found.lesion_type), outliner)
            if isinstance(measured, Failure):
                screening.failures.append(Failure(f"a detection has no diagnosis: {measured.reason}", measured.passing))
            else:
                draft = measured
        drafts.append(replace(draft, finding=_as_detected(draft.finding, found)))
    return drafts


def _as_detected(finding: Finding, found: Detection) -> Finding:
    outline = finding.outline if found.mask is None else contour(found.mask, found.box)
    confidence = float(found.confidence)
    return replace(finding, origin="detected", outline=outline, measures=found.measures, confidence=confidence)


def _survey(frame: Frame, grader: Any, result: Screening) -> None:
    breast = survey(frame)
    result.flags = breast.flags
    if "blank" in breast.flags:
        height, width = (round(side * breast.pixel_mm, -1) for side in breast.mask.shape)
        raise InputError(f"the image shows no breast. It is about {width:g} by {height:g} mm; is its spacing right?")
    result.dense_percent = float(density.percent(breast))
    if grader is not None:
        result.density_grade = float(density.grade(density.sample(breast)[None], grader)[0])
