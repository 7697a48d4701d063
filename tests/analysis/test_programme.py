import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from mammospark.analysis.programme import appraise_programme


def programme(*studies):
    """Each study as (left suspicion, right suspicion, the cancer's side or "?" or None, the left breast's status)."""
    rows = [
        {
            "study": f"s{n}",
            "breast": f"s{n}{side}",
            "group": f"w{n}",
            "suspicion": score,
            "study_cancer": float(bool(ill)),
        }
        | {"cancer": np.nan if ill == "?" else float(ill == side), "unsided": ill == "?"}
        | {"status": "unscored" if np.isnan(score) else status if side == "L" else "complete"}
        for n, (left, right, ill, status) in enumerate(studies)
        for side, score in zip("LR", (left, right), strict=True)
    ]
    table = pd.DataFrame(rows).assign(benign=False, followed=True, fair=True, sides=2)
    return table.assign(p_malignant=table["suspicion"] / 2, recalled=table["suspicion"] >= 0.5)


def test_a_small_programme_gives_the_figures_worked_out_by_hand():
    breasts = programme(
        (0.9, 0.1, "L", "complete"),
        (0.2, 0.4, "?", "complete"),
        (np.nan, np.nan, "R", "unscored"),
        (0.6, 0.1, None, "complete"),
        (0.1, 0.1, None, "partial"),
        *[(0.1, 0.2, None, "complete")] * 5,
    )
    figures = appraise_programme(breasts, miss_rate=0)
    expected = (0.9 + 0.1 + 0.6 + 0.1 + 0.2 + 5 * 0.3) / 2 + 1 - 0.9 * 0.8
    assert {name: estimate.value for name, estimate in figures.items()} == pytest.approx(
        {"breast_auc": 1, "study_auc": 13 / 14, "set_aside": 0.5}
        | {"found_at_recall_2": 0, "found_at_recall_5": 0, "found_at_recall_10": 1 / 3, "found_at_recall_20": 1 / 3}
        | {"recall_rate": 0.2, "recall_sensitivity": 1 / 3, "recall_ppv": 0.5, "found_per_1000": 100}
        | {"cancers_observed": 2, "cancers_expected": expected, "breast_observed_to_expected": 2 / expected}
    )
    assert figures["cancers_observed"].high == pytest.approx(chi2.ppf(0.975, 6) / 2)
    assert appraise_programme(breasts, miss_rate=0.34)["set_aside"].value == pytest.approx(0.7)


def test_a_subgroup_of_one_side_is_not_charged_with_the_other_sides_cancers():
    breasts = programme((0.9, 0.1, "L", "complete"), (0.1, 0.8, "R", "complete"), (0.2, 0.2, None, "complete"))
    assert appraise_programme(breasts[::2])["recall_sensitivity"].value == 1


def test_with_no_cancer_there_is_no_auc_but_still_an_expectation():
    figures = appraise_programme(programme(*[(0.1, 0.1, None, "complete")] * 10))
    assert "breast_auc" not in figures
    assert figures["cancers_observed"].low == 0
    assert figures["cancers_expected"].value == pytest.approx(1)
