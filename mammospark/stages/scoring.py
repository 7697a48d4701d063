"""Scoring's two steps: frames to findings, and a lesion's findings to one probability."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark import Broadcast

from mammospark.analysis.model import Analysis, Model
from mammospark.lake.tables import FINDING, SCREENING
from mammospark.records import Failure, Finding, attempt
from mammospark.stages.loading import Scene, scene, shipped
from mammospark.stages.measuring import vector
from mammospark.stages.stage import Row, Stage, chunks, keyed, outcome, results_for


def score_frames(tiles: Path, model: Broadcast[Model], weights: str | None) -> Stage:
    """One row for each frame, also when there was nothing to find or to do."""

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        for chunk in chunks(rows):
            scenes = [attempt(scene, tiles, row) for row in chunk]
            # Opened again as they are needed, so that only one frame's tiles are in memory.
            usable = (scene(tiles, row) for row, seen in zip(chunk, scenes, strict=True) if isinstance(seen, Scene))
            work = ((seen.frame, list(seen.marks.values())) for seen in usable)
            analyses = iter(model.value.analyse(work, shipped(weights)))
            for row, seen in zip(chunk, scenes, strict=True):
                keys: Row = {key: row[key] for key in ("method", "inputs", "image_id", "frame")} | {"findings": []}
                analysis = seen if isinstance(seen, Failure) else next(analyses)
                if isinstance(analysis, Analysis) and isinstance(seen, Scene):
                    yield keys | _scored(model.value, row, seen, analysis)
                elif isinstance(analysis, Failure):
                    yield keys | {"status": "failed"} | outcome(analysis)

    return Stage(run, results_for("scores"))


def _scored(model: Model, row: Row, seen: Scene, analysis: Analysis) -> Row:
    findings, failures = [], list(analysis.screening.failures)
    for mark_id, result in zip(seen.marks, analysis.marked, strict=True):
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
