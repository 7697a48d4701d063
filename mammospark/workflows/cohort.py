"""The marks that a model trains or is judged on, with their patients and folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from mammospark.analysis import methods
from mammospark.analysis.appraisal import SITE, malignant
from mammospark.lake.selection import subjects
from mammospark.lake.spark import Lake
from mammospark.lake.tables import ABOUT_MARK, BOX
from mammospark.learning.folds import assign_folds, folds_by_value, linked_patients
from mammospark.records import InputError, WrongCall
from mammospark.workflows.summary import Summary, counted

_NO_PATIENT = (
    "{} no patient_id, as on {}. Views of one woman on both sides of a split would flatter the results: "
    "add a patient_id column to the manifest, or leave them out with --where 'patient_id IS NOT NULL'"
)


def labelled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["mark_id"].notna() & rows["pathology"].isin(["benign", "malignant"])]


def selected(
    lake: Lake, where: str | None, columns: Sequence[str] = (), unmarked: bool = False, required: bool = True
) -> pd.DataFrame:
    """The narrow rows of `subjects`, for marks, and with `unmarked` for frames that have none but a label.

    A box that only readers drew is an opinion. It neither teaches nor judges, and its frame counts as having none.
    """
    rows = subjects(lake, where, [*SITE, *columns])
    for column in columns:
        if column not in rows.columns:
            raise WrongCall(methods.unknown("column", column, subjects(lake, "true").columns))
    rows = _without_readers(rows)
    keys = lake["marked"].select("source", "mark_id", "inputs", "inputs_and_reading", "lesion", "place")
    frames = lake["pictures"].select("source", "frame", F.col("inputs").alias("frame_inputs"))
    told = "mark_id IS NOT NULL" + (" OR pathology IS NOT NULL OR breast_density IS NOT NULL" if unmarked else "")
    rows = rows.where(told).join(keys, ["source", "mark_id"], "left").join(frames, ["source", "frame"])
    table = rows.toArrow().to_pandas()
    if table.empty and not required:
        return table.assign(picture=None)
    if table.empty:
        raise (
            WrongCall(f"no mark matches --where {where}")
            if where
            else InputError("the lake has no marks; ingest a manifest, or with outcomes alone use `train --from MODEL`")
        )
    if "collection" not in table:
        table["collection"] = table["manifest"].map(lambda path: str(PurePath(path).parent), na_action="ignore")
    table["picture"] = table["image_id"] + "/" + table["frame"].astype(str)
    # Of an image's copies, the one about which most is known stands for it.
    known = table[["patient", "modality", "row_spacing_mm"]].isna()
    order = table.assign(gaps=known @ [4, 2, 1]).sort_values(["picture", "mark_id", "gaps", "source"]).index
    return table.loc[order].reset_index(drop=True)


def _without_readers(rows: DataFrame) -> DataFrame:
    drawn = F.col("by_reader").eqNullSafe(True)
    blank = {name: F.when(~drawn, F.col(name)) for name in ("mark_id", *BOX, *ABOUT_MARK)}
    blank |= {"pathology": F.when(drawn, F.col("image_pathology")).otherwise(F.col("pathology"))}
    blank |= {"has_mask": ~drawn & F.col("has_mask")}
    marked = F.bool_or(~drawn).over(Window.partitionBy("source", "frame"))
    return rows.withColumn("kept", ~drawn | ~marked).where("kept").drop("kept").withColumns(blank)


def grouped(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each mark or bare frame, with its `group`: the patient, and any who share an image with her."""
    distinct = rows.drop_duplicates(["picture", "mark_id"])
    nameless = distinct[distinct["patient"].isna()]
    if len(nameless):
        who = counted(nameless["image_id"].nunique(), "image")
        raise InputError(
            _NO_PATIENT.format(f"{who} {'has' if who == '1 image' else 'have'}", nameless["source"].iloc[0])
        )
    named = rows[rows["patient"].notna()]
    if named.empty:
        return distinct.assign(group=None)
    groups = pd.Series(linked_patients(named["patient"], named["image_id"]), named.index)
    return distinct.assign(group=groups)


@dataclass(frozen=True)
class Cohort:
    rows: pd.DataFrame
    """Marks with a label or a mask, and for screening each labelled mammogram, with their `group` and `fold`."""
    copies: pd.DataFrame
    """Each `patient` and `image_id` by `group`, with those whose only part in training is a copy of another's image."""
    where: str | None
    hold_out: str | None

    def behind(self, used: pd.DataFrame) -> pd.DataFrame:
        """The patients of these rows' groups, and the rows' own images, as `Model.having_seen` takes them."""
        patients = self.copies[self.copies["group"].isin(used["group"])]
        return patients.assign(image_id=patients["image_id"].where(patients["image_id"].isin(used["image_id"])))


def training_cohort(
    lake: Lake, summary: Summary, where: str | None = None, hold_out: str | None = None, screening: bool = False
) -> Cohort:
    """Five folds by patient, or one for each value of the column `hold_out`."""
    everything = selected(lake, where, [hold_out] if hold_out else [], unmarked=screening)
    useful = everything.index.isin(labelled(everything).index) | everything["has_mask"]
    everything = everything[useful | (screening & (everything["modality"] == "MG"))]
    if everything.empty:
        raise InputError("no mark has a pathology of benign or malignant; add a pathology column to the manifest")
    rows = grouped(everything)
    rows = _without_test_split(lake, rows, everything, summary)
    if rows["modality"].isna().any():
        source = rows.loc[rows["modality"].isna(), "source"].iloc[0]
        raise InputError(
            f"the modality of {source} is unknown: ingest again with --modality, or with a modality column"
        )

    labels = malignant(labelled(rows)).astype(float).reindex(rows.index)
    folds = pd.Series(0, rows.index)
    for _, own in rows.groupby("modality"):
        if hold_out is None:
            folds[own.index] = assign_folds(own["group"], labels[own.index])
            continue
        folds[own.index] = folds_by_value(own["group"], own[hold_out].astype(str))
        if not 2 <= folds[own.index].nunique() <= 12:
            raise WrongCall(
                f"--hold-out {hold_out}: the column must have 2 to 12 values, not {folds[own.index].nunique()}"
            )
    copies = everything.dropna(subset="patient").merge(rows[["image_id", "group"]].drop_duplicates(), on="image_id")
    return Cohort(rows.assign(fold=folds), copies[["group", "patient", "patient_id", "image_id"]], where, hold_out)


def _without_test_split(lake: Lake, rows: pd.DataFrame, everything: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """A collection's prescribed test patients stay out whole, with any image of theirs that it lists for training."""
    test = pd.DataFrame(lake.query("SELECT patient, image_id FROM {images} WHERE split = 'test'"))
    if test.empty:
        return rows
    reserved = everything["patient"].isin(test["patient"].dropna()) | everything["image_id"].isin(test["image_id"])
    out = rows["group"].isin(rows.loc[rows["image_id"].isin(everything.loc[reserved, "image_id"]), "group"])
    if out.all():
        raise InputError("every patient is in the test split, which is never trained on")
    if out.any():
        summary.say(
            f"Kept {counted(rows.loc[out, 'group'].nunique(), 'patient')} of the test split out, for `evaluate`."
        )
    return rows[~out]


def on_spark(lake: Lake, rows: pd.DataFrame, *columns: str) -> DataFrame:
    table = pa.Table.from_pandas(rows[list(columns)].drop_duplicates(), preserve_index=False)
    return lake.from_rows(table.to_pylist(), table.schema.remove_metadata())


def fingerprint(rows: pd.DataFrame, *columns: str) -> str:
    """The same for the same rows, in any order."""
    return f"{np.bitwise_xor.reduce(pd.util.hash_pandas_object(rows[list(columns)], index=False).to_numpy()):016x}"
