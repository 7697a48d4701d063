"""From parsed arguments to what a workflow takes. Each is imported only when needed: Spark and MLflow take seconds."""

from __future__ import annotations

from argparse import Namespace
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from mammospark.cli.progress import progress_bar

if TYPE_CHECKING:
    from mammospark.analysis.recipe import Recipe
    from mammospark.tracking.registry import RegisteredModel
    from mammospark.workflows.extract import Extraction
    from mammospark.workflows.job import Job


def job_for(options: Namespace, create: bool = False, alone: bool = False) -> AbstractContextManager[Job]:
    from mammospark.workflows.job import open_job

    return open_job(options.lake, progress_bar, create, alone)


def recipe_from(source: str) -> Recipe:
    from mammospark.analysis.recipe import load_recipe

    return load_recipe(source)


def model_for(options: Namespace, job: Job) -> RegisteredModel:
    from mammospark.tracking.registry import resolve

    return resolve(options.model, job.scratch)


def extraction_by(registered: RegisteredModel) -> Extraction:
    from mammospark.workflows.extract import Extraction

    return Extraction.by(registered.model, registered.id, registered.weights)
