"""Which studies a report draws and lists. Only their number, and not the lake's, bounds what the driver holds."""

from __future__ import annotations

import hashlib
from itertools import chain, zip_longest

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.analysis.model import Model
from mammospark.lake.worklist import reject_counts
from mammospark.records import attempt
from mammospark.review import wording
from mammospark.review.rows import study_from
from mammospark.review.studies import Contents, Listing
from mammospark.stages.stage import Row
from mammospark.workflows.job import Job

MOST_CANCERS = 500
MOST_LISTED = 200
"""Of the incomplete studies, and of the flagged ones."""
_SEED = 0
_SCORES = ("suspicion", "p_marked")


def triage(job: Job, studies: DataFrame, top: int, sample: int, used: Row | None) -> Contents:
    """`studies` is as `lake.worklist.studies` gives it, for the model that was `used`."""
    doubtful = F.size("flags") > 0
    counts = studies.agg(F.count("*"), F.count_if("missed"), F.count_if("incomplete"), F.count_if(doubtful))
    [(total, missed, incomplete, flagged)] = counts.collect()
    incomplete_rows = _first(_ranked(studies.where("incomplete")), min(incomplete, MOST_LISTED))
    flagged_rows = _first(_ranked(studies.where(doubtful)), min(flagged, MOST_LISTED))
    flags = studies.select(F.explode("flags").alias("flag")).groupBy("flag").count().collect() if flagged else []
    drawn = _chosen(studies, total, top, sample)
    _label_trained(job, used, [*(row for row, _ in drawn), *incomplete_rows, *flagged_rows])
    return Contents(
        # Delta's own identifier of a table lasts through every job, and every move of the lake.
        lake_key=hashlib.sha256(str(job.lake.snapshots["files"].metadata().id).encode()).hexdigest()[:16],
        model=None if used is None else _named(used),
        worklist=Listing(tuple(study_from(row, listed) for row, listed in drawn), total),
        missed=missed,
        incomplete=Listing(tuple(map(study_from, incomplete_rows)), incomplete),
        flagged=Listing(tuple(map(study_from, flagged_rows)), flagged),
        flags=dict(sorted(flags)),
        rejects=reject_counts(job.lake, wording.CAUSES, wording.OTHER_CAUSE),
    )


def _named(used: Row) -> str:
    return f"{used['name']} version {used['version']}" if used["version"] else f"the recipe {used['name']}, untrained"


def _chosen(studies: DataFrame, total: int, top: int, sample: int) -> list[tuple[Row, str]]:
    """From the most suspicious down, each with the reason why it is drawn."""
    # A suspicion and a mark's probability are on different scales, so a lake with both gives the top of each in turn.
    searched = _first(_ranked(studies.where("suspicion IS NOT NULL")), min(top, total))
    marked = _first(_ranked(studies.where("suspicion IS NULL AND p_marked IS NOT NULL")), min(top, total))
    chosen = {row["study"]: (row, "top") for row in [*filter(None, chain(*zip_longest(searched, marked)))][:top]}
    cancers = studies.where("missed OR (unjudged AND suspicion IS NOT NULL)")
    worst = cancers.orderBy(F.desc("missed"), F.asc_nulls_last("suspicion"), "p_marked", "study")
    shuffled = studies.orderBy(F.xxhash64("study", F.lit(_SEED)), "study")
    for listed, rest, most in (("cancer", worst, MOST_CANCERS), ("sample", shuffled, sample)):
        wanted = min(most, total - len(chosen))
        new = [row for row in _first(rest, wanted and wanted + len(chosen)) if row["study"] not in chosen]
        chosen |= {row["study"]: (row, listed) for row in new[:wanted]}

    def rank(row: Row) -> list[object]:
        return [*(1 if row[score] is None else -row[score] for score in _SCORES), row["study"]]

    return sorted(chosen.values(), key=lambda one: rank(one[0]))


def _ranked(studies: DataFrame) -> DataFrame:
    return studies.orderBy(*map(F.desc, _SCORES), "study")


def _first(rows: DataFrame, most: int) -> list[Row]:
    return [row.asDict(recursive=True) for row in rows.limit(most).collect()] if most else []


def _label_trained(job: Job, used: Row | None, rows: list[Row]) -> None:
    """The lake knows it of breasts that were searched. For those with only marks the model is asked, if at hand."""
    unknown = [row for row in rows if row["trained_on"] is None and row["p_marked"] is not None]
    if unknown and used and used["version"] and isinstance(model := attempt(_registered, job, used), Model):
        images = pd.DataFrame(unknown).explode("image_ids").rename(columns={"image_ids": "image_id"})
        seen = model.trained_on(images.reset_index(drop=True)).groupby(images.index.to_numpy()).any()
        for row, trained_on in zip(unknown, seen.tolist(), strict=True):
            row["trained_on"] = trained_on


def _registered(job: Job, used: Row) -> Model | None:
    """None if another store's model has taken its name."""
    from mammospark.tracking.registry import resolve  # MLflow takes seconds to import

    registered = resolve(f"models:/{used['name']}/{used['version']}", job.scratch)
    return registered.model if registered.id == used["method"] else None
