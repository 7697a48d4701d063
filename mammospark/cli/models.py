"""The commands that measure, train, score and judge."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from mammospark.cli.arguments import Commands, at_least, between
from mammospark.cli.opening import extraction_by, job_for, model_for, recipe_from
from mammospark.workflows.summary import Summary

PAPERS = ("laws-em", "case-based", "ultrasound-2.5d", "top-hat", "cascade")


def declare(commands: Commands) -> None:
    commands.add(extract, "outline and measure every mark", "--lake", at_most_one="--recipe --model")
    sub = commands.add(train, "validate by patient, and register a model", "--name", "--recipe --where --hold-out")
    sub.add_argument(
        "--sensitivity", type=between(0, 1), metavar="SHARE", help="what the threshold aims at (default: 0.95)"
    )
    sub.add_argument("--from", dest="parent", metavar="URI", help="fit only the breast score, on top of this model")
    _window(sub)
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
    sub = commands.add(evaluate, "judge a model on patients that it never saw", "--lake --model", "--where --by")
    missed = "of cancers, that the studies set aside may hold (default: %(default)s)"
    sub.add_argument("--miss-rate", type=between(-1e-9, 1), default=0.02, metavar="SHARE", help=missed)
    _window(sub)
    sub = commands.add(calibrate, "fit p_malignant and a recall threshold for breasts", "--lake --model", "--where")
    share: dict[str, Any] = {"type": between(0, 1), "metavar": "SHARE"}
    sub.add_argument("--prevalence", help="of breasts with cancer, in place of the outcomes' own", **share)
    aim = sub.add_mutually_exclusive_group()
    aim.add_argument("--sensitivity", help="of cancers, to be recalled (default: 0.9)", **share)
    aim.add_argument("--recall-rate", help="of studies, to be recalled", **share)
    _window(sub)
    sub = commands.add(
        promote, "make a version the champion, if unseen patients support it", "--lake --model", "--where"
    )
    worse = "also accept an AUC that is shown to be at most this much lower"
    sub.add_argument("--margin", type=between(0, 0.5), default=0, metavar="AUC", help=worse)
    _window(sub)
    commands.add(retain, "add new and corrected cases to a case-based model", "--lake --model", "--where")


def _window(sub: ArgumentParser) -> None:
    about = "a study is positive if cancer follows within so long (default: %(default)s)"
    sub.add_argument("--window-months", type=at_least(1), default=12, metavar="N", help=about)


def extract(options: Namespace) -> Summary:
    from mammospark.workflows.extract import Extraction, extract

    with job_for(options) as job:
        if options.model:
            return extract(job, extraction_by(model_for(options, job)))
        return extract(job, Extraction.of(job, recipe_from(options.recipe or "standard")))


def _refit(options: Namespace) -> Summary:
    from mammospark.records import WrongCall
    from mammospark.tracking.registry import resolve
    from mammospark.workflows.refit import refit

    if options.table or options.recipe or options.hold_out or options.sensitivity:
        raise WrongCall("--from keeps that model's recipe and diagnosis; it goes with --lake, --where, --window-months")
    with job_for(options) as job:
        return refit(job, options.name, resolve(options.parent, job.scratch), options.where, options.window_months)


def train(options: Namespace) -> Summary:
    if options.parent:
        return _refit(options)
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
        return train(job, options.name, recipe, options.where, options.hold_out, options.window_months)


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
        return evaluate(
            job, model_for(options, job), options.where, options.by, options.miss_rate, options.window_months
        )


def calibrate(options: Namespace) -> Summary:
    from mammospark.workflows.calibrate import calibrate

    aims = options.prevalence, options.sensitivity, options.recall_rate
    with job_for(options) as job:
        return calibrate(job, model_for(options, job), options.where, *aims, options.window_months)


def promote(options: Namespace) -> Summary:
    from mammospark.workflows.promote import promote

    with job_for(options) as job:
        return promote(job, model_for(options, job), options.where, options.margin, options.window_months)


def retain(options: Namespace) -> Summary:
    from mammospark.workflows.retain import retain

    with job_for(options) as job:
        return retain(job, model_for(options, job), options.where)
