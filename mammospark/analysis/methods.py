"""Finding the function behind a name in a recipe, and checking the options given to it."""

from __future__ import annotations

import difflib
import hashlib
import importlib
import inspect
import pkgutil
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import pydantic

from mammospark.records import InputError

KINDS = {
    "enhance": ("mammospark.imaging.enhancements", "enhance"),
    "outline": ("mammospark.imaging.outlines", "outline"),
    "outliner": ("mammospark.learning.outliners", "outline"),
    "features": ("mammospark.imaging.features", "measure"),
    "classifier": ("mammospark.learning.classifiers", "classifier"),
    "detectors": ("mammospark.analysis.detectors", "detect"),
}
"""For each key of a recipe: the package with one module for each built-in method, and that module's function."""


@dataclass(frozen=True)
class Method:
    module: ModuleType
    function: Callable[..., Any]
    version: str

    @property
    def batched(self) -> bool:
        """Whether this feature family takes many patches at once, and no outline."""
        return self.function.__name__ == "measure_batch"

    def checked(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options with their defaults filled in, as the function's annotations ask for them."""
        model = _options_model(self.function)
        for key in options.keys() - model.model_fields.keys():
            raise InputError(unknown("option", key, model.model_fields))
        try:
            return dict(model(**options))
        except pydantic.ValidationError as error:
            raise InputError(first_problem(error)) from None


def built_in(kind: str) -> list[str]:
    package = importlib.import_module(KINDS[kind][0])
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(package.__path__))


@cache
def find(kind: str, name: str) -> Method:
    """A built-in method by its name, or a user's as `module:function`."""
    if ":" in name:
        return _users_own(*name.split(":", 1))
    if name.replace("_", "-") not in built_in(kind):
        raise InputError(unknown("method", name, built_in(kind)) + "; name one of your own as module:function")
    package, function = KINDS[kind]
    module = importlib.import_module(f"{package}.{name.replace('-', '_')}")
    return Method(module, getattr(module, "measure_batch", None) or getattr(module, function), str(module.VERSION))


def _users_own(module_name: str, function_name: str) -> Method:
    try:
        module = importlib.import_module(module_name)
        function = getattr(module, function_name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"cannot import {module_name}:{function_name} ({error}); install its module or put its folder on PYTHONPATH"
        ) from None
    # An edit to the function must not be answered from stored results.
    source = hashlib.sha256(inspect.getsource(function).encode()).hexdigest()[:8]
    return Method(module, function, f"{getattr(module, 'VERSION', 1)}+{source}")


def keyword_options(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """What a recipe may set. A detector's `weights=None` is filled in by the pipeline."""
    options = (p for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY)
    return {option.name: option for option in options if (option.name, option.default) != ("weights", None)}


@cache
def _options_model(function: Callable[..., Any]) -> type[pydantic.BaseModel]:
    hints = typing.get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), ... if option.default is option.empty else option.default)
        for name, option in keyword_options(function).items()
    }
    return pydantic.create_model("Options", **fields)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """
    >>> unknown("key", "outlin", ["crop", "outline"])
    "unknown key 'outlin'. Did you mean 'outline'? Known: crop, outline"
    """
    names = list(known)
    guess = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, names, n=1))
    return f"unknown {what} {name!r}.{guess} Known: {', '.join(names) or 'none'}"


def first_problem(error: pydantic.ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
