"""`train`: nested validation by patient, a final fit, and a registered model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mammospark.analysis import methods
from mammospark.analysis.appraisal import appraise, appraise_outlines, appraise_site, malignant
from mammospark.analysis.interpretation import learner_for
from mammospark.analysis.model import Model, Parts, patient_hash
from mammospark.analysis.outcomes import WINDOW_MONTHS
from mammospark.analysis.recipe import Recipe
from mammospark.analysis.training import TrainingSet
from mammospark.lake.spark import Lake
from mammospark.records import Box, InputError
from mammospark.tracking import registry, runs
from mammospark.workflows.cases import images_of, known_breasts
from mammospark.workflows.cohort import Cohort, fingerprint, labelled, on_spark, training_cohort
from mammospark.workflows.extract import Extraction, extract
from mammospark.workflows.gallery import log_worst_errors
from mammospark.workflows.job import Job
from mammospark.workflows.preparation import prepare, unfit
from mammospark.workflows.programme import report_ranking
from mammospark.workflows.reporting import MODALITIES, prefixes, report_density, report_detection, report_diagnosis
from mammospark.workflows.screening import Screeners, train_screeners
from mammospark.workflows.summary import Summary
from mammospark.workflows.suspicion import REFERENCE, Diagnoses, Searched, kept_scores, train_suspicion

_SCORES = ["mark_id", "image_id", "patient", "modality", "fold", "pathology"]
_SCORES += ["p_malignant", "lesion_p_malignant", "flagged", "p_from_box", "p_from_loose_box", "p_from_detection"]
_SCORES += ["predicted_shape", "predicted_margin", "dice", "loose_dice"]
"""What is kept of the out-of-fold predictions: no path, and the patient as a hash."""


@dataclass(frozen=True)
class Validated:
    """One modality's marks with their out-of-fold results, and its parts fitted on all of them."""

    marks: pd.DataFrame
    parts: Parts
    diagnoses: Diagnoses = field(default_factory=Diagnoses)

    @property
    def scored(self) -> pd.DataFrame:
        return self.marks.dropna(subset="p_malignant")


def train(
    job: Job,
    name: str,
    recipe: Recipe,
    where: str | None = None,
    hold_out: str | None = None,
    window_months: int = WINDOW_MONTHS,
) -> Summary:
    registry.check_name(name)
    learner_for(recipe)
    summary = Summary()
    screening = recipe.survey or bool(recipe.detectors)
    cohort = training_cohort(job.lake, summary, where, hold_out, screening)
    diagnosable = trainable(cohort, summary, needed=recipe.needs_diagnosis)
    extraction = Extraction.of(job, recipe)
    mammograms = screening and (cohort.rows["modality"] == "MG").any()
    screeners = train_screeners(job, extraction, cohort.rows, summary) if mammograms else Screeners()
    if not diagnosable and not screeners.used and (recipe.needs_diagnosis or not screeners.detectors):
        raise InputError(f"nothing could be trained. {' '.join(summary.lines)}")
    validated = validate(job, extraction, diagnosable, summary, screeners.hits)

    parts = {modality: result.parts for modality, result in validated.items()}
    if mammograms:
        parts["MG"] = replace(parts.get("MG", Parts()), detectors=screeners.detectors, grader=screeners.grader)
    used = pd.concat([cohort.rows.iloc[:0], *(result.marks for result in validated.values()), *screeners.used])
    for modality, kinds in used.groupby("modality")["kind"]:
        parts[str(modality)] = replace(parts[str(modality)], kinds=sorted(set(kinds)))
    model = Model(recipe, parts, frozenset(), frozenset(), out_of_fold(validated)).having_seen(cohort.behind(used))
    searched = Searched()
    if screeners.detectors:
        breasts, trained = known_breasts(job.lake, where, (), window_months), cohort.rows.query("modality == 'MG'")
        diagnoses = validated["MG"].diagnoses if "MG" in validated else Diagnoses()
        searched = train_suspicion(job, extraction, trained, breasts, screeners, diagnoses, summary)
    model = _with_search(model, searched, used)
    with runs.run("train", f"train {name}", parameters(job, recipe, cohort)):
        report(summary, recipe, validated, [hold_out] if hold_out else [])
        log_worst_errors(job, [result.scored for result in validated.values()])
        for kind, searches in screeners.searches.items():
            report_detection(summary, kind, "out of fold", searches)
        if searched.breasts is not None:
            report_ranking(summary, "out of fold", searched.breasts)
        if screeners.graded is not None:
            report_density(summary, "out of fold", screeners.graded)
        announce(summary, name, model, extraction.weights, job.lake)
    return summary


def _with_search(model: Model, searched: Searched, used: pd.DataFrame) -> Model:
    unsearched = used[~used["modality"].isin(searched.frames["modality"])].drop_duplicates("picture")
    frames = [rows.reindex(columns=REFERENCE) for rows in (searched.frames, unsearched) if len(rows)]
    reference = pd.DataFrame([row for rows in frames for row in rows.to_dict("records")], columns=REFERENCE)
    # In an order that says nothing of whose frame a row is.
    model = replace(model, reference=reference.sort_values(REFERENCE, ignore_index=True))
    if searched.breasts is None:
        return model
    fitted = replace(model, suspicion=searched.suspicion, breasts=kept_scores(searched.breasts))
    return fitted.having_seen(images_of(searched.breasts))


def trainable(cohort: Cohort, summary: Summary, needed: bool = True) -> dict[str, pd.DataFrame]:
    """The labelled or masked marks of each modality that has enough for a diagnosis.

    If one is `needed`, labels that give none are a mistake. A lake with no labels at all may still train detectors.
    """
    usable, problems = {}, {}
    for modality, rows in cohort.rows.groupby("modality"):
        if problem := unfit(labelled(rows)):
            problems[modality] = problem
        else:
            usable[str(modality)] = rows[rows.index.isin(labelled(rows).index) | rows["has_mask"]]
    if needed and not usable and len(labelled(cohort.rows)):
        raise InputError("; ".join(f"{modality}: {problem}" for modality, problem in problems.items()))
    summary.lines += [f"No diagnosis was trained for {modality}: {problem}." for modality, problem in problems.items()]
    return usable


def validate(
    job: Job,
    extraction: Extraction,
    usable: dict[str, pd.DataFrame],
    summary: Summary,
    hits: dict[int, Box],
    keep: bool = True,
) -> dict[str, Validated]:
    """Without `keep`, nothing is fitted on all of the marks."""
    if usable:
        summary.lines += extract(job, extraction, on_spark(job.lake, pd.concat(usable), "source", "mark_id")).lines[:1]
    validated = {}
    for modality, marks in usable.items():
        prepared = prepare(job, extraction, marks, hits, summary)
        if problem := unfit(prepared.training_set.marks):
            raise InputError(problem)
        folds = [*sorted(prepared.training_set.marks["fold"].unique()), *([None] if keep else [])]
        results = list(job.each("Validating", partial(fold_task, prepared.training_set, folds), len(folds)))
        aspect = marks["row_spacing_mm"] / marks["column_spacing_mm"]
        stretched = extraction.recipe.features and ((aspect - 1).abs() > 0.05).any()
        parts = Parts(results.pop() if keep else {}, prepared.outliner, needs_spacing=bool(stretched))
        scores, interpreters = zip(*results, strict=True)
        diagnoses = Diagnoses(
            dict(zip((int(fold) for fold in folds if fold is not None), interpreters, strict=True)),
            prepared.fold_outliners,
        )
        validated[modality] = Validated(marks.join(pd.concat(scores)).join(prepared.overlaps), parts, diagnoses)
    return validated


def fold_task(training_set: TrainingSet, folds: Sequence[int | None], index: int) -> Any:
    """The interpreters fitted on all marks; or a fold's results, and what would have diagnosed its detections."""
    fold = folds[index]
    fitted = training_set.fit(without=fold)
    return fitted if fold is None else (training_set.validate(fold, fitted), Parts(fitted).interpreter("detection"))


def out_of_fold(validated: dict[str, Validated]) -> pd.DataFrame:
    if not validated:
        return pd.DataFrame(columns=_SCORES[:9])
    marks = pd.concat([result.scored for result in validated.values()], ignore_index=True)
    marks = marks.assign(
        patient=marks.get("patient", marks["patient_id"]).map(patient_hash), flagged=marks["flagged"].astype(bool)
    )
    return marks[[column for column in _SCORES if column in marks]]


def parameters(job: Job, recipe: Recipe, cohort: Cohort) -> dict[str, Any]:
    versions = {f"lake_{table}_version": job.lake.revision(table) - 1 for table in ("files", "entries", "marks")}
    data = fingerprint(cohort.rows, "frame_inputs", "mark_id", "pathology", "group", "lesion", "breast_density")
    folds = f"one for each {cohort.hold_out}" if cohort.hold_out else "five, by patient"
    return (
        recipe_parameters(recipe)
        | {"data_version": data, "folds": folds, "where": runs.redacted(cohort.where)}
        | versions
    )


def recipe_parameters(recipe: Recipe) -> dict[str, Any]:
    steps = {kind: ", ".join(step.name for step in recipe.steps(kind)) or None for kind in methods.KINDS}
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
        cancers = result.scored.loc[malignant(result.scored), "group"].nunique()
        if cancers / (cancers + 1) < recipe.sensitivity - 1e-9:
            summary.say(
                f"With {cancers} cancers, no threshold can promise over {cancers / (cancers + 1):.0%} of new ones."
            )
    if validated:
        summary.say(f"Thresholds aim at a sensitivity of {recipe.sensitivity:.0%}. Intervals are 95%, over patients.")


def announce(summary: Summary, name: str, model: Model, weights: Path | None, lake: Lake | None = None) -> None:
    """Register the model in the active run, and note in the lake which images the two of them used."""
    version, champion = registry.register(name, model, weights)
    if lake is not None:
        lake.note_use("model", f"{name} version {version}", model.images)
        lake.note_use("run", runs.current().info.run_id, model.images)
    uri = f"models:/{name}@{registry.CHAMPION}" if champion else f"models:/{name}/{version}"
    stays = "" if champion else " The champion stays as it was."
    summary.say(f"Registered {name} version {version}: {uri}.{stays}", version=int(version))
