"""From parsed arguments to a workflow. Each command imports only what it needs: Spark and MLflow take seconds."""

from __future__ import annotations

from argparse import Namespace
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from mammospark.cli.progress import progress_bar
from mammospark.records import WrongCall
from mammospark.workflows.summary import Summary

if TYPE_CHECKING:
    from mammospark.analysis.recipe import Recipe
    from mammospark.tracking.registry import RegisteredModel
    from mammospark.workflows.extract import Extraction
    from mammospark.workflows.job import Job

PAPERS = ("laws-em", "case-based", "ultrasound-2.5d", "top-hat", "cascade")


def _job(options: Namespace, create: bool = False) -> AbstractContextManager[Job]:
    from mammospark.workflows.job import open_job

    return open_job(options.lake, progress_bar, create)


def _recipe(source: str) -> Recipe:
    from mammospark.analysis.recipe import load_recipe

    return load_recipe(source)


def _model(options: Namespace, job: Job) -> RegisteredModel:
    from mammospark.tracking.registry import resolve

    return resolve(options.model, job.scratch)


def _extraction_by(registered: RegisteredModel) -> Extraction:
    from mammospark.workflows.extract import Extraction

    return Extraction.by(registered.model, registered.id, registered.weights)


def demo(options: Namespace) -> Summary:
    from mammospark.workflows.demo import demo

    def show(command: str, summary: Summary) -> None:
        print(*([f"\n$ mammospark {command}"] if command else []), *summary.lines, sep="\n", flush=True)

    return demo(options.out, progress_bar, show)


def ingest(options: Namespace) -> Summary:
    from mammospark.workflows.ingest import ingest, require_sources

    require_sources(options.sources)  # before an empty lake is made
    with _job(options, create=True) as job:
        return ingest(job, options.sources, options.modality, options.spacing_mm)


def extract(options: Namespace) -> Summary:
    from mammospark.workflows.extract import Extraction, extract

    with _job(options) as job:
        if options.model:
            return extract(job, _extraction_by(_model(options, job)))
        return extract(job, Extraction.of(job, _recipe(options.recipe or "standard")))


def train(options: Namespace) -> Summary:
    recipe = _recipe(options.recipe or ("descriptors" if options.table else "standard"))
    if options.sensitivity:
        recipe = recipe.model_copy(update={"sensitivity": options.sensitivity})
    if options.table:
        from mammospark.workflows.train_table import train_table

        if options.where or options.hold_out:
            raise WrongCall("--where and --hold-out choose among a lake's rows, and do not go with --table")
        return train_table(options.table, options.name, recipe)
    from mammospark.workflows.train import train

    with _job(options) as job:
        return train(job, options.name, recipe, options.where, options.hold_out)


def compare(options: Namespace) -> Summary:
    from mammospark.workflows.compare import compare

    recipes = [_recipe(source) for source in options.recipes or ("standard", *PAPERS)]
    with _job(options) as job:
        return compare(job, recipes, options.where, options.hold_out)


def score(options: Namespace) -> Summary:
    from mammospark.workflows.score import score, score_untrained

    with _job(options) as job:
        if options.recipe:
            return score_untrained(job, _recipe(options.recipe), options.where)
        return score(job, _model(options, job), options.where)


def evaluate(options: Namespace) -> Summary:
    from mammospark.workflows.evaluate import evaluate

    with _job(options) as job:
        return evaluate(job, _model(options, job), options.where, options.by)


def retain(options: Namespace) -> Summary:
    from mammospark.workflows.retain import retain

    with _job(options) as job:
        return retain(job, _model(options, job), options.where)


def export(options: Namespace) -> Summary:
    from mammospark.workflows.export import export
    from mammospark.workflows.extract import Extraction

    with _job(options) as job:
        model = _model(options, job) if options.model else None
        recipe_key = _extraction_by(model).recipe_key if model else None
        if options.recipe:
            recipe_key = Extraction(_recipe(options.recipe), None).recipe_key
        return export(job, options.table, options.out, model.id if model else None, recipe_key)


def status(options: Namespace) -> Summary:
    from mammospark.workflows.status import status

    return status(options.lake)
