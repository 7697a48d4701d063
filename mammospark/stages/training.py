"""What training needs from the pixels: bounded examples, and features from cross-fitted outlines."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyspark import Broadcast

from mammospark.analysis.measuring import Measurer
from mammospark.analysis.recipe import Recipe, Step
from mammospark.imaging.marks import inscribed_ellipse, loosened
from mammospark.imaging.patches import Cut, resized
from mammospark.learning.metrics import dice
from mammospark.records import Mark, Mask
from mammospark.stages.loading import scene, shipped
from mammospark.stages.measuring import vector
from mammospark.stages.stage import Row, Stage, keyed

OWN_FOLD = -1
"""In place of an outer fold: the outliner left out only the mark's own."""
Outliners = dict[frozenset[int], Any]
"""By the folds that each left out."""


def outliner_examples(tiles: Path, recipe: Recipe, outliner: Step) -> Stage:
    def example(row: Row) -> NDArray[Any]:
        seen = scene(tiles, row)
        piece = Measurer(recipe).cut(seen.frame, seen.marks[row["mark_id"]])
        return outliner.call("example", piece.patch, piece.mask)

    return _samples(example)


def detector_samples(tiles: Path, detector: Step) -> Stage:
    def sample(row: Row) -> NDArray[Any]:
        seen, wanted = scene(tiles, row), detector.method.module.LESION_TYPE
        return detector.call("sample", seen.frame, [mark for mark in seen.marks.values() if mark.lesion_type == wanted])

    return _samples(sample)


def _samples(take: Callable[[Row], NDArray[Any]]) -> Stage:
    def packed(row: Row) -> Row:
        buffer = io.BytesIO()
        np.save(buffer, take(row), allow_pickle=False)
        return {"sample": buffer.getvalue()}

    return keyed(packed, "samples")


def trains_loose(mark_id: Any) -> bool:
    """A box made from a mask is tighter than a hand's, so diagnosis learns from a loose one for half of those marks."""
    return int(mark_id[-1], 16) % 2 == 1


def redraw(tiles: Path, recipe: Recipe, outliners: Broadcast[Outliners], folds: int, weights: str | None) -> Stage:
    """Each mark's features from its box alone, with no outliner ever drawing a patient that it was fitted on.

    The `OWN_FOLD` drawings test a mark. While another fold is being tested, the mark trains with the drawing for that
    `outer` fold, whose outliner saw neither of the two.
    """

    def drawings(row: Row) -> Row:
        seen, measurer, fitted = scene(tiles, row), Measurer(recipe, shipped(weights)), outliners.value
        given, fold = seen.marks[row["mark_id"]], row["fold"]
        masked, others = given.mask is not None, [outer for outer in range(folds) if fitted and outer != fold]
        results = []
        for loose in (False, True) if masked else (False,):
            box = loosened(given.box, seen.frame.shape, int(row["mark_id"][:8], 16)) if loose else given.box
            mark = replace(given, box=box, mask_box=given.mask_box or given.box)
            piece = measurer.cut(seen.frame, mark)
            # Extraction has already run the batched families, the costly ones, on this very patch.
            extracted = box == (mark.mask_box if recipe.use_masks else given.box)
            shared = measurer.reading(mark.reading) | ({} if extracted else measurer.batch_features([piece.patch])[0])
            for outer in [OWN_FOLD, *(others if loose == (masked and trains_loose(row["mark_id"])) else [])]:
                mask = measurer.draw(piece.patch, fitted.get(frozenset({fold, outer} - {OWN_FOLD})))
                overlap = _overlap(piece, mask, mark) if masked and outer == OWN_FOLD else {}
                features = vector(measurer.features(piece.patch, mask) | shared)
                results.append(
                    {"outer": outer, "loose": loose, "dice": None, "ellipse_dice": None} | overlap | features
                )
        return {"drawings": results}

    return keyed(drawings, "drawings")


def _overlap(piece: Cut, mask: Mask, mark: Mark) -> Row:
    """On the frame's own grid, and over the whole of the given mask, also where that leaves the patch."""
    window = piece.window
    drawn = Mark(window, resized(mask.astype(np.float32), (window.height, window.width)) >= 0.5)
    both = window.joined(mark.mask_box or mark.box)
    truth = mark.mask_in(both)
    ellipse = inscribed_ellipse(mark.box.moved(-both.x, -both.y), truth.shape)
    return {"dice": dice(drawn.mask_in(both), truth), "ellipse_dice": dice(ellipse, truth)}
