"""The report's records, from the rows of `lake.worklist`."""

from __future__ import annotations

import math
from dataclasses import astuple
from typing import Any

import numpy as np

from mammospark.records import Box, Finding, Reason, SimilarCase, Spacing
from mammospark.review.studies import Shown, Side, Study, View

Row = dict[str, Any]
_AS_STORED = ("confidence", "p_malignant", "flagged", "predicted_shape", "predicted_margin", "unusual")


def study_from(row: Row, listed: str = "") -> Study:
    """As yet with no views."""
    return Study(
        row["study"],
        row["patient_id"],
        row["issuer"],
        row["study_date"],
        tuple(row["modalities"]),
        len(row["image_ids"]),
        row["unread"],
        tuple(Side(**side | {"not_assessed": tuple(side["not_assessed"])}) for side in row["sides"]),
        row["trained_on"],
        tuple(row["flags"]),
        listed,
    )


def view_from(row: Row) -> View:
    steps = row["row_spacing_mm"], row["column_spacing_mm"]
    return View(
        **{name: row[name] for name in ("image_id", "modality", "laterality", "view", "kind", "frame", "frames")},
        spacing=None if None in steps else Spacing(*steps),
        status=row["status"],
        flags=tuple(row["flags"] or ()),
        findings=_shown(row),
        weaker=row["weaker"],
    )


def box_from(row: Row) -> Box:
    return Box(row["x"], row["y"], row["width"], row["height"])


def _shown(row: Row) -> tuple[Shown, ...]:
    """A mark that was not scored is shown as its box. A reader's copy of another finding is an opinion of that one."""
    marks = {mark["mark_id"]: mark for mark in row["marks"] or []}
    found = {mark_id: _unscored(mark) for mark_id, mark in marks.items()}
    found |= {stored["mark_id"]: _finding(stored) for stored in row["findings"] or []}
    chances = {lesion["mark_id"]: lesion["lesion_p_malignant"] for lesion in row["lesions"] or []}
    readers = {mark_id for mark_id, mark in marks.items() if mark["by_reader"]}
    others = {finding.box for mark_id, finding in found.items() if mark_id not in readers}
    shown = []
    for mark_id, finding in found.items():
        mark = marks.get(mark_id, {})
        reading = {name: mark[name] for name in ("shape", "margin", "assessment") if mark.get(name)}
        said = ", ".join(label["opinion"] for label in row["opinions"] or [] if box_from(label) == finding.box)
        if mark_id not in readers or finding.box not in others:
            shown.append(
                Shown(mark_id, finding, chances.get(mark_id), mark.get("pathology"), reading, mark_id in readers, said)
            )
    return tuple(shown)


def _unscored(mark: Row) -> Finding:
    x, y, width, height = astuple(box_from(mark))
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) + np.array([x, y]) - 0.5
    return Finding("marked", box_from(mark), mark["lesion_type"], corners, "box")


def _finding(stored: Row) -> Finding:
    return Finding(
        stored["origin"],
        box_from(stored),
        stored["lesion_type"],
        np.array(stored["outline"], float),
        stored["outline_source"],
        measures={one["name"]: value for one in stored["measures"] if (value := _number(one["value"])) is not None},
        reasons=tuple(
            Reason(one["feature"], _number(one["value"]), _number(one["typical"]), one["effect"])
            for one in stored["reasons"]
        ),
        similar_cases=tuple(SimilarCase(**case) for case in stored["similar_cases"]),
        **{name: stored[name] for name in _AS_STORED},
    )


def _number(value: float | str | None) -> float | None:
    """Spark's JSON has NaN as text."""
    return None if value is None or not math.isfinite(float(value)) else float(value)
