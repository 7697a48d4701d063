"""A fitted model, and frames through it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mammospark.analysis.interpretation import Interpreter
from mammospark.analysis.measuring import Draft, Measurer, corners
from mammospark.analysis.recipe import Recipe, Step
from mammospark.analysis.screening import Screening, screen
from mammospark.imaging.patches import contour
from mammospark.records import Detection, Failure, Finding, Frame, InputError, Mark, attempt


@dataclass(frozen=True)
class Parts:
    """What was fitted for one modality."""

    interpreters: dict[str, Interpreter] = field(default_factory=dict)
    """By the kind of outline that each was trained on: "mask" as given, or drawn from a "box" or a "detection"."""
    outliner: Any = None
    detectors: dict[str, Any] = field(default_factory=dict)
    grader: Any = None
    """Of breast density."""
    needs_spacing: bool = False
    """Pixels were not square in training, so those of an image with no spacing cannot be taken to be."""

    def interpreter(self, kind: str) -> Interpreter | None:
        return self.interpreters.get(kind, self.interpreters.get("box"))


@dataclass(frozen=True)
class Analysis:
    """One frame's results: one for each mark, in order, and the detections."""

    marked: list[Finding | Failure]
    detected: list[Finding]
    screening: Screening


def needs_training(detector: Step) -> bool:
    return bool(getattr(detector.method.module, "NEEDS_TRAINING", detector.has("fit")))


def patient_hash(patient_id: str) -> str:
    return hashlib.sha256(f"mammospark patient {patient_id}".encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    parts: dict[str, Parts]
    patients: frozenset[str]
    """Those that it was trained on, as `patient_hash` gives them."""
    images: frozenset[str]
    out_of_fold: pd.DataFrame
    """The only honest scores that exist for those patients."""

    @classmethod
    def untrained(cls, recipe: Recipe) -> Model:
        """Every part of a recipe that needs no training."""
        detectors = dict.fromkeys(detector.name for detector in recipe.detectors if not needs_training(detector))
        return cls(recipe, {"MG": Parts(detectors=detectors), "US": Parts()}, frozenset(), frozenset(), pd.DataFrame())

    def parts_for(self, modality: str | None) -> Parts:
        if modality is None:
            raise InputError("the modality is unknown: ingest again with --modality, or with a modality column")
        if modality not in self.parts:
            raise InputError(
                f"the model was trained on {' and '.join(self.parts)} and never saw the modality {modality}"
            )
        return self.parts[modality]

    def trained_on(self, rows: pd.DataFrame) -> pd.Series:
        """Which rows show a patient, or an image, from training."""
        patients = rows["patient_id"].map(patient_hash, na_action="ignore")
        return patients.isin(self.patients) | rows["image_id"].isin(self.images)

    def draft(self, measurer: Measurer, frame: Frame, mark: Mark) -> Draft:
        """With the kind of outline that the diagnosis was trained on."""
        parts = self.parts_for(frame.modality)
        if parts.needs_spacing and frame.spacing is None:
            raise InputError("this model needs the pixel spacing: ingest again with --spacing-mm or spacing columns")
        return measurer.draft(frame, mark, parts.outliner, "mask" in parts.interpreters or not parts.interpreters)

    def analyse(
        self, frames: Iterable[tuple[Frame, Sequence[Mark]]], weights: Path | None = None, detect: bool = True
    ) -> list[Analysis | Failure]:
        """Diagnose every mark and run the detectors. Frames are let go one by one; their patches are batched."""
        measurer = Measurer(self.recipe, weights)
        examined = [attempt(self._examine, measurer, frame, marks, detect) for frame, marks in frames]
        drafts = [draft for one in examined if not isinstance(one, Failure) for draft in one.drafts()]
        findings = iter(measurer.complete(drafts))
        return [
            one
            if isinstance(one, Failure)
            else attempt(self._interpret, one, list(islice(findings, len(one.drafts()))))
            for one in examined
        ]

    def _examine(self, measurer: Measurer, frame: Frame, marks: Sequence[Mark], detect: bool) -> _Examination:
        parts = self.parts_for(frame.modality)
        whole = detect and frame.modality == "MG"
        screening = screen(measurer, frame, parts.detectors, parts.grader) if whole else Screening()
        frame = screening.positive(frame)
        marked = [attempt(self.draft, measurer, frame, mark) for mark in marks]
        detected = [attempt(self._detected, measurer, frame, found) for found in screening.detections]
        screening.failures += [one for one in detected if isinstance(one, Failure)]
        return _Examination(parts, marked, [one for one in detected if isinstance(one, Draft)], screening)

    def _detected(self, measurer: Measurer, frame: Frame, found: Detection) -> Draft:
        """A type of lesion that the diagnosis never saw is reported as found, with no probability."""
        interpreter = self.parts_for(frame.modality).interpreter("detection")
        if interpreter is not None and interpreter.knows(found.lesion_type):
            draft = self.draft(measurer, frame, Mark(found.box, lesion_type=found.lesion_type))
        else:
            draft = Draft(Finding("detected", found.box, found.lesion_type, corners(found.box), "box"), None)
        outline = draft.finding.outline if found.mask is None else contour(found.mask, found.box)
        finding = replace(draft.finding, origin="detected", outline=outline, measures=found.measures)
        return replace(draft, finding=replace(finding, confidence=float(found.confidence)))

    def _interpret(self, examined: _Examination, findings: list[Finding]) -> Analysis:
        kinds = [one.outline_source if one.origin == "marked" else "detection" for one in findings]
        for kind in set(kinds):
            interpreter = examined.parts.interpreter(kind)
            rows = [row for row, finding in enumerate(findings) if kinds[row] == kind and finding.features]
            if interpreter is not None and rows:
                interpreted = interpreter.interpret(self.recipe, [findings[row] for row in rows])
                for row, finding in zip(rows, interpreted, strict=True):
                    # The threshold is for known lesions: most detections would pass it, and are none.
                    findings[row] = replace(finding, flagged=None) if kind == "detection" else finding
        remaining = iter(findings)
        marked = [draft if isinstance(draft, Failure) else next(remaining) for draft in examined.marked]
        return Analysis(marked, list(remaining), examined.screening)

    def lesion_p_malignant(self, modality: str, views: pd.DataFrame, features: pd.DataFrame) -> float:
        """From a lesion's findings: `views` has their `p_malignant`, `outline_source` and `place`."""
        source = "mask" if (views["outline_source"] == "mask").all() else "box"
        diagnosis = self.parts[modality].interpreters[source].diagnosis
        return float(
            diagnosis.lesion_p_malignant(views["p_malignant"], np.zeros(len(views)), features, views["place"])[0]
        )


@dataclass(frozen=True)
class _Examination:
    parts: Parts
    marked: list[Draft | Failure]
    detected: list[Draft]
    screening: Screening

    def drafts(self) -> list[Draft]:
        return [draft for draft in (*self.marked, *self.detected) if isinstance(draft, Draft)]
