"""Scoring's two steps: frames to findings, and the findings of a lesion or a breast to one result."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from mammospark.analysis.breasts import density_class
from mammospark.analysis.model import Analysis, Model
from mammospark.lake.tables import FINDING, SCREENING
from mammospark.learning.suspicion import Sightings
from mammospark.records import Failure, Finding, Frame, Mark, attempt
from mammospark.stages.loading import Placement, scene, shipped
from mammospark.stages.measuring import vector
from mammospark.stages.stage import Row, Stage, chunks, keyed, outcome, results_for


def score_frames(tiles: Path, model: Broadcast[Model], weights: str | None) -> Stage:
    """One row for each frame, also when there was nothing to find or to do."""

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for chunk in chunks(rows):
            skipped = [model.value.passes_over(row["modality"], row["kind"]) for row in chunk]
            scenes: list[Placement | Failure] = []
            wanted = (row for row, reason in zip(chunk, skipped, strict=True) if not reason)
            analyses = iter(model.value.analyse(_opened(tiles, wanted, scenes), shipped(weights)))
            placements = iter(scenes)
            for row, reason in zip(chunk, skipped, strict=True):
                keys: Row = {key: row[key] for key in ("method", "inputs", "image_id", "frame")} | {"findings": []}
                if reason:
                    yield keys | {"status": "skipped", "reason": reason}
                elif isinstance(placed := next(placements), Failure):
                    yield keys | {"status": "failed"} | outcome(placed)
                elif isinstance(analysis := next(analyses), Failure):
                    yield keys | {"status": "failed"} | outcome(analysis)
                else:
                    yield keys | _scored(model.value, row, placed, analysis)

    return Stage(run, results_for("scores"))


def _opened(tiles: Path, rows: Iterable[Row], placed: list[Placement | Failure]) -> Iterator[tuple[Frame, list[Mark]]]:
    """One frame at a time. Only where its marks lie is kept, in `placed`, so that its tiles can be let go."""
    for row in rows:
        seen = attempt(scene, tiles, row)
        placed.append(seen if isinstance(seen, Failure) else seen.placement)
        if not isinstance(seen, Failure):
            yield seen.frame, list(seen.marks.values())


def _scored(model: Model, row: Row, seen: Placement, analysis: Analysis) -> Row:
    findings, failures = [], list(analysis.screening.failures)
    for mark_id, result in zip(seen.boxes, analysis.marked, strict=True):
        if isinstance(result, Failure):
            box = seen.boxes[mark_id]
            failures.append(Failure(f"the mark at x {box.x}, y {box.y}: {result.reason}", result.passing))
        else:
            findings.append(_finding(model, seen.in_source(result, mark_id), mark_id))
    for found in analysis.detected:
        identity = f"{row['image_id']} {row['frame']} detected {found.lesion_type} {astuple(found.box)}"
        findings.append(
            _finding(model, seen.in_source(found, None), hashlib.sha256(identity.encode()).hexdigest()[:32])
        )
    screening = analysis.screening
    scored = {name: getattr(screening, name) for name in SCREENING} | {"findings": findings}
    examined = findings or screening.assessed
    if not failures:
        return scored | {"status": "scored" if examined else "unmarked"}
    reason, passing = "; ".join(failure.reason for failure in failures), any(one.passing for one in failures)
    return scored | {"status": "partial" if examined else "failed", "reason": reason, "passing": passing}


def _finding(model: Model, finding: Finding, mark_id: str) -> Row:
    row: Row = vars(finding) | asdict(finding.box) | {"mark_id": mark_id, "outline": finding.outline.round(2).tolist()}
    row["measures"] = [{"name": name, "value": value} for name, value in finding.measures.items()]
    row |= {name: [asdict(item) for item in row[name]] for name in ("reasons", "similar_cases")}
    # Only a classifier of whole lesions needs the features again, in the second step.
    row |= vector(finding.features if model.recipe.unit == "lesion" else {})
    return {name: row[name] for name in FINDING.names}


def combine_views(model: Broadcast[Model]) -> Stage:
    def combine(row: Row) -> Row:
        views = pd.DataFrame(list(row["views"]))
        features = pd.DataFrame([pd.Series(np.array(view["values"], float), view["names"]) for view in row["views"]])
        p_malignant = model.value.lesion_p_malignant(row["modality"], views, features)
        return {"image_id": row["image_id"], "lesion_p_malignant": p_malignant}

    return keyed(combine, "lesions")


def score_breasts(work: DataFrame, model: Broadcast[Model]) -> DataFrame:
    """`work` is as `lake.breasts.breast_work` gives it. Thousands of breasts are scored at once, as arrays."""
    schema = results_for("breasts")

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            images = batch["image_ids"].flatten().to_numpy(zero_copy_only=False)
            familiar = np.fromiter(map(model.value.images.__contains__, images), bool, len(images))
            shown = np.bincount(pc.list_parent_indices(batch["image_ids"]), familiar, len(batch)) > 0
            results = model.value.breast_scores(sightings(batch["views"])) | {
                "breast_density": density_class(batch["density_grade"].to_numpy(zero_copy_only=False)),
                "trained_on": shown | model.value.trained_on(batch.select(["patient", "patient_id"]).to_pandas()),
            }
            columns = {name: pa.array(values, from_pandas=True) for name, values in results.items()}
            columns |= {name: batch[name] for name in ("method", "inputs")}
            empty = pa.nulls(len(batch))
            yield pa.record_batch([columns.get(one.name, empty).cast(one.type) for one in schema], schema)

    return work.mapInArrow(run, from_arrow_schema(schema))


def sightings(breasts: pa.ListArray) -> Sightings:
    """From a list of views for each breast, each with its `detections`."""
    detections = breasts.flatten().field("detections")
    found = {name: detections.flatten().field(name) for name in ("confidence", "p_malignant", "lesion_type")}
    confidence, p_malignant, kind = (values.to_numpy(zero_copy_only=False) for values in found.values())
    view, breast = (np.repeat(np.arange(len(each)), each.value_lengths()) for each in (detections, breasts))
    return Sightings(confidence, p_malignant, kind == "calcification", view, breast)
