from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from mammospark.analysis.outcomes import judged
from mammospark.formats.outcomes import OPINION

ROUNDS = [date(2016, 3, 1), date(2018, 3, 1), date(2020, 3, 1)]
END = date(2023, 1, 1)
COLUMNS = "patient study_id study_date laterality result label_source diagnosis_date follow_up_end reason revision"


def breasts_of(patient="a", rounds=ROUNDS):
    return [
        {"patient": patient, "study": f"{patient}{n}", "study_id": f"s{n}", "study_date": day, "laterality": side}
        for n, day in enumerate(rounds)
        for side in "LR"
    ]


def judge(outcomes, breasts=None, pathology=None, **options):
    blank = dict.fromkeys(COLUMNS.split()) | {"patient": "a", "revision": 1}
    rows = pd.DataFrame([blank | row for row in outcomes], columns=COLUMNS.split(), dtype=object)
    breasts = pd.DataFrame(breasts or breasts_of()).assign(pathology=pathology)
    return judged(breasts, rows.astype({"revision": int}), **options)


def spelled(rows):
    """For each round: the left breast, the right one and the study, as + (cancer), - or ?."""
    signs = rows[["cancer", "study_cancer"]].map(lambda value: "?" if np.isnan(value) else "-+"[int(value)])
    return " ".join("".join(own["cancer"]) + own["study_cancer"].iloc[0] for _, own in signs.groupby(rows["study"]))


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([{"follow_up_end": END}], "--- --- ---"),
        ([{"follow_up_end": date(2021, 3, 1)}], "--- --- ---"),
        ([{"follow_up_end": date(2021, 2, 28)}], "--- --- ???"),
        ([{"result": "normal", "follow_up_end": date(2019, 1, 1)}], "--- ??? ???"),
        ([{"diagnosis_date": date(2018, 6, 1), "laterality": "L", "follow_up_end": END}], "--- +-+ ???"),
        ([{"diagnosis_date": date(2018, 6, 1), "laterality": "L"}], "--- +?+ ???"),
        ([{"diagnosis_date": date(2018, 6, 1), "laterality": "B"}], "--- +++ ???"),
        ([{"diagnosis_date": date(2018, 6, 1), "follow_up_end": END}], "--- ??+ ???"),
        ([{"diagnosis_date": date(2018, 3, 1), "laterality": "R"}], "--- ?++ ???"),
        ([{"diagnosis_date": date(2019, 3, 1), "laterality": "R"}], "--- -++ ???"),
        ([{"diagnosis_date": date(2019, 3, 2), "laterality": "R"}], "--- --- ???"),
        ([{"diagnosis_date": date(2018, 6, 1), "result": "benign", "follow_up_end": END}], "--- --- ---"),
        ([{"result": "malignant", "study_id": "s1", "laterality": "L"}], "??? +?+ ???"),
        ([{"result": "malignant", "study_id": "s1", "laterality": "L", "follow_up_end": END}], "--- +-+ ???"),
        ([{"result": "normal", "study_date": ROUNDS[2]}], "??? ??? ---"),
        ([{"result": "benign", "study_id": "s0", "laterality": "R"}], "?-? ??? ???"),
        ([{"result": "malignant", "follow_up_end": END}], "??? ??? ???"),
        ([{"result": "normal"}], "??? ??? ???"),
        ([{"follow_up_end": END}, {"reason": "an unreadable date"}], "??? ??? ???"),
        ([{"follow_up_end": END}, {"reason": OPINION}], "--- --- ---"),
        ([{"follow_up_end": END, "patient": "b"}], "??? ??? ???"),
        ([{"result": "malignant", "study_id": "s0"}, {"result": "benign", "study_id": "s0"}], "??+ ??? ???"),
        (
            [{"result": "malignant", "study_id": "s0"}, {"result": "benign", "study_id": "s0", "revision": 2}],
            "--- ??? ???",
        ),
    ],
)
def test_what_outcomes_say_of_three_rounds(outcomes, expected):
    assert spelled(judge(outcomes)) == expected


def test_the_window_is_the_one_stated():
    outcome = {"diagnosis_date": date(2019, 9, 1), "laterality": "L", "follow_up_end": END}
    assert spelled(judge([outcome], window_months=24)) == "--- +-+ ???"


def test_a_study_with_no_date_takes_a_result_but_no_dates():
    undated = breasts_of(rounds=[None])
    assert spelled(judge([{"result": "malignant", "laterality": "R", "diagnosis_date": END}], undated)) == "?++"
    assert spelled(judge([{"result": "normal"}], undated)) == "---"
    assert spelled(judge([{"diagnosis_date": END, "follow_up_end": END}], undated)) == "???"
    assert spelled(judge([{"follow_up_end": END}], undated)) == "???"


def test_a_biopsy_in_a_manifest_counts_with_or_without_outcomes():
    pathology = ["benign", "normal", "malignant", None, None, None]
    assert spelled(judge([], pathology=pathology)) == "--- +?+ ???"
    assert spelled(judge([{"follow_up_end": END}], pathology=pathology)) == "--- +-+ ???"


def test_a_cancer_too_recent_for_any_healthy_study_to_be_known_does_not_count_towards_prevalence():
    outcome = {"diagnosis_date": date(2020, 4, 1), "laterality": "L", "follow_up_end": date(2020, 6, 1)}
    rows = judge([outcome])
    assert spelled(rows) == "--- --- +?+"
    assert rows["fair"].tolist() == [True] * 4 + [False] * 2


def test_a_random_registry_is_read_as_by_hand():
    random, breasts, outcomes, expected = np.random.default_rng(0), [], [], []
    for woman in map(str, range(300)):
        end, diagnosed = (ROUNDS[0] + timedelta(int(days)) for days in random.integers(-100, 2200, 2))
        ill, side = random.random() < 0.5, random.choice(["L", "R"])
        outcomes.append({"patient": woman, "follow_up_end": end})
        outcomes += [{"patient": woman, "diagnosis_date": diagnosed, "laterality": side}] if ill else []
        for breast in breasts_of(woman):
            day = breast["study_date"]
            due = day.replace(year=day.year + 1)
            if ill and diagnosed < day:
                expected.append(np.nan)
            elif ill and diagnosed <= due and side == breast["laterality"]:
                expected.append(1)
            else:
                expected.append(0 if max(end, diagnosed if ill else end) >= due else np.nan)
            breasts.append(breast)
    np.testing.assert_array_equal(judge(outcomes, breasts)["cancer"], expected)
