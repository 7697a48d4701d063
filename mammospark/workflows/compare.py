"""`compare`: several recipes on the same folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from functools import reduce
from itertools import combinations

import pandas as pd

from mammospark.analysis.appraisal import malignant, per_lesion
from mammospark.analysis.interpretation import learner_for
from mammospark.analysis.recipe import Recipe
from mammospark.figures import roc_plot
from mammospark.learning.metrics import auc, auc_difference
from mammospark.records import InputError, WrongCall
from mammospark.tracking import runs
from mammospark.workflows.cohort import training_cohort
from mammospark.workflows.extract import Extraction
from mammospark.workflows.job import Job
from mammospark.workflows.reporting import MODALITIES, prefixes, record
from mammospark.workflows.summary import Summary, counted, table
from mammospark.workflows.train import parameters, report, trainable, validate


def compare(job: Job, recipes: Sequence[Recipe], where: str | None = None, hold_out: str | None = None) -> Summary:
    """One MLflow run, with a child for each recipe. No model is registered."""
    names = [recipe.name for recipe in recipes]
    if len(set(names)) < max(len(names), 2):
        raise WrongCall(f"name two or more recipes, each with a name of its own, not: {', '.join(names)}")
    for recipe in recipes:
        learner_for(recipe)
    summary = Summary()
    cohort = training_cohort(job.lake, summary, where, hold_out)
    usable = trainable(cohort, summary)
    if not usable:
        raise InputError(" ".join(summary.lines))
    shared = {key: parameters(job, recipes[0], cohort)[key] for key in ("data_version", "folds", "where")}
    with runs.run("compare", f"compare {', '.join(names)}", shared | {"recipes": ", ".join(names)}) as run_id:
        job.lake.note_use("run", run_id, cohort.rows["image_id"])
        results = {}
        for recipe in recipes:
            own = Summary()
            try:
                validated = validate(job, Extraction.of(job, recipe), usable, own, {}, keep=False)
            except InputError as error:
                summary.say(f"Left out {recipe.name}: {error}")
                summary.failure = f"{recipe.name} could not be validated: {error}"
                continue
            summary.lines += [f"{recipe.name}: {line}" for line in own.lines]
            with runs.run("validate", recipe.name, parameters(job, recipe, cohort)):
                report(own, recipe, validated, [hold_out] if hold_out else [])
            results[recipe.name] = validated
        for modality, prefix in prefixes(sorted({modality for one in results.values() for modality in one})).items():
            scored = {name: validated[modality].scored for name, validated in results.items()}
            _report_pairs(summary, MODALITIES[modality], scored, prefix)
    return summary


def _report_pairs(summary: Summary, title: str, scored: dict[str, pd.DataFrame], prefix: str) -> None:
    common = reduce(pd.Index.intersection, (marks.index for marks in scored.values()))
    scored = {name: marks.loc[common] for name, marks in scored.items()}
    marks = next(iter(scored.values()))
    truth, patients = malignant(marks), marks["group"]
    aucs = {name: auc(truth, own["p_malignant"], patients) for name, own in scored.items()}
    lesions = {name: per_lesion(own) for name, own in scored.items()}
    lesion_aucs = {name: auc(malignant(own), own["lesion_p_malignant"], own["group"]) for name, own in lesions.items()}
    ranked = sorted(scored, key=lambda name: -aucs[name].value)
    differences = {
        (better, worse): auc_difference(truth, scored[better]["p_malignant"], scored[worse]["p_malignant"], patients)
        for better, worse in combinations(ranked, 2)
    }

    summary.say(
        f"{title}, out of fold: the same {counted(len(marks), 'mark')} of {counted(patients.nunique(), 'patient')}"
    )
    behind = {worse: f"{difference}" for (better, worse), difference in differences.items() if better == ranked[0]}
    rows = [[name, f"{aucs[name]}", f"{lesion_aucs[name]}", behind.get(name, "")] for name in ranked]
    summary.lines += table([["recipe", "AUC per image", "AUC per lesion", f"behind {ranked[0]}, paired"], *rows])
    record(summary, {f"auc_{name}": one for name, one in aucs.items()}, prefix)
    record(summary, {f"lesion_auc_{name}": one for name, one in lesion_aucs.items()}, prefix)
    record(summary, {f"auc_{a}_minus_{b}": one for (a, b), one in differences.items()}, prefix)
    pairs = [{"first": a, "second": b} | asdict(one) for (a, b), one in differences.items()]
    runs.log_rows(f"{prefix}paired_differences.csv", pd.DataFrame(pairs))
    curves = {f"{name}: {aucs[name]}": (truth, scored[name]["p_malignant"]) for name in ranked}
    runs.log_figure(roc_plot(f"{title}, out of fold", curves), f"{prefix}roc.png")
