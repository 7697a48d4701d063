"""The one path from pixels to features, for extraction, training and scoring alike."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mammospark.analysis.recipe import Recipe, Step
from mammospark.imaging.patches import Cut, contour, cut
from mammospark.learning.descriptors import encode_reading
from mammospark.records import Box, Detection, Finding, Frame, InputError, Mark, Mask, Patch


@dataclass(frozen=True)
class Draft:
    """A finding that still lacks the families which work on batches, and the patch that they will need."""

    finding: Finding
    patch: Patch | None


@dataclass(frozen=True)
class Measurer:
    """A recipe's image steps. `weights` is the folder that `fetch_weights` filled, if a family needs one."""

    recipe: Recipe
    weights: Path | None = None

    def cut(self, frame: Frame, mark: Mark) -> Cut:
        """The mark's patch, enhanced."""
        piece = cut(frame, mark, **asdict(self.recipe.crop))
        patch = piece.patch
        for enhance in self.recipe.enhance:
            patch = enhance(patch)
        return replace(piece, patch=patch)

    def draw(self, patch: Patch, outliner: Any = None) -> Mask:
        """The outline from the box alone: by the fitted outliner if there is one, else by the recipe's method."""
        if outliner is not None and self.recipe.outliner is not None:
            mask = self.recipe.outliner(patch, outliner)
        elif self.recipe.outline is not None:
            mask = self.recipe.outline(patch)
        else:
            raise InputError(f"the recipe {self.recipe.name} has no outline method")
        if np.shape(mask) != patch.pixels.shape or not np.any(mask):
            raise InputError("the outline method gave an empty mask, or one of another size than its patch")
        return np.asarray(mask, bool)

    def features(self, patch: Patch, mask: Mask) -> dict[str, float]:
        """All families but those that work on batches."""
        features: dict[str, float] = {}
        for family in self.recipe.features:
            if not family.method.batched:
                features |= _columns(family, family(patch, mask))
        return features

    def batch_features(self, patches: list[Patch]) -> list[dict[str, float]]:
        features: list[dict[str, float]] = [{} for _ in patches]
        for family in self.recipe.features:
            if family.method.batched and patches:
                weights = [self._weights_of(family)] if family.has("fetch") else []
                for own, values in zip(features, family(patches, *weights), strict=True):
                    own |= _columns(family, values)
        return features

    def detect(self, detector: Step, frame: Frame, fitted: Any) -> list[Detection]:
        return list(detector.call(detector.method.function.__name__, frame, fitted, weights=self.encoder))

    @property
    def encoder(self) -> Path | None:
        """The weights of the recipe's pretrained family, for a detector that re-ranks its candidates with them."""
        return next((self._weights_of(family) for family in self.recipe.features if family.has("fetch")), None)

    def reading(self, reading: Mapping[str, str | None]) -> dict[str, float]:
        if not self.recipe.reading:
            return {}
        return {f"reading_{key}": value for key, value in encode_reading(reading).items()}

    def draft(self, frame: Frame, mark: Mark, outliner: Any = None, use_mask: bool = True) -> Draft:
        if not self.recipe.features:
            return Draft(
                Finding("marked", mark.box, mark.lesion_type, corners(mark.box), "box", self.reading(mark.reading)),
                None,
            )
        source: Literal["mask", "box"]
        if mark.mask is not None and use_mask and self.recipe.use_masks:
            # With a mask, how loosely the box was drawn must not matter.
            traced = mark.mask_box or mark.box
            piece = self.cut(frame, replace(mark, box=traced))
            source, mask, outline = "mask", np.asarray(piece.mask), contour(mark.mask, traced)
        else:
            piece = self.cut(frame, mark)
            source, mask = "box", self.draw(piece.patch, outliner)
            outline = piece.contour(mask)
        features = self.features(piece.patch, mask) | self.reading(mark.reading)
        return Draft(Finding("marked", mark.box, mark.lesion_type, outline, source, features), piece.patch)

    def complete(self, drafts: Sequence[Draft]) -> list[Finding]:
        extra = iter(self.batch_features([draft.patch for draft in drafts if draft.patch is not None]))
        return [
            replace(draft.finding, features=draft.finding.features | ({} if draft.patch is None else next(extra)))
            for draft in drafts
        ]

    def _weights_of(self, family: Step) -> Path:
        if self.weights is None:
            raise InputError(f"the family {family.name} needs weights: pass the folder that fetch_weights filled")
        return self.weights / family.prefix


def measure(frame: Frame, marks: Iterable[Mark], recipe: Recipe, weights: Path | None = None) -> list[Finding]:
    """Outline and measure the marks of one frame."""
    measurer = Measurer(recipe, weights)
    return measurer.complete([measurer.draft(frame, mark) for mark in marks])


def fetch_weights(recipe: Recipe, folder: Path) -> Path | None:
    """Put the pretrained weights of the recipe's families into a folder, which is returned if there are any."""
    families = [family for family in recipe.features if family.has("fetch")]
    for family in families:
        (folder / family.prefix).mkdir(parents=True)
        family.call("fetch", folder / family.prefix)
    return folder if families else None


def _columns(family: Step, values: dict[str, float]) -> dict[str, float]:
    return {f"{family.prefix}_{key}": float(v) if math.isfinite(v) else math.nan for key, v in values.items()}


def corners(box: Box) -> np.ndarray:
    return contour(np.ones((box.height, box.width), bool), box)
