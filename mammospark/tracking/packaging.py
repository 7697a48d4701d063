"""A model as a folder of files, which opens without running any pickled code."""

from __future__ import annotations

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import skops.io

from mammospark.analysis.model import SEEN, Model
from mammospark.analysis.recipe import Recipe, parse_recipe
from mammospark.learning.recall import Recall
from mammospark.learning.suspicion import Suspicion
from mammospark.records import InputError

FORMAT = 1
_TABLES = ("out_of_fold", "breasts", "reference")
_TRUSTED = ("mammospark.", "sklearn.", "numpy.", "scipy.")


def save(model: Model, weights: Path | None, folder: Path) -> None:
    folder.mkdir(parents=True)
    about = {"format": FORMAT, "recipe": model.recipe.name, "versions": model.recipe.versions()}
    about |= {"suspicion": asdict(model.suspicion), "recall": model.recall and asdict(model.recall)}
    about |= {"same_frames": model.same_frames, "calibrators": model.calibrators}
    about |= {name: sorted(getattr(model, name)) for name in SEEN}
    (folder / "model.json").write_text(json.dumps(about), encoding="utf-8")
    (folder / "recipe.toml").write_text(model.recipe.toml(), encoding="utf-8")
    skops.io.dump(model.parts, folder / "parts.skops")
    for name in _TABLES:
        getattr(model, name).to_parquet(folder / f"{name}.parquet")
    if weights is not None:
        shutil.copytree(weights, folder / "weights")


def load(folder: Path) -> tuple[Model, Path | None]:
    """The model, and the folder of its pretrained weights if it has any."""
    if not (folder / "model.json").is_file():
        raise InputError("it is not a mammospark model")
    about = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    if about["format"] != FORMAT:
        raise InputError(f"its format is {about['format']}, and this release reads {FORMAT}; upgrade mammospark")
    recipe = parse_recipe((folder / "recipe.toml").read_text(encoding="utf-8"), about["recipe"])
    for step, version in recipe.versions().items():
        if about["versions"][step] != version:
            raise InputError(
                f"the step '{step}' has changed since it was trained, and gives other values; train it again"
            )
    parts = _fitted_parts(folder / "parts.skops", recipe)
    held: dict[str, Any] = {name: pd.read_parquet(folder / f"{name}.parquet") for name in _TABLES}
    held |= {name: frozenset(about[name]) for name in SEEN} | {"same_frames": tuple(about["same_frames"])}
    recall = about["recall"] and Recall(**about["recall"])
    model = Model(
        recipe,
        parts,
        suspicion=Suspicion(**about["suspicion"]),
        recall=recall,
        calibrators=about["calibrators"],
        **held,
    )
    return model, folder / "weights" if (folder / "weights").is_dir() else None


def _fitted_parts(file: Path, recipe: Recipe) -> Any:
    # A classifier that the recipe names may bring the types of its own package.
    own = [step.method.module.__name__ for step in recipe.steps()]
    own += [type(recipe.classifier()).__module__] if recipe.classifier else []
    trusted = (*_TRUSTED, *(f"{module.partition('.')[0]}." for module in own))
    types = skops.io.get_untrusted_types(file=file)
    strange = [name for name in types if not name.startswith(trusted)]
    if strange:
        raise InputError(f"it holds objects that its recipe does not account for: {', '.join(strange)}")
    return skops.io.load(file, trusted=types)
