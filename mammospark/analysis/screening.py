"""A whole mammogram through a recipe's survey and detectors."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from mammospark.analysis import density
from mammospark.analysis.measuring import Measurer
from mammospark.imaging.anatomy import survey
from mammospark.records import Detection, Failure, Frame, InputError, attempt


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

    def positive(self, frame: Frame) -> Frame:
        """The frame with its lesions bright, also if it was found to be a negative."""
        if "inverted" not in self.flags:
            return frame
        return replace(frame, greyscale=replace(frame.greyscale, grey=tuple(1 - grey for grey in frame.greyscale.grey)))


def screen(measurer: Measurer, frame: Frame, detectors: dict[str, Any], grader: Any) -> Screening:
    """`detectors` are the fitted ones by name, None for one that needs no training; `grader` is density's."""
    result, recipe = Screening(), measurer.recipe
    if recipe.survey and isinstance(failure := attempt(_survey, frame, grader, result), Failure):
        result.failures.append(Failure(f"not screened: {failure.reason}", failure.passing))
        return result
    frame = result.positive(frame)
    for detector in recipe.detectors:
        kind = detector.method.module.LESION_TYPE
        if detector.name not in detectors:
            result.not_assessed.append(f"{kind}: its detector is not trained")
        elif detector.has("applies") and (obstacle := detector.call("applies", frame)):
            result.not_assessed.append(f"{kind}: {obstacle}")
        elif isinstance(found := attempt(measurer.detect, detector, frame, detectors[detector.name]), Failure):
            result.failures.append(Failure(f"the detector {detector.name}: {found.reason}", found.passing))
        else:
            result.detections += found
            result.assessed.append(kind)
    return result


def _survey(frame: Frame, grader: Any, result: Screening) -> None:
    breast = survey(frame)
    result.flags = breast.flags
    if "blank" in breast.flags:
        height, width = (round(side * breast.pixel_mm, -1) for side in breast.mask.shape)
        raise InputError(f"the image shows no breast. It is about {width:g} by {height:g} mm; is its spacing right?")
    result.dense_percent = float(density.percent(breast))
    if grader is not None:
        result.density_grade = float(density.grade(density.sample(breast)[None], grader)[0])
