"""Recipes made in Python, with functions as their steps."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from mammospark.analysis import methods
from mammospark.analysis.recipe import Recipe, load_recipe, parse_recipe
from mammospark.api.cells import module_of
from mammospark.records import WrongCall


def make_recipe(name: str, extends: str | Path = "standard", *, add_features: Any = (), **keys: Any) -> Recipe:
    """A recipe with the keys of its TOML file, where a function may stand for a method's name.

    `add_features` are families beside those that it has.

    >>> [family.name for family in make_recipe("plain", features=["size"], add_features=["shape"]).features]
    ['size', 'shape']
    """
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise WrongCall(f"the recipe's name {name!r}: use letters, digits, '.', '_' and '-'")
    if add_features:
        kept = keys["features"] if "features" in keys else [family.table() for family in load_recipe(extends).features]
        keys["features"] = [*_listed(kept), *_listed(add_features)]
    try:
        text = tomli_w.dumps({"extends": str(extends)} | {key: _plain(key, value) for key, value in keys.items()})
    except TypeError as error:
        raise WrongCall(f"recipe {name}: {error}; options are numbers, texts and lists of them") from None
    return parse_recipe(text, name)


def _listed(steps: Any) -> list[Any]:
    return list(steps) if isinstance(steps, list | tuple) else [steps]


def _plain(key: str, value: Any) -> Any:
    if key not in methods.KINDS:
        return value
    if isinstance(value, list | tuple):
        return [_plain(key, step) for step in value]
    if isinstance(value, Mapping):
        return {**value, "method": _plain(key, value.get("method"))}
    if inspect.isfunction(value):
        return f"{module_of(value)}:{value.__name__}"
    return False if value is None else value
