"""From a model's URI, or a recipe, to what analyses images. The last few stay open, so a loop loads each once."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mammospark.analysis.measuring import fetch_weights
from mammospark.analysis.model import Model
from mammospark.analysis.recipe import Recipe, load_recipe, parse_recipe
from mammospark.records import WrongCall

RecipeSource = str | Path | Recipe


@dataclass(frozen=True)
class Opened:
    name: str
    model: Model
    weights: Path | None
    folder: tempfile.TemporaryDirectory[str]
    """Holds the weights for as long as this is in use."""


def opened(model: str | None, recipe: RecipeSource | None) -> Opened:
    if model is not None and recipe is not None:
        raise WrongCall("give a model or a recipe, not both: a model holds its own recipe")
    if model is None:
        given = recipe if isinstance(recipe, Recipe) else load_recipe(recipe or "standard")
        return _untrained(given.name, given.toml())
    if not isinstance(model, str):
        raise WrongCall("model: expected a URI such as models:/NAME@champion; a recipe is given as recipe=")
    from mammospark.tracking.registry import resolve

    # The alias is looked up each time, as it may have moved. That fetches nothing.
    found = resolve(model, Path())
    return _registered(f"models:/{found.name}/{found.version}", found.id)


@lru_cache(4)
def _registered(uri: str, model_id: str) -> Opened:
    """The id tells apart the models that two MLflow stores know by one name."""
    from mammospark.tracking.registry import resolve

    folder = tempfile.TemporaryDirectory(prefix="mammospark-")
    registered = resolve(uri, Path(folder.name))
    return Opened(str(registered), registered.model, registered.weights, folder)


@lru_cache(4)
def _untrained(name: str, toml: str) -> Opened:
    recipe, folder = parse_recipe(toml, name), tempfile.TemporaryDirectory(prefix="mammospark-")
    weights = fetch_weights(recipe, Path(folder.name))
    return Opened(f"the recipe {name}, untrained", Model.untrained(recipe), weights, folder)
