"""The figures that `train`, `compare` and `evaluate` report on scored, labelled marks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mammospark.analysis.interpretation import DESCRIPTORS
from mammospark.learning.metrics import Estimate, auc, bootstrap, diagnostic_metrics, mean_of, share

LABELS = {
    "auc": "AUC per image",
    "lesion_auc": "AUC per lesion",
    "auc_from_boxes": "AUC from boxes alone",
    "auc_from_loose_boxes": "AUC from loose boxes",
    "auc_from_detections": "AUC from the detector's boxes",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    "biopsies_avoided_at_98": "benign biopsies avoided at 98% sensitivity",
    "calibration_slope": "calibration slope",
    "observed_to_expected": "observed over expected cancers",
    "dice": "Dice from the given boxes",
    "ellipse_dice": "  their inscribed ellipses",
    "loose_dice": "Dice from loose boxes",
    "loose_ellipse_dice": "  their inscribed ellipses",
    "shape_agreement": "shape as the radiologist read it",
    "shape_commonest": "  always the commonest term",
    "margin_agreement": "margin as the radiologist read it",
    "margin_commonest": "  always the commonest term",
    "auc_of_collection": "AUC of the collection alone",
    "auc_of_device": "AUC of the device alone",
    "auc_of_view": "AUC of the view alone",
}
SITE = ("collection", "device", "view")
MOST_SUBGROUPS = 30
_OTHER_OUTLINES = {
    "auc_from_boxes": "p_from_box",
    "auc_from_loose_boxes": "p_from_loose_box",
    "auc_from_detections": "p_from_detection",
}


def malignant(marks: pd.DataFrame) -> pd.Series:
    return marks["pathology"] == "malignant"


def per_lesion(marks: pd.DataFrame) -> pd.DataFrame:
    """One row for each lesion, which is malignant if any of its marks is."""
    return marks.sort_values("pathology", ascending=False, kind="stable").drop_duplicates("lesion")


def appraise(marks: pd.DataFrame) -> dict[str, Estimate]:
    """Every figure that the columns at hand allow."""
    estimates = diagnostic_metrics(malignant(marks), marks["p_malignant"], marks["flagged"], marks["group"])
    lesions = per_lesion(marks)
    estimates["lesion_auc"] = auc(malignant(lesions), lesions["lesion_p_malignant"], lesions["group"])
    for name, column in _OTHER_OUTLINES.items():
        if not (rows := _having(marks, column)).empty:
            estimates[name] = auc(malignant(rows), rows[column], rows["group"])
    for name, term in DESCRIPTORS.items():
        rows = _having(marks, f"predicted_{name}", name)
        read = rows[name].map(term).dropna() if len(rows) else rows
        if len(read):
            patients = rows.loc[read.index, "group"]
            estimates[f"{name}_agreement"] = share(read == rows.loc[read.index, f"predicted_{name}"], patients)
            estimates[f"{name}_commonest"] = share(read == read.mode()[0], patients)
    return estimates


def appraise_outlines(marks: pd.DataFrame) -> dict[str, Estimate]:
    having = {name: _having(marks, name) for name in ("dice", "ellipse_dice", "loose_dice", "loose_ellipse_dice")}
    return {name: bootstrap(mean_of(rows[name]), rows["group"]) for name, rows in having.items() if len(rows)}


def appraise_site(marks: pd.DataFrame) -> dict[str, Estimate]:
    """The most that a model could reach on these marks from where, or how, each image was taken."""
    estimates = {}
    for column in SITE:
        if column in marks and marks[column].nunique(dropna=False) > 1:
            rates = malignant(marks).groupby(subgroups(marks[column])).transform("mean")
            estimates[f"auc_of_{column}"] = auc(malignant(marks), rates, marks["group"])
    return estimates


def by_subgroup(marks: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """A row for each value of each column, with the main figures and their intervals."""
    table = []
    for column in columns:
        ordered = marks.sort_values(column)
        for value, rows in ordered.groupby(subgroups(ordered[column]), sort=False):
            estimates = diagnostic_metrics(malignant(rows), rows["p_malignant"], rows["flagged"], rows["group"])
            counts = {"patients": rows["group"].nunique(), "marks": len(rows), "malignant": int(malignant(rows).sum())}
            table.append({"column": column, "value": str(value)} | counts | estimates)
    return pd.DataFrame(table)


def subgroups(values: pd.Series) -> pd.Series:
    """A number with many values, such as age, is cut into quarters; of many words, the rare ones go together.

    >>> subgroups(pd.Series([1.0, 2.0, None])).tolist()
    ['1', '2', 'unknown']
    """
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > 10:
        quarters = values.groupby(pd.qcut(values, 4, labels=False, duplicates="drop"))
        names = quarters.transform(lambda own: f"{own.min():g} to {own.max():g}")
    else:
        names = values.map(lambda value: f"{value:g}" if isinstance(value, float) else str(value), na_action="ignore")
        names = names.where(names.isin(names.value_counts().index[:MOST_SUBGROUPS]) | names.isna(), "other")
    return names.astype(object).where(values.notna(), "unknown")


def _having(marks: pd.DataFrame, *columns: str) -> pd.DataFrame:
    return marks.dropna(subset=list(columns)) if np.isin(columns, marks.columns).all() else marks.iloc[:0]
