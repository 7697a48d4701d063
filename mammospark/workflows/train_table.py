"""`train --table`: a diagnosis from the radiologist's descriptors alone. It needs no images, and so no Spark."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from mammospark.analysis.appraisal import malignant
from mammospark.analysis.measuring import Measurer
from mammospark.analysis.model import Model, Parts, patient_hash
from mammospark.analysis.recipe import Recipe
from mammospark.analysis.training import Outlined, TrainingSet
from mammospark.formats.descriptor_table import read_descriptor_table
from mammospark.learning.descriptors import READING_COLUMNS
from mammospark.learning.folds import assign_folds
from mammospark.records import InputError, WrongCall
from mammospark.tracking import registry, runs
from mammospark.workflows.cohort import fingerprint
from mammospark.workflows.preparation import unfit
from mammospark.workflows.summary import Summary
from mammospark.workflows.train import Validated, announce, out_of_fold, recipe_parameters, report


def train_table(file: Path, name: str, recipe: Recipe) -> Summary:
    registry.check_name(name)
    if recipe.features or not recipe.reading:
        raise WrongCall(f"the recipe {recipe.name} measures images, and a table has none; use the recipe descriptors")
    if not file.is_file():
        raise WrongCall(f"there is no file {file}")
    summary, table = Summary(), read_descriptor_table(file)
    table = table[table["pathology"].isin(["benign", "malignant"])].reset_index(drop=True)
    data = fingerprint(table.reset_index(), "index", *table.columns)
    row_ids = pd.Series([f"{data}-{row}" for row in table.index], dtype=object)
    if "patient_id" not in table or table["patient_id"].isna().all():
        summary.say("The table has no patient_id, so each row is taken for a patient of its own.")
        table["patient_id"] = row_ids
    elif table["patient_id"].isna().any():
        raise InputError(f"{file.name}: {table['patient_id'].isna().sum()} rows have no patient_id, and the others do")
    marks = table.assign(**dict.fromkeys(("mark_id", "image_id", "picture", "place", "lesion"), row_ids))
    marks = marks.assign(group=marks["patient_id"], modality="MG", lesion_type="mass")
    marks["fold"] = assign_folds(marks["group"], malignant(marks))
    if problem := unfit(marks):
        raise InputError(f"{file.name}: {problem}")

    features = pd.DataFrame(
        [Measurer(recipe).reading(reading) for reading in table[list(READING_COLUMNS)].to_dict("records")]
    )
    training_set = TrainingSet(recipe, marks, {"box": Outlined(features)})
    scores = pd.concat([training_set.validate(fold) for fold in marks["fold"].unique()])
    validated = {"MG": Validated(marks.join(scores), Parts(training_set.fit()))}
    patients = frozenset(marks["patient_id"].map(patient_hash))
    model = Model(recipe, {"MG": validated["MG"].parts}, patients, frozenset(), out_of_fold(validated))
    with runs.run(
        "train", f"train {name}", recipe_parameters(recipe) | {"data_version": data, "folds": "five, by patient"}
    ):
        report(summary, recipe, validated)
        announce(summary, name, model, None)
    return summary
