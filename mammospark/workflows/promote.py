"""`promote`: move the alias `champion`, if patients that neither model has seen support it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from mammospark.analysis.outcomes import WINDOW_MONTHS
from mammospark.analysis.promotion import judge, paired
from mammospark.lake.store import Store
from mammospark.records import InputError, WrongCall
from mammospark.tracking import runs
from mammospark.tracking.registry import CHAMPION, RegisteredModel, resolve
from mammospark.workflows.cases import labelled_breasts, labelled_marks
from mammospark.workflows.job import Job
from mammospark.workflows.reporting import record
from mammospark.workflows.score import score
from mammospark.workflows.summary import Summary, counted, table


def promote(
    job: Job,
    candidate: RegisteredModel,
    where: str | None = None,
    margin: float = 0,
    window_months: int = WINDOW_MONTHS,
) -> Summary:
    """With a `margin`, it is enough that the candidate's AUC is shown to be no further below the champion's."""
    uri, summary = f"models:/{candidate.name}@{CHAMPION}", Summary()
    champion = resolve(uri, job.scratch)
    if champion.id == candidate.id:
        raise WrongCall(f"{candidate} is the champion already; name another version, such as /latest")
    if lacking := sorted(champion.model.parts.keys() - candidate.model.parts.keys()):
        raise InputError(f"{candidate} cannot replace the champion, as it never saw the modality {lacking[0]}")
    with _keeping_the_last_model(job.lake):
        for registered in (candidate, champion):
            summary.lines += score(job, registered, where).lines[:1]
    pairs, images = _pairs(job, champion, candidate, where, window_months)
    verdict = judge(pairs, margin)

    about = {"model": candidate.name, "model_version": candidate.version, "model_id": candidate.id}
    about |= {"champion_version": champion.version, "margin": str(margin), "where": runs.redacted(where)}
    with runs.run("promote", f"promote {candidate}", about) as run_id, runs.connected() as client:
        job.lake.note_use("run", run_id, images)
        for name, cases in pairs.items():
            whose = f"{int(cases['malignant'].sum()):,} malignant) of {counted(cases['group'].nunique(), 'patient')}"
            summary.say(f"New to both models: {len(cases):,} {name} ({whose}.")
        record(summary, verdict.estimates, "")
        rows = [[name.replace("_", " ").replace("auc", "AUC"), f"{one:.4f}"] for name, one in verdict.estimates.items()]
        summary.lines += table(rows)
        if verdict.supported:
            if resolve(uri, job.scratch).id != champion.id:
                raise InputError("the champion was changed meanwhile; run this again, to compare with the new one")
            client.set_registered_model_alias(candidate.name, CHAMPION, str(candidate.version))
        decision = f"Promoted {candidate}" if verdict.supported else f"Did not promote {candidate}"
        summary.say(f"{decision} over version {champion.version}: {verdict.why}.", promoted=int(verdict.supported))
        runs.log_estimates({"promoted": int(verdict.supported)})
        runs.set_tags({runs.DESCRIPTION: summary.lines[-1]})
    if verdict.supported:
        summary.say(
            "The next `run` scores with it; `mammospark export changes` then lists the breasts that moved most."
        )
        if champion.model.recall and not candidate.model.recall:
            summary.say("It is not calibrated, so its breasts have no p_malignant until `mammospark calibrate`.")
    return summary


@contextmanager
def _keeping_the_last_model(lake: Store) -> Iterator[None]:
    """Exports and reports show the model that was last used, which a trial must not change."""
    last = lake.last_used("model")
    try:
        yield
    finally:
        if last is not None:
            lake.use(**last)


def _pairs(
    job: Job, champion: RegisteredModel, candidate: RegisteredModel, where: str | None, window_months: int
) -> tuple[dict[str, pd.DataFrame], set[str]]:
    """The labelled cases that are new to both, by kind, and their images."""
    lake, both = job.lake, (champion, candidate)
    models = [one.model for one in both]
    marks = paired(*(labelled_marks(lake, one.id, models, where) for one in both), key="mark_id")
    pairs, images = {f"{modality} marks": own for modality, own in marks.groupby("modality")}, set(marks["image_id"])
    if "MG" in champion.model.parts and champion.model.parts["MG"].detectors:
        breasts = paired(*(labelled_breasts(lake, one.id, models, where, window_months) for one in both), key="breast")
        pairs = ({"breasts": breasts} if len(breasts) else {}) | pairs
        images |= set(breasts["image_ids"].explode().dropna())
    return pairs, images
