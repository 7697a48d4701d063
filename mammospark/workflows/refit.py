"""`train --from`: the breast score fitted again on local labels, over an existing model's detectors and diagnosis."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd
from pyspark.sql import functions as F

from mammospark.analysis.outcomes import WINDOW_MONTHS
from mammospark.lake.breasts import breast_work
from mammospark.records import InputError
from mammospark.stages.scoring import sightings
from mammospark.tracking import registry, runs
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.calibrate import descendant
from mammospark.workflows.cases import images_of, known_breasts, seen_by
from mammospark.workflows.cohort import fingerprint, on_spark
from mammospark.workflows.job import Job
from mammospark.workflows.programme import report_ranking
from mammospark.workflows.score import score
from mammospark.workflows.summary import Summary, counted
from mammospark.workflows.suspicion import fit_suspicion, kept_scores, sample_of, trainable_breasts
from mammospark.workflows.train import announce, recipe_parameters

MOST_BREASTS = 50_000


def refit(
    job: Job, name: str, parent: RegisteredModel, where: str | None = None, window_months: int = WINDOW_MONTHS
) -> Summary:
    """The parent scores what it has not yet. Its own patients stay out, as its detections on them flatter it."""
    registry.check_name(name)
    lake, summary = job.lake, Summary()
    if "MG" not in parent.model.parts or not parent.model.parts["MG"].detectors:
        raise InputError(f"{parent} has no detector for mammograms, so there is nothing to fit a breast's score on")
    rows = trainable_breasts(lake, known_breasts(lake, where, (), window_months))
    seen = seen_by(lake, rows, [parent.model.uncalibrated()])
    if seen.any():
        summary.say(f"Left out {counted(rows.loc[seen, 'group'].nunique(), 'patient')} that {parent} trained on.")
    rows = sample_of(rows[~seen], MOST_BREASTS)
    if rows.empty:
        raise InputError(f"no breast here has a label and is new to {parent}; ingest outcomes")
    summary.extend(score(job, parent, where))

    work = breast_work(lake, parent.id).join(F.broadcast(on_spark(lake, rows, "breast")), "breast")
    searched = work.select("breast", "image_ids", "views").orderBy("breast").toArrow()
    rows = searched.drop_columns("views").to_pandas().merge(rows)
    suspicion, rows = fit_suspicion(sightings(searched["views"].combine_chunks()), rows)

    held = pd.concat([parent.model.breasts, kept_scores(rows)], ignore_index=True)
    model = replace(descendant(parent).having_seen(images_of(rows)), suspicion=suspicion, breasts=held)
    about = {"from_model": parent.name, "from_version": parent.version, "window_months": window_months}
    about |= {"data_version": fingerprint(rows, "breast", "cancer", "group"), "where": runs.redacted(where)}
    with runs.run("train", f"train {name}", recipe_parameters(model.recipe) | about | {"folds": "five, by patient"}):
        summary.say(f"Fitted the breast score on top of {parent}, whose other parts stay as they are.")
        report_ranking(summary, "out of fold", rows)
        announce(summary, name, model, parent.weights, lake)
    return summary
