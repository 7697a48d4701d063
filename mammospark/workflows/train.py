"""`train`: nested validation by patient, a final fit, and a registered model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mammospark.analysis.appraisal import appraise, appraise_outlines, appraise_site
from mammospark.analysis.interpretation import learner_for
from mammospark.analysis.model import Model, Parts, patient_hash
from mammospark.analysis.recipe import Recipe
from mammospark.analysis.training import TrainingSet
from mammospark.records import InputError
from mammospark.tracking import registry, runs
from mammospark.workflows.cohort import Cohort, fingerprint, labelled, on_spark, training_cohort
from mammospark.workflows.extract import Extraction, extract
from mammospark.workflows.job import Job
from mammospark.workflows.preparation import fit_detectors, prepare, unfit
from mammospark.workflows.reporting import MODALITIES, prefixes, report_diagnosis
from mammospark.workflows.summary import Summary

_SCORES = [
    *(
        "mark_id",
        "image_id",
        "patient",
        "modality",
        "fold",
        "pathology",
        "p_malignant",
        "lesion_p_malignant",
        "flagged",
    ),
    *("p_from_box", "p_from_loose_box", "predicted_shape", "predicted_margin", "dice", "loose_dice"),
]
"""What is kept of the out-of-fold predictions: no path, and the patient as a hash."""


@dataclass(frozen=True)
class Validated:
    """One modality's marks with their out-of-fold results, and its parts fitted on all of them."""

    marks: pd.DataFrame
    parts: Parts

    @property
    def scored(self) -> pd.DataFrame:
        return self.marks.dropna(subset="p_malignant")


def train(job: Job, name: str, recipe: Recipe, where: str | None = None, hold_out: str | None = None) -> Summary:
    registry.check_name(name)
    learner_for(recipe)
    summary = Summary()
    cohort = training_cohort(job.lake, summary, where, hold_out, detectors=bool(recipe.detectors))
    extraction = Extraction.of(job, recipe)
    validated = validate(job, extraction, cohort, summary)
    parts = {modality: result.parts for modality, result in validated.items()}
    used = [result.marks for result in validated.values()]
    mammograms = cohort.rows[cohort.rows["modality"] == "MG"]
    if recipe.detectors and len(mammograms):
        parts["MG"] = replace(parts.get("MG", Parts()), detectors=fit_detectors(job, recipe, mammograms, summary))
        used += [mammograms] if any(detector.has("fit") for detector in recipe.detectors) else []

    seen = pd.concat([cohort.rows.iloc[:0], *(rows[["group", "image_id"]] for rows in used)])
    patients = frozenset(cohort.patient_ids[seen["group"].unique()].map(patient_hash))
    model = Model(recipe, parts, patients, frozenset(seen["image_id"]), out_of_fold(validated))
    with runs.run("train", f"train {name}", parameters(job, recipe, cohort)):
        report(summary, recipe, validated, [hold_out] if hold_out else [])
        announce(summary, name, model, extraction.weights)
    return summary


def validate(
    job: Job, extraction: Extraction, cohort: Cohort, summary: Summary, keep: bool = True
) -> dict[str, Validated]:
    """Each modality that has enough cases. Without `keep`, nothing is fitted on all of them."""
    usable = {}
    for modality, marks in cohort.rows.groupby("modality"):
        problem = unfit(labelled(marks))
        if problem is None:
            usable[str(modality)] = marks[marks.index.isin(labelled(marks).index) | marks["has_mask"]]
        elif cohort.rows["modality"].nunique() == 1 and not (keep and extraction.recipe.detectors and modality == "MG"):
            raise InputError(problem)
        else:
            summary.say(f"No diagnosis was trained for {modality}: {problem}.")
    if not usable and not (keep and extraction.recipe.detectors and (cohort.rows["modality"] == "MG").any()):
        raise InputError(" ".join(summary.lines))
    if usable:
        summary.lines += extract(job, extraction, on_spark(job.lake, pd.concat(usable), "source", "mark_id")).lines[:1]

    validated = {}
    for modality, marks in usable.items():
        prepared = prepare(job, extraction, marks, summary)
        if problem := unfit(prepared.training_set.marks):
            raise InputError(problem)
        folds = [*sorted(prepared.training_set.marks["fold"].unique()), *([None] if keep else [])]
        results = list(job.each("Validating", partial(fold_task, prepared.training_set, folds), len(folds)))
        parts = Parts(results.pop() if keep else {}, prepared.outliner)
        validated[modality] = Validated(marks.join(pd.concat(results)).join(prepared.overlaps), parts)
    return validated


def fold_task(training_set: TrainingSet, folds: Sequence[int | None], index: int) -> Any:
    fold = folds[index]
    return training_set.fit() if fold is None else training_set.validate(fold)


def out_of_fold(validated: dict[str, Validated]) -> pd.DataFrame:
    if not validated:
        return pd.DataFrame(columns=_SCORES[:9])
    marks = pd.concat([result.scored for result in validated.values()], ignore_index=True)
    marks = marks.assign(patient=marks["patient_id"].map(patient_hash), flagged=marks["flagged"].astype(bool))
    return marks[[column for column in _SCORES if column in marks]]


def parameters(job: Job, recipe: Recipe, cohort: Cohort) -> dict[str, Any]:
    versions = {f"lake_{table}_version": job.lake.revision(table) - 1 for table in ("files", "entries", "marks")}
    data = fingerprint(cohort.rows, "picture", "inputs", "pathology", "group", "lesion")
    folds = f"one for each {cohort.hold_out}" if cohort.hold_out else "five, by patient"
    return (
        recipe_parameters(recipe)
        | {"data_version": data, "folds": folds, "where": runs.redacted(cohort.where)}
        | versions
    )


def recipe_parameters(recipe: Recipe) -> dict[str, Any]:
    steps = {
        kind: ", ".join(step.name for step in recipe.steps(kind)) for kind in ("outline", "features", "classifier")
    }
    return {"recipe": recipe.name, "target_sensitivity": recipe.sensitivity} | steps


def report(summary: Summary, recipe: Recipe, validated: dict[str, Validated], by: Sequence[str] = ()) -> None:
    runs.log_text(recipe.toml(), "recipe.toml")
    runs.log_rows("out_of_fold.csv", out_of_fold(validated))
    for modality, prefix in prefixes(list(validated)).items():
        result = validated[modality]
        estimates = appraise(result.scored) | appraise_outlines(result.marks) | appraise_site(result.scored)
        report_diagnosis(summary, f"{MODALITIES[modality]}, out of fold", result.scored, estimates, prefix, by)
        thresholds = {source: one.diagnosis.calibration.threshold for source, one in result.parts.interpreters.items()}
        runs.log_estimates({f"{prefix}threshold_with_{source}": value for source, value in thresholds.items()})
    if validated:
        summary.say(f"Thresholds aim at a sensitivity of {recipe.sensitivity:.0%}. Intervals are 95%, over patients.")


def announce(summary: Summary, name: str, model: Model, weights: Path | None) -> None:
    version, champion = registry.register(name, model, weights)
    uri = f"models:/{name}@{registry.CHAMPION}" if champion else f"models:/{name}/{version}"
    stays = "" if champion else " The champion stays as it was."
    summary.say(f"Registered {name} version {version}: {uri}.{stays}", version=int(version))
