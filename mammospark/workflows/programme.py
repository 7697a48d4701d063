"""Figures on scored breasts, said in the summary and logged to the active MLflow run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mammospark.analysis.appraisal import subgroups
from mammospark.analysis.programme import LABELS, appraise_programme, discrimination, found_at, studies_of
from mammospark.figures import calibration_plot, roc_plot
from mammospark.learning.metrics import Estimate
from mammospark.tracking import runs
from mammospark.workflows.reporting import record
from mammospark.workflows.summary import Summary, counted, table

_BY_SUBGROUP = {
    "breast_auc": "AUC per breast",
    "study_auc": "AUC per study",
    "found_at_recall_5": "found at 5% recall",
    "set_aside": "set aside",
    "recall_rate": "recalled",
    "recall_sensitivity": "cancers recalled",
    "breast_observed_to_expected": "observed / expected",
}
_COUNTS = ("found_per_1000", "cancers_observed", "cancers_expected")
_STATUSES = ("complete", "partial", "unscored")


def report_ranking(summary: Summary, setting: str, breasts: pd.DataFrame) -> None:
    """How well suspicion ranks them, which holds at any prevalence."""
    _report(summary, setting, breasts, discrimination(breasts))


def report_programme(
    summary: Summary, setting: str, breasts: pd.DataFrame, miss_rate: float, by: Sequence[str] = ()
) -> None:
    _report(summary, setting, breasts, appraise_programme(breasts, miss_rate), miss_rate)
    studies = studies_of(breasts)
    counts = _counts(studies)
    cells = [
        [status, *(f"{counts[f'{what}_{status}']:,}" for what in ("studies", "cancers", "unknown"))]
        for status in _STATUSES
    ]
    summary.lines += table([["studies", "all", "with cancer", "outcome unknown"], *cells])
    summary.figures |= counts
    runs.log_estimates(counts)
    if counts["studies_complete"] < len(studies):
        summary.say("No partial or unscored study is set aside, and a cancer in an unscored one counts as missed.")
    if apart := int((~studies["fair"] & studies["study_cancer"].notna()).sum()):
        summary.say(
            f"Rates and expected cancers leave out {apart:,} labelled studies, which would raise the prevalence: "
            "they have no outcomes, or are too recent for the healthy ones to be known."
        )
    if breasts["p_malignant"].isna().all():
        summary.say("The model is not calibrated, so it expects no number of cancers and has no recall threshold.")

    known = studies[studies["fair"]].dropna(subset="study_cancer")
    if known["study_cancer"].any():
        runs.log_figure(_recall_plot(f"Studies, {setting}", known), "recall.png")
    if len(calibrated := breasts.dropna(subset=["p_malignant", "cancer"])):
        truth = calibrated["cancer"] == 1
        plot = calibration_plot(f"Breasts, {setting}", truth, calibrated["p_malignant"], calibrated["group"])
        runs.log_figure(plot, "breast_calibration.png")
    if by:
        _report_subgroups(summary, breasts, miss_rate, by)


def _report(
    summary: Summary, setting: str, breasts: pd.DataFrame, estimates: dict[str, Estimate], miss_rate: float = 0
) -> None:
    known = breasts.dropna(subset=["suspicion", "cancer"])
    cancers, patients = int(known["cancer"].sum()), known["group"].nunique()
    summary.say(f"Breasts, {setting}: {len(known):,} ({cancers:,} with cancer) of {counted(patients, 'patient')}")
    digits = {name: ".1f" if name in _COUNTS else ".3f" for name in LABELS if name in estimates}
    summary.lines += table(
        [[LABELS[name].format(miss_rate=miss_rate), f"{estimates[name]:{spec}}"] for name, spec in digits.items()]
    )
    record(summary, estimates, "")
    counts = {"breasts": len(known), "breasts_malignant": cancers, "breast_patients": patients}
    summary.figures |= counts
    runs.log_estimates(counts)
    if "breast_auc" in estimates:
        curve = {f"AUC {estimates['breast_auc']}": (known["cancer"] == 1, known["suspicion"])}
        runs.log_figure(roc_plot(f"Breasts, {setting}", curve), "breast_roc.png")


def _counts(studies: pd.DataFrame) -> dict[str, int]:
    kinds = {"studies": True, "cancers": studies["study_cancer"] == 1, "unknown": studies["study_cancer"].isna()}
    return {
        f"{what}_{status}": int(((studies["status"] == status) & among).sum())
        for status in _STATUSES
        for what, among in kinds.items()
    }


def _report_subgroups(summary: Summary, breasts: pd.DataFrame, miss_rate: float, by: Sequence[str]) -> None:
    flat = []
    for column in by:
        ordered, cells = breasts.sort_values(f"by {column}"), []
        groups = {
            str(value): (_counts(studies_of(rows)), appraise_programme(rows, miss_rate))
            for value, rows in ordered.groupby(subgroups(ordered[f"by {column}"]), sort=False)
        }
        shown = {name: title for name, title in _BY_SUBGROUP.items() if any(name in one[1] for one in groups.values())}
        for value, (counts, estimates) in groups.items():
            studies = "/".join(str(counts[f"studies_{status}"]) for status in _STATUSES)
            cancers = sum(counts[f"cancers_{status}"] for status in _STATUSES)
            cells.append([value, studies, str(cancers), *(str(estimates.get(name, "undefined")) for name in shown)])
            record(summary, {f"{name}_{column}_{value}": estimates[name] for name in shown if name in estimates}, "")
            ends = {
                f"{name}{end}": number
                for name, estimate in estimates.items()
                for end, number in zip(("", "_low", "_high"), astuple(estimate), strict=True)
            }
            flat.append({"column": column, "value": value} | counts | ends)
        summary.lines += table([[f"by {column}", "/".join(_STATUSES), "cancers", *shown.values()], *cells])
    runs.log_rows("breast_subgroups.csv", pd.DataFrame(flat))


def _recall_plot(title: str, studies: pd.DataFrame) -> Figure:
    cancer, everyone = studies["study_cancer"] == 1, np.ones(len(studies))
    rates = np.linspace(0, 0.3, 61)
    figure = Figure((5.5, 5.5), dpi=110, layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="share of studies recalled", ylabel="share of cancers found")
    axes.step(rates, [found_at(rate, cancer, studies["suspicion"])(everyone) for rate in rates], where="post")
    if studies["recalled"].any():
        axes.plot(
            studies["recalled"].mean(), studies.loc[cancer, "recalled"].mean(), "o", label="the model's threshold"
        )
        axes.legend(loc="lower right")
    axes.set_ylim(-0.01, 1.01)
    axes.grid(alpha=0.25)
    return figure
