"""Recipes: validated TOML that names every step from pixels to a probability."""

from __future__ import annotations

import hashlib
import inspect
import json
import tomllib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pydantic
import tomli_w

from mammospark.analysis import methods
from mammospark.imaging import patches
from mammospark.records import InputError, WrongCall

BUILT_IN = Path(__file__).parent / "recipes"


@dataclass(frozen=True)
class Step:
    """A method with all its options, defaults included, so that a later default changes no stored model."""

    kind: str
    name: str
    options: dict[str, Any]
    prefix: str
    """What a feature family's columns start with."""

    @property
    def method(self) -> methods.Method:
        return methods.find(self.kind, self.name)

    def __call__(self, *arguments: Any) -> Any:
        return self.method.function(*arguments, **self.options)

    def call(self, function_name: str, *arguments: Any, **supplied: Any) -> Any:
        """Another function of the method's module, with those options, and `supplied` values, that it declares."""
        function = getattr(self.method.module, function_name)
        declared = inspect.signature(function).parameters
        return function(*arguments, **{name: v for name, v in (self.options | supplied).items() if name in declared})

    def has(self, function_name: str) -> bool:
        return hasattr(self.method.module, function_name)

    def table(self) -> dict[str, Any]:
        prefix = {} if self.prefix == _prefix(self.name) else {"prefix": self.prefix}
        return {"method": self.name, **prefix, **{key: v for key, v in self.options.items() if v is not None}}


def _prefix(name: str) -> str:
    return name.rpartition(":")[2].replace("-", "_")


@pydantic.dataclasses.dataclass(frozen=True)
class Crop:
    """The arguments of `imaging.patches.cut`."""

    context: float = pydantic.Field(default=1.0, ge=0, le=4)
    longest_side: int = pydantic.Field(default=160, ge=8)
    resample: bool = True


class Recipe(pydantic.BaseModel, frozen=True):
    name: str
    description: str = ""
    enhance: tuple[Step, ...] = ()
    outline: Step | None = None
    use_masks: bool = True
    outliner: Step | None = None
    features: tuple[Step, ...] = ()
    reading: bool = False
    classifier: Step | None = None
    unit: Literal["mark", "lesion", "image"] = "mark"
    sensitivity: float = pydantic.Field(default=0.95, gt=0, lt=1)
    survey: bool = False
    detectors: tuple[Step, ...] = ()
    needs_diagnosis: bool = True
    crop: Crop = Crop()

    def steps(self, *kinds: str) -> Iterator[Step]:
        for kind in kinds or methods.KINDS:
            value = getattr(self, kind)
            yield from value if isinstance(value, tuple) else filter(None, [value])

    def versions(self) -> dict[str, str]:
        """The version of every step that sees pixels."""
        steps = self.steps("enhance", "outline", "outliner", "features", "detectors")
        versions = {"crop": str(patches.VERSION)} | {f"{step.kind} {step.name}": step.method.version for step in steps}
        if self.survey:
            from mammospark.analysis import density
            from mammospark.imaging import anatomy

            versions["survey"] = f"{anatomy.VERSION}.{density.VERSION}"
        return versions

    def key(self, *kinds: str) -> str:
        """Changes whenever the values of these kinds of step may, and never with the recipe's name or classifier."""
        steps = [(step.kind, step.table(), step.method.version) for step in self.steps(*kinds)]
        settings = [patches.VERSION, asdict(self.crop), self.use_masks, self.reading, steps]
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:32]

    def toml(self) -> str:
        """Complete: it extends nothing and relies on no default."""
        table = self.model_dump(exclude={"name", *methods.KINDS})
        for kind in methods.KINDS:
            value = getattr(self, kind)
            if value is not None:
                table[kind] = [step.table() for step in value] if isinstance(value, tuple) else value.table()
        return tomli_w.dumps(table)

    def strongest(self) -> dict[str, str]:
        """The columns that are combined over slices by their "max" or "min"."""
        rules = ((step.prefix, getattr(step.method.module, "STRONGEST", {})) for step in self.features)
        return {f"{prefix}_{key}": rule for prefix, strongest in rules for key, rule in strongest.items()}


def load_recipe(source: str | Path) -> Recipe:
    """A built-in recipe by its name, or a TOML file."""
    path = _locate(str(source), Path())
    return parse_recipe(_text(path), name=path.stem, folder=path.parent)


def parse_recipe(text: str, name: str = "custom", folder: Path = Path()) -> Recipe:
    """`folder` is where a file named by `extends` is looked for."""
    try:
        return _validated(_extended(text, folder, depth=0), name)
    except (InputError, tomllib.TOMLDecodeError) as error:
        raise WrongCall(f"recipe {name}: {error}") from None
    except pydantic.ValidationError as error:
        raise WrongCall(f"recipe {name}: {methods.first_problem(error)}") from None


def _locate(source: str, folder: Path) -> Path:
    names = sorted(path.stem for path in BUILT_IN.glob("*.toml"))
    if source in names:
        return BUILT_IN / f"{source}.toml"
    if (folder / source).is_file():
        return folder / source
    raise WrongCall(methods.unknown("recipe", source, names) + "; or give the path of a TOML file")


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; a recipe is a TOML file") from None


def _extended(text: str, folder: Path, depth: int) -> dict[str, Any]:
    table = tomllib.loads(text)
    if "extends" not in table:
        return table
    if depth > 8:
        raise InputError("extends goes round in a circle")
    parent = _locate(str(table.pop("extends")), folder)
    inherited = _extended(_text(parent), parent.parent, depth + 1)
    inherited.pop("description", None)
    if "outline" in table:
        # Otherwise the parent's learned outliner would quietly take the place of the method that was asked for.
        inherited.pop("outliner", None)
    return inherited | table


def _validated(table: dict[str, Any], name: str) -> Recipe:
    known = ["extends", *(key for key in Recipe.model_fields if key != "name")]
    for key in table.keys() - set(known):
        raise InputError(methods.unknown("key", key, known))
    if isinstance(table.get("crop"), dict):
        for key in table["crop"].keys() - asdict(Crop()).keys():
            raise InputError(methods.unknown("key of [crop]", key, asdict(Crop())))
    for kind in methods.KINDS.keys() & table.keys():
        if Recipe.model_fields[kind].default == ():
            entries = table[kind] if isinstance(table[kind], list) else [table[kind]]
            table[kind] = tuple(_step(kind, entry) for entry in entries)
        else:
            table[kind] = None if table[kind] is False else _step(kind, table[kind])
    recipe = Recipe(name=name, **table)
    if not recipe.features and not recipe.reading:
        raise InputError('it names no features; add some, or start it with extends = "standard"')
    if recipe.features and recipe.outline is None:
        raise InputError('it names no outline method; add one, or start it with extends = "standard"')
    prefixes = [step.prefix for step in recipe.features]
    for prefix in {prefix for prefix in prefixes if prefixes.count(prefix) > 1}:
        raise InputError(f'the family {prefix} appears twice; give one of them its own prefix = "..."')
    return recipe


def _step(kind: str, entry: Any) -> Step:
    options = dict(entry) if isinstance(entry, dict) else {"method": entry}
    name = options.pop("method", None)
    if not isinstance(name, str):
        raise InputError(f'{kind}: expected a method\'s name, or a table such as {{ method = "name", option = 1 }}')
    step = Step(kind, name, {}, str(options.pop("prefix", _prefix(name))))
    try:
        return replace(step, options=step.method.checked(options))
    except InputError as error:
        raise InputError(f"{kind} {name}: {error}") from None
