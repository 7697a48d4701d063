"""`retain`: corrected and new cases into a new version of a case-based model."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from mammospark.analysis.interpretation import as_judged
from mammospark.records import InputError
from mammospark.tracking import runs
from mammospark.tracking.registry import RegisteredModel
from mammospark.workflows.cohort import fingerprint, labelled, on_spark, training_cohort
from mammospark.workflows.extract import Extraction, extract, feature_table
from mammospark.workflows.job import Job
from mammospark.workflows.samples import stored_results
from mammospark.workflows.summary import Summary, counted
from mammospark.workflows.train import announce, recipe_parameters


def retain(job: Job, registered: RegisteredModel, where: str | None = None) -> Summary:
    """Add each labelled mark that the model does not hold, or holds with another pathology."""
    model, recipe, summary = registered.model, registered.model.recipe, Summary()
    if recipe.classifier is None or not hasattr(recipe.classifier(), "retain"):
        raise InputError(f"{registered} is not case-based, so it holds no cases; train it again instead")
    cohort = training_cohort(job.lake, summary, where)
    marks = labelled(cohort.rows)
    if marks["modality"].isin(model.parts).any():
        marks = marks[marks["modality"].isin(model.parts)]
    marks = marks.assign(inputs=marks["inputs_and_reading" if recipe.reading else "inputs"])
    parts, retained = dict(model.parts), []
    for modality, own in marks.groupby("modality"):
        fitted = model.parts_for(str(modality))
        interpreters = dict(fitted.interpreters)
        for source, interpreter in fitted.interpreters.items():
            held = dict(zip(interpreter.casebook.mark_ids, interpreter.casebook.malignant, strict=True))
            usable = own[own["has_mask"]] if source == "mask" else own
            differs = usable["mark_id"].map(held) != (usable["pathology"] == "malignant")
            if recipe.unit == "lesion":
                differs = differs.groupby(usable["lesion"]).transform("all")
            if source == "detection" or not differs.any():
                continue
            # A recipe that judges whole images needs their other marks too.
            context = usable[usable["picture"].isin(usable.loc[differs, "picture"])]
            steps = recipe.model_copy(update={"use_masks": source == "mask"})
            extraction = replace(Extraction.by(model, registered.id, registered.weights), recipe=steps)
            extract(job, extraction, on_spark(job.lake, context, "source", "mark_id"))
            stored = stored_results(job, "features", extraction.method, context["inputs"], summary)
            features = as_judged(
                recipe, feature_table(stored.tolist(), stored.index), context.loc[stored.index, "picture"]
            )
            new = usable.loc[stored.index[differs[stored.index]]]
            interpreters[source] = interpreter.retaining(recipe, new, features.loc[new.index])
            retained.append(new)
        parts[str(modality)] = replace(fitted, interpreters=interpreters)
    if not retained:
        summary.say(f"{registered} already holds every labelled mark as it is labelled.", retained=0)
        return summary

    new = pd.concat(retained).drop_duplicates("mark_id")
    kinds = {modality: sorted({*parts[str(modality)].kinds, *own}) for modality, own in new.groupby("modality")["kind"]}
    parts |= {str(modality): replace(parts[str(modality)], kinds=own) for modality, own in kinds.items()}
    # Its diagnosis has changed, so neither its parent's results nor its calibration hold for it.
    grown = replace(model.uncalibrated().having_seen(cohort.behind(new)), parts=parts, same_frames=())
    if model.recall is not None:
        summary.say("The new version gives other scores, so it must be calibrated again.")
    about = {"from_version": registered.version, "data_version": fingerprint(new, "inputs", "pathology")}
    with runs.run("retain", f"retain {registered.name}", recipe_parameters(recipe) | about):
        runs.log_estimates({"retained": len(new)})
        summary.say(f"Retained {counted(len(new), 'new or corrected case')}.", retained=len(new))
        announce(summary, registered.name, grown, registered.weights, job.lake)
    return summary
