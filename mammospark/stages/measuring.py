"""Marks to features."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyspark import Broadcast

from mammospark.analysis.measuring import Draft, Measurer
from mammospark.analysis.recipe import Recipe
from mammospark.analysis.screening import positive
from mammospark.records import Failure, attempt
from mammospark.stages.loading import scene, shipped
from mammospark.stages.stage import Row, Stage, chunks, outcome, results_for


def measure_marks(tiles: Path, recipe: Recipe, outliners: Broadcast[dict[str, Any]], weights: str | None) -> Stage:
    """`outliners` are fitted ones, by modality; without one, the recipe's outline method draws."""

    def draft(measurer: Measurer, row: Row) -> Draft:
        seen = scene(tiles, row)
        return measurer.draft(
            positive(recipe, seen.frame), seen.marks[row["mark_id"]], outliners.value.get(row["modality"])
        )

    def run(rows: Iterator[Row]) -> Iterator[Row]:
        measurer = Measurer(recipe, shipped(weights))
        for chunk in chunks(rows):
            drafts = [attempt(draft, measurer, row) for row in chunk]
            findings = iter(measurer.complete([one for one in drafts if not isinstance(one, Failure)]))
            for row, one in zip(chunk, drafts, strict=True):
                keys = {key: row[key] for key in ("method", "inputs", "mark_id")}
                if isinstance(one, Failure):
                    yield keys | outcome(one)
                else:
                    finding = next(findings)
                    yield keys | {"outline_source": finding.outline_source} | vector(finding.features)

    return Stage(run, results_for("features"))


def vector(features: dict[str, float]) -> Row:
    return {"names": list(features), "values": list(features.values())}
