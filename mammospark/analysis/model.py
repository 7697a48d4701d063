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
from mammospark.analysis.measuring import Draft, Measurer
from mammospark.analysis.recipe import Recipe
from mammospark.imaging.patches import contour
from mammospark.records import Detection, Failure, Finding, Frame, InputError, Mark, attempt


@dataclass(frozen=True)
class Parts:
    """What was fitted for one modality."""

    interpreters: dict[str, Interpreter] = field(default_factory=dict)
    """By the kind of outline that each was trained on: "mask" as given, or drawn from the "box"."""
    outliner: Any = None
    detectors: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Analysis:
    """One frame's results: one for each mark, in order, and the detections."""

    marked: list[Finding | Failure]
    detected: list[Finding]
    failures: list[Failure]
    """Of detectors."""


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
        result = _Examination(parts, [attempt(self.draft, measurer, frame, mark) for mark in marks], [], [])
        for detector in self.recipe.detectors:
            if detect and detector.name in parts.detectors:
                found = attempt(self._detect, measurer, frame, detector, parts.detectors[detector.name])
                if isinstance(found, Failure):
                    result.failures.append(replace(found, reason=f"the detector {detector.name}: {found.reason}"))
                else:
                    result.detected.extend(found)
        return result

    def _detect(self, measurer: Measurer, frame: Frame, detector: Any, fitted: Any) -> list[Draft]:
        detections: list[Detection] = detector(frame, fitted)
        drafts = []
        for found in detections:
            draft = self.draft(measurer, frame, Mark(found.box, lesion_type=found.lesion_type))
            outline = draft.finding.outline if found.mask is None else contour(found.mask, found.box)
            finding = replace(draft.finding, origin="detected", confidence=float(found.confidence), outline=outline)
            drafts.append(replace(draft, finding=finding))
        return drafts

    def _interpret(self, examined: _Examination, findings: list[Finding]) -> Analysis:
        for origin in ("marked", "detected"):
            for source, interpreter in examined.parts.interpreters.items():
                rows = [row for row, one in enumerate(findings) if (one.origin, one.outline_source) == (origin, source)]
                interpreted = interpreter.interpret(self.recipe, [findings[row] for row in rows]) if rows else []
                for row, finding in zip(rows, interpreted, strict=True):
                    findings[row] = finding
        remaining = iter(findings)
        marked = [draft if isinstance(draft, Failure) else next(remaining) for draft in examined.marked]
        return Analysis(marked, list(remaining), examined.failures)

    def lesion_p_malignant(self, modality: str, views: pd.DataFrame, features: pd.DataFrame) -> float:
        """One probability from a lesion's findings: `views` has their `p_malignant` and `outline_source`."""
        source = "mask" if (views["outline_source"] == "mask").all() else "box"
        diagnosis = self.parts[modality].interpreters[source].diagnosis
        return float(diagnosis.lesion_p_malignant(views["p_malignant"], np.zeros(len(views)), features)[0])


@dataclass(frozen=True)
class _Examination:
    parts: Parts
    marked: list[Draft | Failure]
    detected: list[Draft]
    failures: list[Failure]

    def drafts(self) -> list[Draft]:
        return [draft for draft in (*self.marked, *self.detected) if isinstance(draft, Draft)]
