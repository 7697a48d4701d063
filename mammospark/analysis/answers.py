"""The one path from a row that holds an image to its result: for MLflow's pyfunc, a single image and a DataFrame."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from mammospark.analysis.inputs import Opener, Row, marks_in, only_bytes, read_descriptors, read_row
from mammospark.analysis.measuring import Draft, Measurer
from mammospark.analysis.model import Analysis, Model
from mammospark.analysis.screening import WHOLE_BREAST, Screening
from mammospark.records import Failure, Finding, Frame, InputError, Mark, attempt

BATCH = 16
"""Rows whose patches go through an encoder together. Their frames are let go one by one."""
_TEXT, _REAL = pa.string(), pa.float64()
_OUTLINE = pa.list_(pa.list_(_REAL))
FINDING = pa.struct(
    {
        **dict.fromkeys(("origin", "lesion_type"), _TEXT),
        **dict.fromkeys(("x", "y", "width", "height"), pa.int32()),
        **dict.fromkeys(("confidence", "p_malignant"), _REAL),
        "flagged": pa.bool_(),
        **dict.fromkeys(("predicted_shape", "predicted_margin", "unusual", "outline_source"), _TEXT),
        "outline": _OUTLINE,
        "measures": pa.list_(pa.struct({"name": _TEXT, "value": _REAL})),
        "reasons": pa.list_(pa.struct({"feature": _TEXT, "value": _REAL, "typical": _REAL, "effect": _REAL})),
        "similar_cases": pa.list_(pa.struct({"mark_id": _TEXT, "pathology": _TEXT, "distance": _REAL})),
    }
)
_OF_THE_MARK = ("p_malignant", "flagged", "unusual", "outline")
_OF_THE_SCREENING = {
    **dict.fromkeys(("assessed", "not_assessed", "flags"), pa.list_(_TEXT)),
    **dict.fromkeys(("dense_percent", "density_grade"), _REAL),
}
# Asked for one number, MLflow's `spark_udf` takes the first.
ANSWER = pa.schema(
    {"p_malignant": _REAL, "suspicion": _REAL, "status": _TEXT, "error": _TEXT}
    | {name: FINDING.field(name).type for name in _OF_THE_MARK}
    | {"findings": pa.list_(FINDING)}
    | _OF_THE_SCREENING
)
FEATURES = pa.schema({"features": pa.map_(_TEXT, _REAL), "outline": _OUTLINE, "error": _TEXT})


@dataclass(frozen=True)
class Answer:
    """`status` is as in the table `frames`. `findings` has the marks in order, then detections, surest first."""

    status: str
    error: str | None = None
    findings: list[Finding] = field(default_factory=list)
    screening: Screening = field(default_factory=Screening)
    suspicion: float | None = None

    def row(self) -> dict[str, Any]:
        """With the columns of `ANSWER`."""
        findings = [finding_row(finding) for finding in self.findings]
        mark = next((finding for finding in findings if finding["origin"] == "marked"), {})
        row = {name: mark.get(name) for name in _OF_THE_MARK}
        row |= {name: getattr(self.screening, name) for name in _OF_THE_SCREENING}
        return row | {"suspicion": self.suspicion, "status": self.status, "error": self.error, "findings": findings}


def finding_row(finding: Finding) -> dict[str, Any]:
    row = vars(finding) | asdict(finding.box) | {"outline": finding.outline.round(2).tolist()}
    row["measures"] = [{"name": name, "value": value} for name, value in finding.measures.items()]
    row |= {name: [asdict(item) for item in row[name]] for name in ("reasons", "similar_cases")}
    return {name: row[name] for name in FINDING.names}


@dataclass(frozen=True)
class Answerer:
    """Marks are diagnosed, and a mammogram with none is screened. With `screen`, so is one that has marks."""

    model: Model
    weights: Path | None = None
    screen: bool = False
    opener: Opener = only_bytes

    def answers(self, rows: Iterable[Row]) -> Iterator[Answer]:
        """One for each row, in order, whatever is wrong with it."""
        for batch in _batches(rows):
            results: dict[int, Answer] = {}
            searched = [self._searches(row) for row in batch]
            for search in set(searched):
                own = {index: row for index, row in enumerate(batch) if searched[index] == search}
                results |= self._answered(own, search)
            yield from (results[index] for index in range(len(batch)))

    def answer(self, row: Row) -> tuple[Frame, Answer]:
        """With its frame. A row that cannot be read raises `InputError`."""
        (frame, marks), search = self.read(row), self._searches(row)
        [analysis] = self.model.analyse([(frame, marks)], self.weights, search)
        return frame, self._concluded(analysis, frame.kind)

    def features(self, rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
        """Of each row's mark, as `extract` measures it, with the columns of `FEATURES`."""
        measurer = Measurer(self.model.recipe, self.weights)
        for batch in _batches(rows):
            drafts = [attempt(self._draft, measurer, row) for row in batch]
            findings = iter(measurer.complete([draft for draft in drafts if isinstance(draft, Draft)]))
            for draft in drafts:
                if isinstance(draft, Failure):
                    yield {"error": _advice(draft.reason)}
                else:
                    finding = next(findings)
                    values = {name: None if value != value else value for name, value in finding.features.items()}
                    yield {"features": values, "outline": finding.outline.round(2).tolist()}

    def read(self, row: Row) -> tuple[Frame, list[Mark]]:
        if self.model.recipe.features:
            return read_row(row, self.opener)
        return read_descriptors(row, next(iter(self.model.parts)))

    def _draft(self, measurer: Measurer, row: Row) -> Draft:
        frame, marks = self.read(row)
        if not marks:
            raise InputError("there is no mark to measure: give a box or a mask")
        parts = self.model.parts.get(frame.modality or "")
        return measurer.draft(frame, marks[0], parts.outliner if parts else None)

    def _searches(self, row: Row) -> bool:
        return bool(self.model.recipe.features) and (self.screen or not marks_in(row))

    def _answered(self, rows: dict[int, Row], search: bool) -> dict[int, Answer]:
        results: dict[int, Analysis | Failure] = {}
        kinds: dict[int, str] = {}

        def readable() -> Iterator[tuple[Frame, Sequence[Mark]]]:
            for index, row in rows.items():
                if isinstance(read := attempt(self.read, row), Failure):
                    results[index] = read
                else:
                    kinds[index] = read[0].kind
                    yield read

        analyses = self.model.analyse(readable(), self.weights, search)
        results |= zip([index for index in rows if index not in results], analyses, strict=True)
        return {index: self._concluded(result, kinds.get(index)) for index, result in results.items()}

    def _concluded(self, analysis: Analysis | Failure, kind: str | None) -> Answer:
        if isinstance(analysis, Failure):
            return Answer("failed", _advice(analysis.reason))
        screening = replace(analysis.screening, not_assessed=list(map(_advice, analysis.screening.not_assessed)))
        failures = [one for one in analysis.marked if isinstance(one, Failure)] + screening.failures
        findings = [one for one in analysis.marked if isinstance(one, Finding)]
        findings += sorted(analysis.detected, key=lambda one: -(one.confidence or 0))
        error = "; ".join(_advice(failure.reason) for failure in failures) or None
        if not findings and not screening.assessed:
            idle = "there is no mark, and no detector to run"
            return Answer("failed" if error else "unmarked", error or idle, screening=screening)
        suspicion = self.model.breast([analysis]).suspicion if kind in WHOLE_BREAST else None
        return Answer("partial" if error else "scored", error, findings, screening, suspicion)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    return iter(partial(lambda rest: list(islice(rest, BATCH)), iter(rows)), [])


def _advice(reason: str) -> str:
    """There is no lake here to ingest into.

    >>> _advice("the modality is unknown: ingest again with --modality, or with a modality column")
    'the modality is unknown: give the modality, MG or US'
    """
    reason = re.sub(r"ingest (again )?with --modality[^;]*", "give the modality, MG or US", reason)
    return re.sub(r"ingest (again )?with --spacing-mm[^;]*", "give row_spacing_mm and column_spacing_mm", reason)
