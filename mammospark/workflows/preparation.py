"""The features that a diagnosis trains on, from each kind of outline that it will meet."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple, dataclass
from itertools import combinations
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mammospark.analysis.appraisal import malignant
from mammospark.analysis.recipe import Recipe
from mammospark.analysis.training import Outlined, TrainingSet
from mammospark.lake import plans
from mammospark.learning.validation import shortage
from mammospark.records import Box
from mammospark.stages import training
from mammospark.stages.stage import Row, Stage
from mammospark.workflows.cohort import fingerprint, labelled, on_spark
from mammospark.workflows.extract import Extraction, feature_table
from mammospark.workflows.job import Job
from mammospark.workflows.samples import MOST_SAMPLES, samples, stored_results, unpacked
from mammospark.workflows.summary import Summary

LEAST_MASKS = 16
"""For each cross-fitted outliner."""


@dataclass(frozen=True)
class Prepared:
    """One modality's training set, its outliner fitted on all masks, and each masked mark's out-of-fold Dice."""

    training_set: TrainingSet
    outliner: Any
    overlaps: pd.DataFrame
    fold_outliners: Callable[[], dict[int, Any]]
    """Each fitted without one fold, when they are asked for."""


def unfit(cases: pd.DataFrame) -> str | None:
    """Why these labelled marks cannot be validated on their folds, if they cannot."""
    problem = shortage(cases["group"], malignant(cases))
    for fold in cases["fold"].unique():
        rest = cases[cases["fold"] != fold]
        if problem is None and (short := shortage(rest["group"], malignant(rest), least=5)):
            problem = f"without fold {fold + 1}, {short}"
    return problem


def prepare(job: Job, extraction: Extraction, marks: pd.DataFrame, hits: dict[int, Box], summary: Summary) -> Prepared:
    """`marks` are of one modality, and extracted. `hits` has an out-of-fold detection's box for those with one."""
    recipe = extraction.recipe
    marks = marks.assign(inputs=marks["inputs_and_reading" if recipe.reading else "inputs"])
    stored = stored_results(job, "features", extraction.method, marks["inputs"], summary)
    marks, extracted = marks.loc[stored.index], feature_table(stored.tolist(), stored.index)
    found = labelled(marks[marks.index.isin(hits)])
    hits = {} if unfit(found) else {index: hits[index] for index in found.index}
    with_masks = bool(recipe.features) and bool(marks["has_mask"].any())

    outlined, overlaps = {"box": Outlined(extracted.loc[labelled(marks).index])}, marks[[]]
    outliners: Callable[[list[frozenset[int]]], training.Outliners] = lambda left_out: {}  # noqa: E731
    if with_masks or hits:
        # Without masks, extraction has already drawn each given box as scoring will.
        drawings, outliners = _cross_fit(job, extraction, marks if with_masks else found, hits, with_masks, summary)
        drawn = _Drawn(recipe, drawings[drawings["mark"].isin(labelled(marks).index)], extracted)
        if with_masks:
            marks, overlaps = marks.loc[drawings["mark"].unique()], _overlaps(drawings)
            loose = marks.index[marks["has_mask"] & marks["mark_id"].map(training.trains_loose)]
            outlined["box"] = Outlined(drawn.tested("given"), drawn.trained("given", loose), drawn.tested("loose"))
        if hits:
            outlined["detection"] = Outlined(drawn.tested("detected"), drawn.trained("detected"))

    cases = labelled(marks)
    if with_masks and recipe.use_masks and unfit(cases[cases["has_mask"]]):
        summary.say("Too few labelled marks have a mask to train on masks, so the model draws every outline itself.")
    elif with_masks and recipe.use_masks:
        outlined["mask"] = Outlined(extracted.loc[cases.index[cases["has_mask"]]])

    def fold_outliners() -> dict[int, Any]:
        return {min(left): one for left, one in outliners([frozenset({f}) for f in set(marks["fold"])]).items()}

    return Prepared(
        TrainingSet(recipe, cases, outlined), outliners([frozenset()]).get(frozenset()), overlaps, fold_outliners
    )


@dataclass(frozen=True)
class _Drawn:
    """Rows of `stages.training.redraw` as tables of features."""

    recipe: Recipe
    drawings: pd.DataFrame
    extracted: pd.DataFrame

    def _table(self, box: str, outer: int) -> pd.DataFrame:
        rows = self.drawings[(self.drawings["box"] == box) & (self.drawings["outer"] == outer)]
        return feature_table(rows.to_dict("records"), rows["mark"].to_numpy()).reindex(columns=self.extracted.columns)

    def _filled(self, table: pd.DataFrame, source: pd.DataFrame) -> pd.DataFrame:
        """Batched families ignore the outline, so they are measured once for each box."""
        prefixes = tuple(f"{family.prefix}_" for family in self.recipe.features if family.method.batched)
        gaps = table.columns.str.startswith(prefixes) & table.isna().to_numpy()
        return table.mask(gaps, source.loc[table.index])

    def tested(self, box: str) -> pd.DataFrame:
        return self._filled(self._table(box, training.OWN_FOLD), self.extracted)

    def trained(self, box: str, loose: Any = ()) -> dict[int | None, pd.DataFrame]:
        """With the marks in `loose` drawn from their loose boxes instead."""
        own = self.tested(box)
        if len(loose):
            loosened = self.tested("loose")
            own = pd.concat([own[~own.index.isin(loose)], loosened[loosened.index.isin(loose)]]).sort_index()
        tables: dict[int | None, pd.DataFrame] = {None: own}
        for outer in set(self.drawings["outer"]) - {training.OWN_FOLD}:
            parts = [self._table(kind, outer) for kind in ((box, "loose") if len(loose) else (box,))]
            tables[int(outer)] = self._filled(pd.concat(parts).sort_index(), own)
        return tables


def _overlaps(drawings: pd.DataFrame) -> pd.DataFrame:
    own = drawings[drawings["outer"] == training.OWN_FOLD].set_index("mark")
    given, loose = (own.loc[own["box"] == box, ["dice", "ellipse_dice"]] for box in ("given", "loose"))
    return given.join(loose.add_prefix("loose_")).astype(float)


def _cross_fit(
    job: Job, extraction: Extraction, marks: pd.DataFrame, hits: dict[int, Box], with_masks: bool, summary: Summary
) -> tuple[pd.DataFrame, Callable[[list[frozenset[int]]], training.Outliners]]:
    """A row for each drawing of each mark, and a way to get the outliners that left out given folds."""
    lake, recipe, step = job.lake, extraction.recipe, extraction.recipe.outliner if with_masks else None
    folds = int(marks["fold"].max()) + 1
    masked = marks[marks["has_mask"]].sort_values("mark_id").head(MOST_SAMPLES)
    omissions = [frozenset(left) for count in (1, 2) for left in combinations(range(folds), count)]
    if step is not None and min((~masked["fold"].isin(left)).sum() for left in omissions) < LEAST_MASKS:
        summary.say(f"Too few masks to learn outlines from, so {recipe.outline and recipe.outline.name} draws them.")
        step = None

    def work(rows: pd.DataFrame) -> DataFrame:
        return plans.mark_work(lake, recipe.reading, on_spark(lake, rows, "source", "mark_id"))

    method = f"{extraction.method}-{'all' if with_masks else 'detected'}"
    if step is not None:
        learner, key = step, recipe.key("enhance", "outliner")
        stage = training.outliner_examples(job.tiles, recipe, learner)
        examples = samples(job, "Sampling masks", key, masked["inputs"], work(masked), lambda: stage, summary)
        example_folds = masked.loc[examples.index, "fold"]
        method += f"-{key}-{fingerprint(marks, 'inputs', 'fold')}"

    outliners: training.Outliners = {}

    def fitted(wanted: list[frozenset[int]]) -> training.Outliners:
        def fit(index: int) -> Any:
            return learner.call("fit", unpacked(examples[~example_folds.isin(left_out[index])]))

        if step and (left_out := [left for left in wanted if left not in outliners]):
            outliners.update(zip(left_out, job.each("Learning outlines", fit, len(left_out)), strict=True))
        return {left: outliners[left] for left in wanted} if step else {}

    def redraw() -> Stage:
        fitted([frozenset(), *omissions])
        shared = lake.spark.sparkContext.broadcast({left: one for left, one in outliners.items() if left})
        return training.redraw(job.tiles, recipe, shared, folds, with_masks, job.ship(extraction.weights))

    marks = marks.assign(detected=[" ".join(map(str, astuple(hits[i]))) if i in hits else "" for i in marks.index])
    todo = work(marks).join(on_spark(lake, marks, "mark_id", "fold", "detected"), "mark_id")
    todo = todo.withColumn("inputs", F.concat_ws("|", "inputs", "detected"))
    job.complete("Outlining out of fold", "drawings", method, todo, redraw)
    results = stored_results(job, "drawings", method, marks["inputs"] + "|" + marks["detected"], summary)
    rows: list[Row] = [drawing | {"mark": mark} for mark, result in results.items() for drawing in result["drawings"]]
    return pd.DataFrame(rows), fitted
