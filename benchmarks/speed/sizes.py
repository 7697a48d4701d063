"""Every recipe and feature family on lesions from 5 to 100 mm, and every detector on 0.1 to 25 megapixels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.speed import specimens
from benchmarks.speed.rows import Row, processor_seconds
from mammospark.analysis import methods
from mammospark.analysis.measuring import Measurer
from mammospark.analysis.model import Model
from mammospark.analysis.recipe import Recipe, load_recipe
from mammospark.formats.tiles import tile_frame
from mammospark.records import Failure, Frame, Mark, Mask, Patch

RECIPES = ("standard", "radiomics", "laws-em", "case-based", "ultrasound-2.5d", "top-hat", "cascade")
SCREENERS = ("standard", "case-based", "top-hat")


def measure(quick: bool) -> list[Row]:
    lesions = {mm: specimens.lesion(mm) for mm in ((20,) if quick else (5, 20, 100))}
    images = {megapixels: specimens.stored(megapixels) for megapixels in ((1,) if quick else specimens.SIZES)}
    rows = []
    for name in RECIPES:
        measurer = Measurer(load_recipe(name))
        for mm, (frame, mark) in lesions.items():
            draft = partial(measurer.draft, frame, replace(mark, mask=None))
            rows.append(_timed(f"recipe `{name}`", f"{mm} mm", draft))
    for name in methods.built_in("features"):
        if not (family := methods.find("features", name)).batched:
            for mm, (frame, mark) in lesions.items():
                alone = partial(_alone, family.function, *_as_its_recipe_cuts(name, frame, mark))
                rows.append(_timed(f"family `{name}`", f"{mm} mm", alone))
    for name in SCREENERS:
        model = specimens.trained(name)
        for megapixels, image in images.items():
            rows.append(_timed(f"screening by `{name}`", f"{megapixels} MP", partial(_screened, model, image)))
    for megapixels, image in images.items():
        rows.append(_timed("making tiles", f"{megapixels} MP", partial(tile_frame, image.frame().pixels[:, :])))
    for megapixels, image in images.items():
        rows.append(_timed("reading tiles", f"{megapixels} MP", lambda image=image: image.frame().pixels[:, :]))
    return rows


def _timed(what: str, size: str, action: Callable[[], object]) -> Row:
    return Row(what, "", *processor_seconds(action), size=size)


def _as_its_recipe_cuts(family: str, frame: Frame, mark: Mark) -> tuple[Patch, Mask]:
    def names(recipe: Recipe) -> list[str]:
        return [step.name for step in recipe.features]

    recipes = [load_recipe(name) for name in RECIPES]
    piece = Measurer(next((recipe for recipe in recipes if family in names(recipe)), recipes[0])).cut(frame, mark)
    # The family `echo` measures nothing in a mammogram.
    return replace(piece.patch, modality="US" if family == "echo" else "MG"), piece.mask


def _alone(family: Callable[[Patch, Mask], object], patch: Patch, mask: Mask) -> object:
    """On a new patch, so that it finds none of the work that families share already done."""
    return family(replace(patch), mask)


def _screened(model: Model, image: specimens.Stored) -> None:
    [analysis] = model.analyse([(image.frame(), [])])
    if isinstance(analysis, Failure) or analysis.screening.failures:
        raise SystemExit(f"{model.recipe.name} could not screen {image.shape}: {analysis}")
