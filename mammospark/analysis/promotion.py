"""Whether a paired comparison supports replacing a champion by a candidate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from mammospark.learning.metrics import Estimate, auc_difference, bootstrap, mean_of, ratio
from mammospark.learning.validation import shortage

TOLERANCE = 0.01
"""How far one AUC may fall while another rises."""
MOST_UNSCORED = 0.01
"""The share of the champion's cases that a candidate may fail on."""


@dataclass(frozen=True)
class Verdict:
    supported: bool
    why: str
    estimates: dict[str, Estimate]


def paired(champion: pd.DataFrame, candidate: pd.DataFrame, *, key: str) -> pd.DataFrame:
    """The champion's cases, with the candidate's scores as `new_...`, which are null where it gave none."""
    scores = candidate.columns.intersection(["suspicion", "p_malignant"])
    return champion.join(candidate.set_index(key)[scores].add_prefix("new_"), on=key)


def judge(pairs: Mapping[str, pd.DataFrame], margin: float = 0) -> Verdict:
    """`pairs` are `paired` cases by name, with their `group` and `malignant`. Breasts rank by `suspicion`."""
    gains, complete = {}, {}
    for name, cases in pairs.items():
        score = "suspicion" if "suspicion" in cases else "p_malignant"
        complete[name] = rows = cases.dropna(subset=f"new_{score}")
        if (lost := len(cases) - len(rows)) > MOST_UNSCORED * len(cases):
            return Verdict(False, f"it gives no score to {lost:,} of the champion's {len(cases):,} {name}", {})
        if not shortage(rows["group"], rows["malignant"]):
            gains[name] = auc_difference(rows["malignant"], rows[f"new_{score}"], rows[score], rows["group"])
    if not gains:
        return Verdict(False, "too few patients with and without cancer are new to both models", {})

    estimates = {f"auc_gain_on_{name}": gain for name, gain in gains.items()}
    if margin and all(gain.low > -margin for gain in gains.values()):
        return Verdict(True, f"no AUC is lower by more than the margin of {margin:g}", estimates)
    if worse := [name for name, gain in gains.items() if gain.value < -TOLERANCE]:
        return Verdict(False, f"its AUC on {worse[0]} is lower", estimates)
    if better := [name for name, gain in gains.items() if gain.low > 0]:
        return Verdict(True, f"its AUC on {better[0]} is higher", estimates)
    same = all(gain.low == gain.high == 0 for gain in gains.values())
    if same and "breasts" in gains and complete["breasts"]["new_p_malignant"].notna().all():
        return _by_calibration(complete["breasts"], estimates)
    return Verdict(False, "no AUC is shown to be higher", estimates)


def _by_calibration(breasts: pd.DataFrame, estimates: dict[str, Estimate]) -> Verdict:
    """`calibrate` changes no ranking, so its versions are judged by their probabilities."""
    truth, old, new = (breasts[name].to_numpy(float) for name in ("malignant", "p_malignant", "new_p_malignant"))
    if breasts["p_malignant"].isna().any():
        observed = bootstrap(lambda weights: ratio(weights @ truth, weights @ new), breasts["group"])
        holds = observed.low <= 1 <= observed.high
        why = f"it ranks alike, and the cancers that it expects {'agree' if holds else 'disagree'} with those observed"
        return Verdict(holds, why, estimates | {"observed_to_expected": observed})
    gain = bootstrap(mean_of((old - truth) ** 2 - (new - truth) ** 2), breasts["group"])
    why = f"it ranks alike, and its probabilities are {'' if gain.low > 0 else 'not shown to be '}nearer the outcomes"
    return Verdict(gain.low > 0, why, estimates | {"brier_gain_on_breasts": gain})
