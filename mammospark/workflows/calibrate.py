"""`calibrate`: a breast's chance of cancer and a recall threshold for one population. It reads no pixels."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from mammospark.analysis.model import Model
from mammospark.analysis.outcomes import WINDOW_MONTHS, representative, usable, verdicts
from mammospark.analysis.programme import studies_of
from mammospark.learning.calibration import log_odds, logistic_fit
from mammospark.learning.recall import Recall
from mammospark.learning.suspicion import Sightings
from mammospark.records import InputError, WrongCall
from mammospark.tracking import runs
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.cases import images_of, known_breasts, seen_by, with_scores
from mammospark.workflows.cohort import fingerprint
from mammospark.workflows.job import Job
from mammospark.workflows.score import combine_breasts
from mammospark.workflows.summary import Summary, counted
from mammospark.workflows.train import announce, recipe_parameters

SENSITIVITY = 0.9
LEAST_CANCERS = 3
LEAST_BREASTS = 20
_MOST_WITH_CANCER = 0.5


def calibrate(
    job: Job,
    registered: RegisteredModel,
    where: str | None = None,
    prevalence: float | None = None,
    sensitivity: float | None = None,
    recall_rate: float | None = None,
    window_months: int = WINDOW_MONTHS,
) -> Summary:
    """On the scored breasts of patients that are new to the model. `prevalence` is a share of breasts."""
    if sensitivity and recall_rate:
        raise WrongCall("a threshold aims at --sensitivity or at --recall-rate, not at both")
    summary, sensitivity = Summary(), sensitivity or SENSITIVITY
    scored = _unseen_scores(job, registered, where, window_months, summary)
    known = scored[usable(scored) & (prevalence is not None or representative(scored))]
    cases = verdicts(known)
    cancers, others = int(cases.cancer.sum()), int((~cases.cancer).sum())
    if cancers >= LEAST_CANCERS and others >= LEAST_BREASTS:
        if prevalence is None and not scored["followed"].any() and len(known) < 0.9 * len(scored):
            raise InputError(
                f"only {len(known):,} of {counted(len(scored), 'breast')} have a label, and none comes from outcomes, "
                "so their share of cancers is not the population's: ingest outcomes, or state --prevalence"
            )
        women = scored.groupby("patient")[["followed", "study_cancer"]].max()
        followed = women[women["followed"]]
        selected = followed["study_cancer"].eq(1).mean() > _MOST_WITH_CANCER and len(followed) < 0.9 * len(women)
        if prevalence is None and selected:
            raise InputError(
                f"outcomes cover {len(followed):,} of {counted(len(women), 'patient')}, and most of those have "
                "cancer, so they are not the population's: add a follow_up_end for the others, or state --prevalence"
            )
        used, recall = known, Recall.fit(known["suspicion"].to_numpy(), cases, sensitivity, prevalence)
        weighted = f", weighted to a prevalence of {prevalence:.2%}" if prevalence else ""
        summary.say(f"Calibrated on {counted(len(known), 'breast')} with {counted(cancers, 'cancer')}{weighted}.")
        if unknown := len(scored) - len(known):
            summary.say(f"Left out {counted(unknown, 'breast')} whose outcome is not known, or not yet.")
        if cancers < 50:
            summary.say(f"With so few, expected cancers may be off by a factor of {2.72 ** (2 / cancers**0.5):.1f}.")
        if not recall_rate and cancers / (cancers + 1) < sensitivity - 1e-9:
            summary.say(f"No threshold can promise over {cancers / (cancers + 1):.0%} of new cancers.")
    elif prevalence is not None and len(scored) >= LEAST_BREASTS:
        slope = _slope(registered.model)
        used, recall = scored, Recall.matching(scored["suspicion"].to_numpy(), slope, prevalence, sensitivity)
        summary.say(
            f"Calibrated so that {counted(len(scored), 'breast')} have a mean p_malignant of {prevalence:.2%}. "
            "They must be a fair sample of the population; no outcome has checked the result."
        )
    else:
        raise InputError(
            f"too few cases: of {counted(len(scored), 'scored breast')} new to the model, {cancers} are known to have "
            f"cancer and {others} not to. Outcomes need {LEAST_CANCERS} and {LEAST_BREASTS}; "
            f"--prevalence needs {LEAST_BREASTS} breasts and no outcomes"
        )
    if recall_rate:
        recall = recall.recalling(recall_rate, scored["suspicion"].to_numpy(), pd.factorize(scored["study"])[0])
    # Some cancers do not show. To reach those, a threshold would have to recall every breast.
    clear = float(registered.model.suspicion(Sightings.of([[[]]]))[0]) * (1 + 1e-9)
    if recall.threshold < clear:
        recall = replace(recall, threshold=clear)
        summary.say("The aim is out of reach: it would take recalling breasts with no detection, and those never are.")
    rate = float((studies_of(scored)["suspicion"] >= recall.threshold).mean())
    aim = f"a recall rate of {recall_rate:.1%}" if recall_rate else f"{sensitivity:.0%} of cancers"
    summary.say(
        f"The threshold, a suspicion of {recall.threshold:.4g}, aims at {aim} and recalls {rate:.1%} of these studies."
    )

    model = descendant(registered).calibrated(recall, images_of(used))
    about: dict[str, object] = {
        "from_version": registered.version,
        "where": runs.redacted(where),
        "window_months": window_months,
    }
    about |= {
        "prevalence": prevalence,
        "target_recall_rate": recall_rate,
        "target_recall_sensitivity": None if recall_rate else sensitivity,
    }
    about["data_version"] = fingerprint(used, "breast", "suspicion", "cancer")
    with runs.run("calibrate", f"calibrate {registered.name}", recipe_parameters(model.recipe) | about):
        figures = {f"breast_{name}": value for name, value in vars(recall).items()}
        figures |= {"calibration_breasts": len(used), "calibration_cancers": cancers, "calibration_recall_rate": rate}
        runs.log_estimates(figures)
        summary.figures |= figures
        announce(summary, registered.name, model, registered.weights, job.lake)
    summary.say("`score` with the new version reads no pixels again. Judge it with `evaluate`, on other patients.")
    summary.say("`run` uses it once you name it with --model, or once `promote` has judged it on other patients.")
    return summary


def descendant(registered: RegisteredModel) -> Model:
    """The start of a model that differs only in what it makes of the frames' results."""
    return replace(registered.model.uncalibrated(), same_frames=(*registered.model.same_frames, registered.id))


def _unseen_scores(
    job: Job, registered: RegisteredModel, where: str | None, window_months: int, summary: Summary
) -> pd.DataFrame:
    lake, model = job.lake, registered.model
    if "MG" not in model.parts or not model.parts["MG"].detectors:
        raise InputError(f"{registered} has no detector for mammograms, so it gives breasts no score to calibrate")
    rows = known_breasts(lake, where, (), window_months)
    if rows.empty:
        raise (
            WrongCall(f"no mammogram matches --where {where}")
            if where
            else InputError("the lake has no mammogram with a patient_id")
        )
    seen = seen_by(lake, rows, [model.uncalibrated()])
    if seen.all():
        raise InputError(f"{registered} trained on all of these patients, and its scores flatter them; use others")
    if seen.any():
        patients = rows.loc[seen, "group"].nunique()
        summary.say(f"Left out {counted(patients, 'patient')} that the model trained on.", patients_left_out=patients)
    combine_breasts(job, registered)
    rows = with_scores(lake, registered.id, rows[~seen])
    if unscored := int(rows["suspicion"].isna().sum()):
        summary.say(f"Left out {counted(unscored, 'breast')} with no score.")
    if unscored == len(rows):
        raise InputError(
            f"{registered} has scored none of these breasts; `calibrate` reads no pixels, so `score` first"
        )
    return rows.dropna(subset="suspicion")


def _slope(model: Model) -> float:
    """How fast the odds of cancer rose with suspicion in validation, kept moderate: it is carried to other women."""
    if model.breasts.empty or model.breasts["cancer"].nunique() < 2:
        return 1.0
    known = model.breasts.dropna(subset="cancer")
    targets = known["cancer"].to_numpy() * 0.98 + 0.01
    slope = logistic_fit(log_odds(known["suspicion"]), targets, targets * 0 + 1)[0]
    return min(max(slope, 0.5), 2.0)
