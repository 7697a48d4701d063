"""Which frames can teach or judge a detector, and how its detections meet their marks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from mammospark.analysis.recipe import Step
from mammospark.learning.froc import Search
from mammospark.records import Box, Detection


def _types(rows: pd.DataFrame) -> pd.Series:
    """A mark of no stated type is taken for a mass."""
    return rows["lesion_type"].fillna("mass").where(rows["mark_id"].notna())


def teaching_marks(detector: Step, rows: pd.DataFrame) -> pd.Series:
    module = detector.method.module
    return _types(rows).isin(getattr(module, "LEARNS_FROM", [module.LESION_TYPE]))


def informative(detector: Step, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of frames whose labels speak about the detector's lesions: they mark one, or say that all is normal.

    A collection that marks only masses may be full of calcifications, and a lesion with no location could be anywhere.
    """
    telling = teaching_marks(detector, rows) | (rows["pathology"] == "normal")
    speaks = rows["picture"].isin(rows.loc[telling, "picture"])
    return rows[speaks & (rows["modality"] == "MG") & ~rows["image_pathology"].isin(["benign", "malignant"])]


def boxes(rows: pd.DataFrame) -> list[Box]:
    return [Box(*sides) for sides in rows[["x", "y", "width", "height"]].to_numpy(int).tolist()]


def searches(detector: Step, rows: pd.DataFrame, detections: Mapping[str, Sequence[Detection]]) -> list[Search]:
    """For each frame of `rows`. One that has no entry in `detections` was searched in vain."""
    rows = rows.assign(sought=_types(rows) == detector.method.module.LESION_TYPE)
    results = []
    for picture, frame in rows.groupby("picture"):
        sought, others = frame[frame["sought"]], frame[~frame["sought"] & frame["mark_id"].notna()]
        results.append(Search(frame["group"].iloc[0], boxes(sought), detections.get(str(picture), []), boxes(others)))
    return results


def hits(detector: Step, rows: pd.DataFrame, detections: Mapping[str, Sequence[Detection]]) -> dict[int, Box]:
    """For each mark that was found, by its index: the box of the most confident detection in it."""
    marks, found = rows[teaching_marks(detector, rows)], {}
    for index, picture, box in zip(marks.index, marks["picture"], boxes(marks), strict=True):
        inside = [one for one in detections.get(picture, []) if box.contains(*one.box.centre)]
        if inside:
            found[index] = max(inside, key=lambda one: one.confidence).box
    return found
