"""`extract`: marks to features."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from mammospark.analysis.measuring import fetch_weights
from mammospark.analysis.recipe import Recipe
from mammospark.lake import plans
from mammospark.stages.measuring import measure_marks
from mammospark.workflows.job import Job, content_hash
from mammospark.workflows.summary import Summary, counted

if TYPE_CHECKING:
    from mammospark.analysis.model import Model


@dataclass(frozen=True)
class Extraction:
    """A recipe's image steps, with the weights and the fitted outliners that they use."""

    recipe: Recipe
    weights: Path | None
    outliners: dict[str, Any] = field(default_factory=dict)
    model_id: str | None = None

    @classmethod
    def of(cls, job: Job, recipe: Recipe) -> Extraction:
        return cls(recipe, fetch_weights(recipe, job.scratch / f"weights-{len(list(job.scratch.iterdir()))}"))

    @classmethod
    def by(cls, model: Model, model_id: str, weights: Path | None) -> Extraction:
        outliners = {modality: parts.outliner for modality, parts in model.parts.items() if parts.outliner is not None}
        return cls(model.recipe, weights, outliners, model_id)

    @property
    def recipe_key(self) -> str:
        key = self.recipe.key("enhance", "outline", "features")
        key += "-surveyed" if self.recipe.survey else ""  # which turns a negative into its positive
        return f"{key}-{self.model_id}" if self.outliners else key

    @property
    def method(self) -> str:
        return self.recipe_key if self.weights is None else f"{self.recipe_key}-{content_hash(self.weights)}"


def extract(job: Job, extraction: Extraction, chosen: DataFrame | None = None) -> Summary:
    lake, recipe, method = job.lake, extraction.recipe, extraction.method
    used = {
        "name": recipe.name,
        "recipe_key": extraction.recipe_key,
        "reading": recipe.reading,
        "recipe": recipe.toml(),
    }
    lake.use(kind="recipe", method=method, **used)
    tally = job.complete(
        "Measuring marks",
        "features",
        method,
        plans.mark_work(lake, recipe.reading, chosen),
        lambda: measure_marks(
            job.tiles, recipe, lake.spark.sparkContext.broadcast(extraction.outliners), job.ship(extraction.weights)
        ),
    )
    summary = Summary()
    summary.say(f"Measured {counted(tally.done, 'new mark')} with the recipe {recipe.name}.", marks_measured=tally.done)
    tally.report(summary, "mark")
    if not tally.done and not lake.files("marks"):
        summary.say("The lake has no marks: ingest a manifest with boxes or masks.")
    return summary


def feature_table(vectors: list[dict[str, Any]], index: Any = None) -> pd.DataFrame:
    """Stored `names` and `values` as a column for each feature."""
    names = list(vectors[0]["names"]) if vectors else []
    if all(list(vector["names"]) == names for vector in vectors):
        values = np.array([vector["values"] for vector in vectors], float).reshape(len(vectors), len(names))
        return pd.DataFrame(values, index, names)
    return pd.DataFrame([dict(zip(v["names"], v["values"], strict=True)) for v in vectors], index, dtype=float)
