import numpy as np
import pandas as pd
from scipy.special import expit, logit

from mammospark.analysis.drift import drift
from mammospark.analysis.promotion import judge


def cases(seed, old, new, patients=400, score="p_malignant"):
    """Two views each. `old` and `new` are how far each model's scores put cancers from the rest."""
    random, malignant = np.random.default_rng(seed), np.arange(2 * patients) // 2 % 2 == 1
    noise = np.repeat(random.normal(size=(2, patients)), 2, axis=1)
    scores = {score: expit(old * malignant + noise[0]), f"new_{score}": expit(new * malignant + noise[1])}
    return pd.DataFrame({"group": np.arange(2 * patients) // 2, "malignant": malignant} | scores)


def test_only_a_better_candidate_is_supported():
    assert judge({"marks": cases(0, 1, 2)}).supported
    assert not judge({"marks": cases(0, 2, 1)}).supported
    assert sum(judge({"marks": cases(seed, 1, 1, 60)}).supported for seed in range(20)) <= 2


def test_a_gain_on_one_task_buys_no_loss_on_another():
    assert "US marks is lower" in judge({"MG marks": cases(0, 1, 2), "US marks": cases(1, 2, 1.4)}).why


def test_a_margin_accepts_a_candidate_that_is_shown_to_be_nearly_as_good():
    alike = cases(0, 2, 2, 1500)
    assert not judge({"marks": alike}).supported
    assert judge({"marks": alike}, margin=0.05).supported
    assert not judge({"marks": alike.head(60)}, margin=0.05).supported


def test_a_candidate_cannot_win_by_leaving_cases_out_or_on_a_handful():
    rows = cases(0, 1, 3)
    assert "too few" in judge({"marks": rows.head(20)}).why
    rows.loc[:40, "new_p_malignant"] = np.nan
    assert "no score to 41" in judge({"marks": rows}).why


def test_a_calibrated_version_is_judged_by_its_probabilities():
    rows = cases(0, 2, 2, score="suspicion")
    right = expit(2 * logit(rows["suspicion"]) - 2)  # Bayes' rule for two unit normals, 2 apart
    rows = rows.assign(new_suspicion=rows["suspicion"], p_malignant=np.nan)
    assert judge({"breasts": rows.assign(new_p_malignant=right)}).supported
    assert not judge({"breasts": rows.assign(new_p_malignant=right / 2)}).supported
    assert judge({"breasts": rows.assign(p_malignant=right / 2, new_p_malignant=right)}).supported
    assert not judge({"breasts": rows.assign(p_malignant=right, new_p_malignant=right / 2)}).supported


def test_drift_is_the_largest_gap_between_the_two_distributions():
    same = {"modality": "MG", "device": "A", "row_spacing_mm": 0.07, "confidence": np.nan, "detections": 3}
    reference = pd.DataFrame(same | {"dense_percent": np.arange(100.0)})
    assert not any(drift(reference, reference).figures.values())
    found = drift(reference, reference.assign(dense_percent=np.arange(40.0, 140), device=["A", "A", "A", "B"] * 25))
    assert round(found.figures["drift_mg_dense_percent"], 9) == 0.4
    assert found.figures["drift_mg_new_devices"] == 0.25
    assert len(found.remarks) == 2
