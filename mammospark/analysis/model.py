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

from mammospark.analysis.breasts import BreastResult, density_class
from mammospark.analysis.interpretation import Interpreter
from mammospark.analysis.measuring import Draft, Measurer
from mammospark.analysis.recipe import Recipe, Step
from mammospark.analysis.screening import USUAL_KINDS, Screening, drafts_of, positive, screen
from mammospark.learning.calibration import Values
from mammospark.learning.recall import Recall
from mammospark.learning.suspicion import Sightings, Suspicion
from mammospark.records import Failure, Finding, Frame, InputError, Mark, attempt

SEEN = ("patients", "issued", "images")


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
    kinds: list[str] = field(default_factory=lambda: list(USUAL_KINDS))
    """Of image: it trained on these, and scores no other."""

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


def patient_hash(patient: str) -> str:
    return hashlib.sha256(f"mammospark patient {patient}".encode()).hexdigest()[:24]


def _hashed(patients: pd.Series) -> pd.Series:
    return patients.map(patient_hash, na_action="ignore")


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    parts: dict[str, Parts]
    patients: frozenset[str]
    """Those that it was trained, refitted or calibrated on, as `patient_hash` gives their identities."""
    images: frozenset[str]
    out_of_fold: pd.DataFrame
    """The only honest scores that exist for those patients' marks."""
    issued: frozenset[str] = frozenset()
    """The bare `patient_id`, hashed, of those patients who have an issuer."""
    suspicion: Suspicion = field(default_factory=Suspicion)
    recall: Recall | None = None
    """None until it is calibrated."""
    breasts: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The `suspicion` of each labelled breast that it was fitted on, out of fold, by its first `image_id`."""
    reference: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each training frame, out of fold and with no identifier, for new images to be compared with."""
    same_frames: tuple[str, ...] = ()
    """The ids of the models that it came from, whose results for a frame are its own too."""
    calibrators: dict[str, list[str]] = field(default_factory=dict)
    """Those of its `patients`, `issued` and `images` that only its calibration has seen."""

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

    def passes_over(self, modality: str | None, kind: str) -> str | None:
        """Why images of this kind are not scored, if they are not."""
        if modality not in self.parts or kind in self.parts[str(modality)].kinds:
            return None
        known = ", ".join(self.parts[str(modality)].kinds)
        return f"the image's kind is {kind}, and the model was trained only on {known}"

    def trained_on(self, rows: pd.DataFrame) -> pd.Series:
        """Which rows show a patient, or an `image_id` if they have one, that the model has seen.

        Lakes differ in whether they name issuers, so a `patient_id` is enough where either side has none.
        """
        bare = _hashed(rows["patient_id"])
        issued = rows["patient"] != rows["patient_id"]
        seen = bare.isin(self.patients) | _hashed(rows["patient"].where(issued)).isin(self.patients)
        seen |= ~issued & bare.isin(self.issued)
        return seen | rows["image_id"].isin(self.images) if "image_id" in rows else seen

    def having_seen(self, rows: pd.DataFrame) -> Model:
        """With the `patient`, `patient_id` and `image_id` of these rows added to those that it has seen."""
        named = rows.dropna(subset="patient")[["patient", "patient_id"]].drop_duplicates()
        return replace(
            self,
            patients=self.patients | set(_hashed(named["patient"])),
            issued=self.issued | set(_hashed(named.loc[named["patient"] != named["patient_id"], "patient_id"])),
            images=self.images | set(rows["image_id"].dropna()),
        )

    def calibrated(self, recall: Recall, rows: pd.DataFrame) -> Model:
        before = self.uncalibrated()
        after = before.having_seen(rows)
        added = {name: sorted(getattr(after, name) - getattr(before, name)) for name in SEEN}
        return replace(after, recall=recall, calibrators=added)

    def uncalibrated(self) -> Model:
        kept: dict[str, Any] = {name: getattr(self, name) - set(own) for name, own in self.calibrators.items()}
        return replace(self, recall=None, calibrators={}, **kept)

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
        if reason := self.passes_over(frame.modality, frame.kind):
            raise InputError(reason)
        whole = detect and frame.modality == "MG"
        screening = screen(measurer, frame, parts.detectors, parts.grader) if whole else Screening()
        if marks or screening.detections:
            frame = positive(self.recipe, frame)
        marked = [attempt(self.draft, measurer, frame, mark) for mark in marks]
        interpreter = parts.interpreter("detection")
        diagnosed = interpreter.lesion_types if interpreter else []
        detected = drafts_of(measurer, frame, screening, diagnosed, parts.outliner)
        return _Examination(parts, marked, detected, screening)

    def _interpret(self, examined: _Examination, findings: list[Finding]) -> Analysis:
        """Marks and detections are judged apart, so that no mark can change a detection's result."""
        kinds = [one.outline_source if one.origin == "marked" else "detection" for one in findings]
        results: list[Finding | Failure] = list(findings)
        for kind in set(kinds):
            interpreter = examined.parts.interpreter(kind)
            rows = [row for row, finding in enumerate(findings) if kinds[row] == kind and finding.features]
            if interpreter is None or not rows:
                continue
            own = [findings[row] for row in rows]
            if kind == "detection":
                # The threshold is for known lesions: most detections would pass it, and are none.
                judged: Any = [replace(one, flagged=None) for one in interpreter.interpret(self.recipe, own)]
            else:
                judged = attempt(interpreter.interpret, self.recipe, own)
            for place, row in enumerate(rows):
                results[row] = judged if isinstance(judged, Failure) else judged[place]
        remaining = iter(results)
        marked = [draft if isinstance(draft, Failure) else next(remaining) for draft in examined.marked]
        return Analysis(marked, [one for one in remaining if isinstance(one, Finding)], examined.screening)

    def breast(self, views: Sequence[Analysis | Failure]) -> BreastResult:
        """One breast in one study, from what `analyse` gave for its distinct whole-breast views. Marks play no part."""
        searched = [view for view in views if isinstance(view, Analysis) and view.screening.searched]
        if not searched:
            return BreastResult(0, len(views))
        found = [
            [(one.confidence or 0, one.p_malignant, one.lesion_type) for one in view.detected] for view in searched
        ]
        scores = {name: values[0].item() for name, values in self.breast_scores(Sightings.of([found])).items()}
        grades = [view.screening.density_grade for view in searched if view.screening.density_grade is not None]
        density = int(density_class(np.mean(grades))) if grades else None
        return BreastResult(len(searched), len(views) - len(searched), **scores, breast_density=density)

    def breast_scores(self, seen: Sightings) -> dict[str, Values]:
        """`suspicion` for each of many breasts, and once the model is calibrated `p_malignant` and `recalled`."""
        scores: dict[str, Any] = {"suspicion": (suspicion := self.suspicion(seen))}
        if self.recall is not None:
            scores |= {
                "p_malignant": self.recall.p_malignant(suspicion),
                "recalled": suspicion >= self.recall.threshold,
            }
        return scores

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
