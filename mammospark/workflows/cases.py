"""Breasts and marks with what is known of them, and which of their patients a model has seen."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.analysis import methods
from mammospark.analysis.model import Model
from mammospark.analysis.outcomes import WINDOW_MONTHS, judged
from mammospark.lake.breasts import WHOSE, breasts, members
from mammospark.lake.findings import findings
from mammospark.lake.selection import subjects
from mammospark.lake.spark import Lake
from mammospark.learning.folds import linked_patients
from mammospark.records import WrongCall
from mammospark.workflows.cohort import grouped, labelled, selected

SCORES = ["status", "suspicion", "p_malignant", "recalled"]
_OUTCOME = "patient, study_id, study_date, laterality, result, label_source, diagnosis_date, follow_up_end"


def known_breasts(
    lake: Lake, where: str | None = None, by: Sequence[str] = (), window_months: int = WINDOW_MONTHS
) -> pd.DataFrame:
    """A row for each mammographed breast of a named patient, as `outcomes.judged` gives it, labelled or not.

    It has the `group` that splits go by, her first `image_id`, and the columns `by`. A breast matches `where` if one of
    its images or marks does. One that has only unread files goes with the rest of its study.
    """
    for column in set(by) - set(subjects(lake, None, by).columns):
        raise WrongCall(methods.unknown("column", column, subjects(lake, "true").columns))
    views = members(lake).where("patient IS NOT NULL")
    marked = F.when(F.col("mark_id").isNotNull() & ~F.col("by_reader"), "lesion")
    stated = F.array(F.coalesce("pathology", "image_pathology", marked), "image_pathology")
    told = subjects(lake).select("source", "frame", F.array_compact(stated).alias("said"))
    rows = views.join(told, ["source", "frame"], "left")
    said = F.flatten(F.collect_list("said"))
    # A mark with no pathology may be the cancer.
    worst = [F.when(F.array_contains(said, word), word) for word in ("malignant", "lesion", "benign", "normal")]
    facts = [F.min(name).alias(name) for name in (*WHOSE, "modality", "image_id")]
    rows = rows.groupBy("breast").agg(*facts, F.coalesce(*worst).alias("pathology"))
    if where or by:
        rows = rows.join(_chosen(lake, views, where, by), "breast", "left")
    table = rows.toArrow().to_pandas().sort_values("breast", ignore_index=True)

    outcomes = lake.table_of(f"SELECT {_OUTCOME}, reason, revision FROM {{matched_outcomes}} WHERE namesakes = 1")
    table = judged(table, pd.DataFrame(outcomes.to_pydict(), dtype=object).astype({"revision": int}), window_months)
    if where:
        chosen = table["chosen"].eq(True)
        table = table[chosen | (table["image_id"].isna() & table["study"].isin(table.loc[chosen, "study"]))]
    table = table[table["modality"] != "US"].drop(columns="chosen", errors="ignore")
    return table.assign(group=_groups(lake, table["patient"]))


def _chosen(lake: Lake, views: DataFrame, where: str | None, by: Sequence[str]) -> DataFrame:
    values = subjects(lake, where, by).select("source", "frame", *(F.col(name).alias(f"by {name}") for name in by))
    rows = views.select("source", "frame", "breast").join(values, ["source", "frame"])
    return rows.groupBy("breast").agg(
        F.lit(True).alias("chosen"), *(F.min(f"by {name}").alias(f"by {name}") for name in by)
    )


def _groups(lake: Lake, patients: pd.Series) -> pd.Series:
    """The patient, or one name for all who share an image with her."""
    shared = lake.table_of(
        "SELECT DISTINCT patient, image_id FROM {images} WHERE patient IS NOT NULL AND image_id IN "
        "(SELECT image_id FROM {images} GROUP BY image_id HAVING min(patient) <> max(patient))"
    ).to_pydict()
    if not shared["patient"]:
        return patients
    linked = dict(zip(shared["patient"], linked_patients(shared["patient"], shared["image_id"]), strict=True))
    return patients.map(linked).fillna(patients)


def seen_by(lake: Lake, rows: pd.DataFrame, models: Iterable[Model]) -> pd.Series:
    """Which rows are of a patient whom one of the models has seen, by name or by any image of hers in this lake."""
    seen = pd.Series(False, rows.index)
    for model in (model for model in models if model.patients or model.images):
        images = lake.from_arrow(pa.table({"image_id": pa.array(sorted(model.images), pa.string())}))
        shown = lake["images"].join(images, "image_id", "semi").select("patient").distinct().toArrow()["patient"]
        seen |= model.trained_on(rows) | rows["patient"].isin(shown.drop_null().to_pylist())
    return rows["group"].isin(rows.loc[seen, "group"])


def with_scores(lake: Lake, model_id: str, rows: pd.DataFrame) -> pd.DataFrame:
    """`known_breasts` with the model's `SCORES`, and their `image_ids`."""
    return rows.merge(breasts(lake, model_id).select("breast", *SCORES, "image_ids").toArrow().to_pandas())


def labelled_breasts(
    lake: Lake,
    model_id: str,
    unseen_by: Iterable[Model] = (),
    where: str | None = None,
    window_months: int = WINDOW_MONTHS,
) -> pd.DataFrame:
    """`breast`, `group`, `malignant` and `suspicion` of those that the model has scored, for a paired comparison."""
    rows = known_breasts(lake, where, (), window_months)
    rows = with_scores(lake, model_id, rows[~seen_by(lake, rows, unseen_by)]).dropna(subset=["cancer", "suspicion"])
    return rows.assign(malignant=rows["cancer"] == 1)[["breast", "group", "malignant", *SCORES, "image_ids"]]


def labelled_marks(
    lake: Lake, model_id: str, unseen_by: Iterable[Model] = (), where: str | None = None
) -> pd.DataFrame:
    """`mark_id`, `modality`, `group`, `malignant` and `p_malignant` of those that the model has diagnosed."""
    columns = ["mark_id", "image_id", "modality", "group", "malignant", "p_malignant"]
    if not lake.query("SELECT mark_id FROM {marks} WHERE pathology IN ('benign', 'malignant') LIMIT 1"):
        return pd.DataFrame(columns=columns)
    rows = grouped(labelled(selected(lake, where)))
    results = findings(lake, model_id).where("origin = 'marked' AND p_malignant IS NOT NULL")
    rows = rows[~seen_by(lake, rows, unseen_by)].merge(
        results.select("source", "mark_id", "p_malignant").toArrow().to_pandas()
    )
    return rows.assign(malignant=rows["pathology"] == "malignant")[columns]


def images_of(rows: pd.DataFrame) -> pd.DataFrame:
    """Breasts that have `image_ids`, as `Model.having_seen` takes them."""
    return rows[["patient", "patient_id", "image_ids"]].explode("image_ids").rename(columns={"image_ids": "image_id"})
