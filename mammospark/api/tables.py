"""The exported tables as Spark DataFrames."""

from __future__ import annotations

from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mammospark.analysis.recipe import Recipe, load_recipe
from mammospark.api.models import RecipeSource, opened
from mammospark.lake.spark import Lake
from mammospark.workflows.export import feature_vectors, rows_of
from mammospark.workflows.extract import Extraction
from mammospark.workflows.session import spark_session


def spark_table(folder: str, name: str, model: str | None, recipe: RecipeSource | None) -> DataFrame:
    lake, model_id, recipe_key = Lake(spark_session, folder), None, None
    if model is not None:
        from mammospark.tracking.registry import resolve

        model_id = resolve(model, Path()).id
    if name != "features":
        return rows_of(lake, name, model_id)
    if recipe is not None:
        recipe_key = Extraction(recipe if isinstance(recipe, Recipe) else load_recipe(recipe), None).recipe_key
    elif model_id is not None:
        recipe_key = Extraction.by(opened(model, None).model, model_id, None).recipe_key
    rows, names = feature_vectors(lake, recipe_key)
    return rows.select(*rows.drop("names", "values").columns, *map(_feature, names))


def _feature(name: str) -> Column:
    value = F.get("values", (F.array_position("names", name) - 1).cast("int"))
    return F.nanvl(value, F.lit(None)).alias(name)
