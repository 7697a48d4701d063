"""The commands that measure, train, score and judge."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from mammospark.cli.arguments import Commands, between
from mammospark.cli.opening import extraction_by, job_for, model_for, recipe_from
from mammospark.workflows.summary import Summary

PAPERS = ("laws-em", "case-based", "ultrasound-2.5d", "top-hat", "cascade")


def declare(commands: Commands) -> None:
    commands.add(extract, "outline and measure every mark", "--lake", at_most_one="--recipe --model")
    sub = commands.add(train, "validate by patient, and register a model", "--name", "--recipe --where --hold-out")
    sub.add_argument(
        "--sensitivity", type=between(0, 1), metavar="SHARE", help="what the threshold aims at (default: 0.95)"
    )
    data = sub.add_mutually_exclusive_group(required=True)
    commands.option(data, "--lake")
    data.add_argument("--table", type=Path, metavar="FILE", help="train on a table of descriptors instead of a lake")
    sub = commands.add(compare, "validate several recipes on the same folds", "--lake", "--where --hold-out")
    sub.add_argument(
        "--recipe",
        dest="recipes",
        nargs="+",
        action="extend",
        metavar="NAME|FILE",
        help="default: standard and the five papers",
    )
    commands.add(score, "diagnose every mark, and run the model's detectors", "--lake", "--where", "--model --recipe")
    commands.add(evaluate, "judge a model on patients that it never saw", "--lake --model", "--where --by")
    commands.add(retain, "add new and corrected cases to a case-based model", "--lake --model", "--where")


def extract(options: Namespace) -> Summary:
    from mammospark.workflows.extract import Extraction, extract

    with job_for(options) as job:
        if options.model:
            return extract(job, extraction_by(model_for(options, job)))
        return extract(job, Extraction.of(job, recipe_from(options.recipe or "standard")))


def train(options: Namespace) -> Summary:
    recipe = recipe_from(options.recipe or ("descriptors" if options.table else "standard"))
    if options.sensitivity:
        recipe = recipe.model_copy(update={"sensitivity": options.sensitivity})
    if options.table:
        from mammospark.records import WrongCall
        from mammospark.workflows.train_table import train_table

        if options.where or options.hold_out:
            raise WrongCall("--where and --hold-out choose among a lake's rows, and do not go with --table")
        return train_table(options.table, options.name, recipe)
    from mammospark.workflows.train import train

    with job_for(options) as job:
        return train(job, options.name, recipe, options.where, options.hold_out)


def compare(options: Namespace) -> Summary:
    from mammospark.workflows.compare import compare

    recipes = [recipe_from(source) for source in options.recipes or ("standard", *PAPERS)]
    with job_for(options) as job:
        return compare(job, recipes, options.where, options.hold_out)


def score(options: Namespace) -> Summary:
    from mammospark.workflows.score import score, score_untrained

    with job_for(options) as job:
        if options.recipe:
            return score_untrained(job, recipe_from(options.recipe), options.where)
        return score(job, model_for(options, job), options.where)


def evaluate(options: Namespace) -> Summary:
    from mammospark.workflows.evaluate import evaluate

    with job_for(options) as job:
        return evaluate(job, model_for(options, job), options.where, options.by)


def retain(options: Namespace) -> Summary:
    from mammospark.workflows.retain import retain

    with job_for(options) as job:
        return retain(job, model_for(options, job), options.where)
