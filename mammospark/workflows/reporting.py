"""Figures on scored marks, said in the summary and logged to the active MLflow run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import pandas as pd

from mammospark.analysis.appraisal import LABELS, by_subgroup, malignant
from mammospark.analysis.breasts import density_class
from mammospark.figures import calibration_plot, froc_plot, roc_plot
from mammospark.learning.froc import RATES, Froc, Search
from mammospark.learning.metrics import Estimate, bootstrap, kappa_of
from mammospark.tracking import runs
from mammospark.tracking.card import MODALITIES as MODALITIES
from mammospark.workflows.summary import Summary, counted, table


def prefixes(modalities: Sequence[str]) -> dict[str, str]:
    """Modalities are never pooled, since their prevalences differ. A single one's metrics have plain names.

    A model that diagnoses both keeps its prefixes where it is judged on one, so that its runs compare.
    """
    several = len({*modalities, *runs.diagnosed_modalities()}) > 1
    return {modality: f"{modality.lower()}_" if several else "" for modality in modalities}


def record(summary: Summary, estimates: Mapping[str, Estimate], prefix: str) -> None:
    named = {f"{prefix}{name}": estimate for name, estimate in estimates.items()}
    runs.log_estimates(named)
    for name, estimate in named.items():
        summary.figures |= dict(zip((name, f"{name}_low", f"{name}_high"), astuple(estimate), strict=True))


def report_diagnosis(
    summary: Summary,
    title: str,
    marks: pd.DataFrame,
    estimates: dict[str, Estimate],
    prefix: str,
    by: Sequence[str] = (),
) -> None:
    cancers, patients = int(malignant(marks).sum()), marks["group"].nunique()
    summary.say(f"{title}: {counted(len(marks), 'mark')} ({cancers:,} malignant) of {counted(patients, 'patient')}")
    summary.lines += table([[label, f"{estimates[name]}"] for name, label in LABELS.items() if name in estimates])
    record(summary, estimates, prefix)
    runs.log_estimates({f"{prefix}marks": len(marks), f"{prefix}malignant": cancers, f"{prefix}patients": patients})
    if 0 < cancers < len(marks):
        curve = {f"AUC {estimates['auc']}": (malignant(marks), marks["p_malignant"])}
        threshold = 1 - estimates["specificity"].value, estimates["sensitivity"].value
        runs.log_figure(roc_plot(title, curve, threshold), f"{prefix}roc.png")
    plot = calibration_plot(title, malignant(marks), marks["p_malignant"], marks["group"])
    runs.log_figure(plot, f"{prefix}calibration.png")
    if by:
        _report_subgroups(summary, by_subgroup(marks, by), prefix)


def _report_subgroups(summary: Summary, groups: pd.DataFrame, prefix: str) -> None:
    shown = ["marks", "malignant", "auc", "sensitivity", "specificity"]
    for column, rows in groups.groupby("column", sort=False):
        cells = [[row["value"], *(str(row[name]) for name in shown)] for _, row in rows.iterrows()]
        summary.lines += table([[f"by {column}", "marks", "malignant", "AUC", "sensitivity", "specificity"], *cells])
    record(summary, {f"auc_{row['column']}_{row['value']}": row["auc"] for _, row in groups.iterrows()}, prefix)
    flat = groups.copy()
    for name in groups.columns[[isinstance(cell, Estimate) for cell in groups.iloc[0]]]:
        flat[[name, f"{name}_low", f"{name}_high"]] = pd.DataFrame(map(astuple, groups[name]), groups.index)
    runs.log_rows(f"{prefix}subgroups.csv", flat)


def report_detection(summary: Summary, kind: str, setting: str, searches: Sequence[Search]) -> None:
    marked = sum(len(search.marks) for search in searches)
    if not marked:
        return
    froc, title = Froc(searches), f"Detection, {setting}"
    estimates = {rate: froc.sensitivity(rate) for rate in RATES}
    summary.say(f"{title}: {counted(marked, f'{kind} mark')} on {counted(len(searches), 'image')}")
    for_rates = [(rate, one, froc.threshold(rate)) for rate, one in estimates.items()]
    summary.lines += table(
        [[f"found at {r:g} false marks per image", f"{one}", f"confidence >= {c:.3f}"] for r, one, c in for_rates]
    )
    record(summary, {f"found_at_{rate:g}": one for rate, one in estimates.items()}, f"{kind}_")
    runs.log_figure(froc_plot(f"{title}: {kind}", froc), f"{kind}_froc.png")


def report_density(summary: Summary, setting: str, frames: pd.DataFrame) -> None:
    def kappa(grades: pd.Series) -> Estimate:
        return bootstrap(kappa_of(frames["breast_density"], density_class(grades)), frames["group"])

    together = kappa(frames.groupby("study")["density_grade"].transform("mean"))
    alone = kappa(frames["density_grade"])
    summary.say(f"Breast density, {setting}: linearly weighted kappa on {counted(len(frames), 'image')}")
    summary.lines += table([["from a study's views together", f"{together}"], ["from each view alone", f"{alone}"]])
    record(summary, {"density_kappa": together, "density_kappa_per_view": alone}, "")
