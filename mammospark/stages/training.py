"""What training needs from the pixels: bounded examples, and features from cross-fitted outlines."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyspark import Broadcast

from mammospark.analysis import density
from mammospark.analysis.measuring import Measurer
from mammospark.analysis.recipe import Recipe, Step
from mammospark.analysis.screening import drafts_of, positive, screen
from mammospark.imaging.anatomy import survey
from mammospark.imaging.marks import inscribed_ellipse, loosened
from mammospark.imaging.patches import Cut, resized
from mammospark.lake.tables import FINDING
from mammospark.learning.metrics import dice
from mammospark.records import Box, Detection, InputError, Mark, Mask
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
        piece = Measurer(recipe).cut(positive(recipe, seen.frame), seen.marks[row["mark_id"]])
        return outliner.call("example", piece.patch, piece.mask)

    return _samples(example)


def detector_samples(tiles: Path, recipe: Recipe, detector: Step, weights: str | None) -> Stage:
    def sample(row: Row) -> NDArray[Any]:
        seen, encoder = scene(tiles, row), Measurer(recipe, shipped(weights)).encoder
        return detector.call("sample", positive(recipe, seen.frame), list(seen.marks.values()), weights=encoder)

    return _samples(sample)


def density_samples(tiles: Path) -> Stage:
    def sample(row: Row) -> NDArray[Any]:
        breast = survey(scene(tiles, row).frame)
        if "blank" in breast.flags:
            raise InputError("the image shows no breast")
        return density.sample(breast)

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


def redraw(
    tiles: Path, recipe: Recipe, outliners: Broadcast[Outliners], folds: int, given_too: bool, weights: str | None
) -> Stage:
    """Each mark's features from boxes alone, with no outliner ever drawing a patient that it was fitted on.

    The boxes are the "detected" one, if the row has it, and with `given_too` the "given" one and, for a mark with a
    mask, a "loose" one. The `OWN_FOLD` drawings test a mark. While another fold is being tested, the mark trains with
    the drawing for that `outer` fold, whose outliner saw neither of the two.
    """

    def drawings(row: Row) -> Row:
        seen, measurer, fitted = scene(tiles, row), Measurer(recipe, shipped(weights)), outliners.value
        given, fold = seen.marks[row["mark_id"]], row["fold"]
        masked, others = given.mask is not None, [outer for outer in range(folds) if fitted and outer != fold]
        boxes = {"given": given.box} if given_too else {}
        if masked and given_too:
            boxes["loose"] = loosened(given.box, seen.frame.shape, int(row["mark_id"][:8], 16))
        if row["detected"]:
            boxes["detected"] = Box(*map(int, row["detected"].split()))
        untrained = "given" if masked and trains_loose(row["mark_id"]) else "loose"
        extracted = (given.mask_box if recipe.use_masks else None) or given.box
        frame, results = positive(recipe, seen.frame), []
        for name, box in boxes.items():
            mark = replace(given, box=box, mask_box=given.mask_box or given.box)
            piece = measurer.cut(frame, mark)
            for outer in [OWN_FOLD, *([] if name == untrained else others)]:
                mask = measurer.draw(piece.patch, fitted.get(frozenset({fold, outer} - {OWN_FOLD})))
                features = measurer.features(piece.patch, mask) | measurer.reading(mark.reading)
                # The batched families are the costly ones. They run once for a box, and not on one that was extracted.
                if outer == OWN_FOLD and box != extracted:
                    features |= measurer.batch_features([piece.patch])[0]
                overlap = _overlap(piece, mask, mark) if masked else {"dice": None, "ellipse_dice": None}
                results.append({"outer": outer, "box": name} | overlap | vector(features))
        return {"drawings": results}

    return keyed(drawings, "drawings")


@dataclass(frozen=True)
class FoldParts:
    """By the fold that each left out, but for what was `found` out of fold, which is by frame and detector."""

    detectors: dict[int, dict[str, Any]]
    found: dict[str, dict[str, list[Detection]]]
    outliners: dict[int, Any]
    diagnosed: dict[int, list[str]]


def search_out_of_fold(tiles: Path, recipe: Recipe, shared: Broadcast[FoldParts], weights: str | None) -> Stage:
    """Each frame's detections, true and false, with the features that scoring would measure on them."""

    def search(row: Row) -> Row:
        measurer, parts, fold = Measurer(recipe, shipped(weights)), shared.value, row["fold"]
        frame = scene(tiles, row).frame
        known = parts.found.get(f"{row['image_id']}/{row['frame']}")
        screening = screen(measurer, frame, parts.detectors[fold], None, known)
        if not screening.searched:
            reason = "; ".join(failure.reason for failure in screening.failures) or "no detector applies"
            return {"reason": reason, "passing": any(failure.passing for failure in screening.failures)}
        diagnosed, outliner = parts.diagnosed.get(fold, []), parts.outliners.get(fold)
        found = measurer.complete(drafts_of(measurer, positive(recipe, frame), screening, diagnosed, outliner))
        findings = [
            dict.fromkeys(FINDING.names)
            | {"confidence": one.confidence, "lesion_type": one.lesion_type}
            | vector(one.features)
            for one in found
        ]
        return {"image_id": row["image_id"], "findings": findings, "dense_percent": screening.dense_percent}

    return keyed(search, "scores")


def _overlap(piece: Cut, mask: Mask, mark: Mark) -> Row:
    """On the frame's own grid, and over the whole of the given mask, also where that leaves the patch."""
    window = piece.window
    drawn = Mark(window, resized(mask.astype(np.float32), (window.height, window.width)) >= 0.5)
    both = window.joined(mark.mask_box or mark.box)
    truth = mark.mask_in(both)
    ellipse = inscribed_ellipse(mark.box.moved(-both.x, -both.y), truth.shape)
    return {"dice": dice(drawn.mask_in(both), truth), "ellipse_dice": dice(ellipse, truth)}
