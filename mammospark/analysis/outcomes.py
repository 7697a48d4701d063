"""Which breasts and studies held a cancer, from a programme's outcomes and the manifests' pathology."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mammospark.formats.outcomes import BOTH, OPINION
from mammospark.learning.suspicion import Verdicts

WINDOW_MONTHS = 12
_DATES = ["study_date", "diagnosis_date", "follow_up_end"]


def judged(breasts: pd.DataFrame, outcomes: pd.DataFrame, window_months: int = WINDOW_MONTHS) -> pd.DataFrame:
    """`breasts` has all of each `patient`'s, with `study`, `study_id`, `study_date`, `laterality` and `pathology`.

    It gains `cancer` and `study_cancer`, each 1, 0 or NaN, and:

    - `unsided`: the study's cancer may be in this breast;
    - `benign`: it has no cancer, and a lesion that was found to be benign;
    - `followed`: the patient has outcomes;
    - `sides`: how many breasts its study has;
    - `fair`: it is no cancer that is known only because cancers are known sooner than their absence.
    """
    window = pd.DateOffset(months=window_months)
    rows = breasts.assign(date=pd.to_datetime(breasts["study_date"]), row=np.arange(len(breasts)))
    rounds = rows["study_date"].astype(str).where(rows["date"].notna(), rows["study"])
    rows = rows.assign(due=rows["date"] + window, single=rounds.groupby(rows["patient"]).transform("nunique") == 1)
    outcomes = _current(outcomes)
    own = rows[["row", "patient", "study_id", "date", "due", "laterality", "single"]]
    told = _told(own.merge(outcomes, on="patient", suffixes=("_seen", "")))
    told = told.reindex(rows["row"], fill_value=False).astype(bool).set_axis(rows.index)

    def in_study(holds: pd.Series) -> pd.Series:
        return holds.groupby(rows["study"], dropna=False).transform("any")

    positive = told["positive"] | (rows["pathology"] == "malignant")
    unsided = told["unsided"] & ~in_study(positive)
    negative = told["cleared"] | (told["watched"] & ~told["clouded"] & ~_near_a_biopsy(rows))
    negative = negative.where(told["followed"], rows["pathology"].isin(["benign", "normal"]))
    negative &= ~positive & ~told["faulty"] & ~(unsided & ~told["cleared_by_side"])
    found = in_study(positive | told["somewhere"])
    horizon = outcomes["follow_up_end"].max()
    return breasts.assign(
        cancer=np.select([positive, negative], [1.0, 0.0], np.nan),
        study_cancer=np.select([found, ~in_study(~negative)], [1.0, 0.0], np.nan),
        unsided=unsided & ~negative,
        benign=negative & (told["benign"] | (rows["pathology"] == "benign")),
        followed=told["followed"],
        sides=rows.groupby("study", dropna=False)["row"].transform("size"),
        fair=~((rows["due"] > horizon) & in_study(told["dated_hit"])),
    )


def _current(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Dates add up over tables. A later table's bare result corrects an earlier one's."""
    rows = outcomes[outcomes["reason"] != OPINION].reset_index(drop=True)
    rows = rows.assign(**{column: pd.to_datetime(rows[column]) for column in _DATES})
    results = rows[rows["result"].notna() & rows["diagnosis_date"].isna()]
    about = results.groupby(["patient", "study_id", "study_date", "laterality"], dropna=False)["revision"]
    rows = rows.drop(results.index[results["revision"] < about.transform("max")])
    return rows.assign(outcome=rows.index)


def _told(pairs: pd.DataFrame) -> pd.DataFrame:
    """What any of her outcomes says of each breast. `pairs` has each of them with each of her breasts."""
    date, due, diagnosed, result = pairs["date"], pairs["due"], pairs["diagnosis_date"], pairs["result"]
    by_id = pairs["study_id"].notna() & (pairs["study_id_seen"].notna() | pairs["study_date"].isna())
    by_date = (pairs["study_date"] == date).where(pairs["study_date"].notna(), pairs["single"])
    this_study = (pairs["study_id"] == pairs["study_id_seen"]).where(by_id, by_date).astype(bool)
    sided = pairs["laterality"].notna() & (pairs["laterality_seen"].notna() | (pairs["laterality"] == BOTH))
    this_side = pairs["laterality"].isin([BOTH]) | pairs["laterality"].isna()
    this_side |= pairs["laterality"] == pairs["laterality_seen"]

    dated = diagnosed.notna() & date.notna()
    meant = (dated & (date <= diagnosed) & (diagnosed <= due)) | (~dated & this_study)
    cancer = (result == "malignant") | (diagnosed.notna() & (result != "benign"))
    hit = cancer & meant & (dated | (result == "malignant"))
    # A cancer with no date of its own has that of its study.
    onset = diagnosed.fillna(pairs["study_date"]).fillna(
        date.where(this_study).groupby(pairs["outcome"]).transform("min")
    )
    cleared = result.isin(["benign", "normal"]) & ~cancer & meant & this_side
    cleared &= ~(pairs["follow_up_end"] < due) | (pairs["label_source"] == "biopsy")
    watched = (pairs["follow_up_end"] >= due) | (cancer & (diagnosed >= due))
    said = {
        "followed": pairs["row"].notna(),
        "faulty": pairs["reason"].notna(),
        "somewhere": hit,
        "dated_hit": hit & dated,
        "positive": hit & sided & this_side,
        "unsided": hit & ~sided,
        "cleared": cleared,
        "cleared_by_side": cleared & sided,
        "benign": cleared & (result == "benign"),
        "watched": watched & (this_side | cancer),
        # After a diagnosis a study is no longer screening, and shows a known or treated cancer.
        "clouded": cancer & (onset.isna() | (onset < date) | ((onset <= due) & (this_side | ~sided))),
    }
    return pd.DataFrame(said).groupby(pairs["row"]).any()


def _near_a_biopsy(rows: pd.DataFrame) -> pd.Series:
    """A manifest's malignant pathology speaks against follow-up that knows of no cancer: for later studies, too."""
    first = rows["date"].where(rows["pathology"] == "malignant").groupby(rows["patient"]).transform("min")
    return rows["date"] > first


def usable(breasts: pd.DataFrame) -> pd.Series:
    """Those that have a score, and a label of their own or with their study."""
    return breasts["suspicion"].notna() & (breasts["cancer"].notna() | breasts["unsided"])


def verdicts(breasts: pd.DataFrame, among: pd.Series | bool = True) -> Verdicts:
    """For breasts that are all `usable`."""
    cases = pd.factorize(breasts["study"].where(breasts["unsided"], breasts["breast"]))[0]
    return Verdicts.of(cases, (breasts["cancer"] == 1) | breasts["unsided"], among)


def representative(breasts: pd.DataFrame) -> pd.Series:
    """Those whose share of cancers stands for their population's. Beside outcomes, marks are mostly on cancers."""
    return breasts["fair"] & (breasts["followed"] | ~breasts["followed"].any())
