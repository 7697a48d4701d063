"""The figures by which a screening programme judges a model, from breasts as `outcomes.judged` gives them."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaincinv

from mammospark.analysis.outcomes import representative, usable, verdicts
from mammospark.learning.calibration import log_odds
from mammospark.learning.metrics import Estimate, Statistic, Weights, auc, bootstrap, ratio, share, tally_of

RECALL_RATES = (0.02, 0.05, 0.1, 0.2)
MISS_RATE = 0.02
LABELS = {
    "breast_auc": "AUC per breast",
    "breast_auc_against_benign": "  malignant against benign",
    "breast_auc_against_normal": "  malignant against normal",
    "study_auc": "AUC per study",
    **{
        f"found_at_recall_{rate * 100:g}": f"cancers found if {rate:.0%} of studies are recalled"
        for rate in RECALL_RATES
    },
    "set_aside": "studies that could be set aside, missing at most {miss_rate:.1%} of cancers",
    "recall_rate": "studies recalled at the model's threshold",
    "recall_sensitivity": "  share of cancers among them",
    "recall_ppv": "  share of them with a cancer",
    "found_per_1000": "  cancers found per 1,000 studies",
    "cancers_observed": "cancers observed",
    "cancers_expected": "cancers expected",
    "breast_observed_to_expected": "observed over expected",
}


def studies_of(breasts: pd.DataFrame) -> pd.DataFrame:
    """A study is as suspicious as its worse breast, and `complete` only if each breast is.

    Where a subgroup holds only one of its breasts, that breast stands for it.
    """
    whole = breasts.groupby("study")["sides"].transform("size") == breasts["sides"]
    rows = breasts.assign(
        study_cancer=breasts["study_cancer"].where(whole, breasts["cancer"]),
        complete=breasts["status"] == "complete",
        recalled=breasts["recalled"].eq(True),
        fair=representative(breasts),
    )
    rules = {"suspicion": "max", "complete": "all", "recalled": "any", "fair": "all", "study_cancer": "max"}
    studies = rows.groupby("study").agg(rules | {"group": "first"})
    status = np.select([studies["complete"], studies["suspicion"].notna()], ["complete", "partial"], "unscored")
    return studies.assign(status=status)


def discrimination(breasts: pd.DataFrame) -> dict[str, Estimate]:
    known = breasts.dropna(subset=["suspicion", "cancer"])
    cancer, studies = known["cancer"] == 1, studies_of(breasts).dropna(subset=["suspicion", "study_cancer"])
    compared = {"breast_auc": known}
    if known["benign"].any() and (~cancer & ~known["benign"]).any():
        compared |= {"breast_auc_against_benign": known[cancer | known["benign"]]}
        compared |= {"breast_auc_against_normal": known[~known["benign"]]}
    compared["study_auc"] = studies.assign(cancer=studies["study_cancer"])
    return {
        name: auc(rows["cancer"] == 1, rows["suspicion"], rows["group"])
        for name, rows in compared.items()
        if rows["cancer"].nunique() == 2
    }


def workload(breasts: pd.DataFrame, miss_rate: float = MISS_RATE) -> dict[str, Estimate]:
    """An unscored study is never recalled, and only a complete one is ever set aside. All of them count."""
    studies = studies_of(breasts).query("fair").dropna(subset="study_cancer")
    cancer, patients, estimates = studies["study_cancer"] == 1, studies["group"], {}
    if studies.empty:
        return {}
    if cancer.any():
        for rate in RECALL_RATES:
            found = found_at(rate, cancer, studies["suspicion"])
            estimates[f"found_at_recall_{rate * 100:g}"] = bootstrap(found, patients, patients[cancer].nunique())
        spared = set_aside(miss_rate, cancer, studies["suspicion"].where(studies["complete"]))
        estimates["set_aside"] = bootstrap(spared, patients)
    if breasts["p_malignant"].notna().any():
        recalled = studies["recalled"]
        found_share = share(cancer & recalled, patients)
        estimates |= {
            "recall_rate": share(recalled, patients),
            "recall_sensitivity": share(recalled, patients, among=cancer),
            "recall_ppv": share(cancer, patients, among=recalled),
            "found_per_1000": Estimate(*(1000 * value for value in vars(found_share).values())),
        }
    return estimates


def found_at(rate: float, cancer: ArrayLike, suspicion: ArrayLike) -> Statistic:
    """The share of cancers among the most suspicious studies, up to this share of all. NaN is never recalled.

    >>> found_at(0.5, [1, 0, 1, 0], [0.9, 0.8, np.nan, 0.1])(np.ones(4))
    0.5
    """
    scores = np.nan_to_num(np.asarray(suspicion, float), nan=-np.inf)
    tally, scored = tally_of(cancer, scores), np.isfinite(np.unique(scores))[::-1]

    def statistic(weights: Weights) -> float:
        cancers, others = (counts[::-1] for counts in tally(weights))
        recalled = scored & (np.cumsum(cancers + others) <= rate * weights.sum() + 1e-9)
        return ratio(cancers[recalled].sum(), cancers.sum())

    return statistic


def set_aside(miss_rate: float, cancer: ArrayLike, suspicion: ArrayLike) -> Statistic:
    """The share of all studies that are least suspicious and hold at most this share of the cancers. NaN never is.

    >>> set_aside(0, [1, 0, 0, 0], [0.5, 0.1, np.nan, 0.6])(np.ones(4))
    0.25
    """
    scores = np.nan_to_num(np.asarray(suspicion, float), nan=np.inf)
    tally, scored = tally_of(cancer, scores), np.isfinite(np.unique(scores))

    def statistic(weights: Weights) -> float:
        cancers, others = tally(weights)
        spared = scored & (np.cumsum(cancers) <= miss_rate * cancers.sum() + 1e-9)
        return ratio((cancers + others)[spared].sum(), weights.sum()) if cancers.any() else np.nan

    return statistic


def observed_and_expected(breasts: pd.DataFrame) -> dict[str, Estimate]:
    """In breasts that have a `p_malignant`. A cancer of unknown side counts once, against the chance of either side."""
    rows = breasts[usable(breasts) & representative(breasts) & breasts["p_malignant"].notna()]
    if rows.empty:
        return {}
    cases = verdicts(rows)
    cancer, chance = cases.cancer.astype(float), cases.chance(log_odds(rows["p_malignant"]))
    patients = rows["group"].groupby(cases.case).first()
    observed, expected = (
        bootstrap(lambda drawn: drawn @ cancer, patients),
        bootstrap(lambda drawn: float(drawn @ chance), patients),
    )
    # Resampling a handful of cancers understates their spread, so the interval is at least Poisson's exact one.
    low = min(observed.low, float(gammaincinv(observed.value, 0.025)) if observed.value else 0.0)
    observed = Estimate(observed.value, low, max(observed.high, float(gammaincinv(observed.value + 1, 0.975))))
    relative = Estimate(*(value / expected.value for value in vars(observed).values()))
    return {"cancers_observed": observed, "cancers_expected": expected, "breast_observed_to_expected": relative}


def appraise_programme(breasts: pd.DataFrame, miss_rate: float = MISS_RATE) -> dict[str, Estimate]:
    """Every figure of `LABELS` that these breasts allow."""
    return discrimination(breasts) | workload(breasts, miss_rate) | observed_and_expected(breasts)
