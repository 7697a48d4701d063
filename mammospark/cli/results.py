"""The commands that show results."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from mammospark.cli.arguments import Commands, at_least
from mammospark.cli.opening import extraction_by, job_for, model_for, recipe_from
from mammospark.cli.progress import progress_bar
from mammospark.workflows.summary import Summary

_EXPORTS = ["images", "rejects", "labels", "features", "findings", "frames", "breasts", "changes", "dicom"]


def declare(commands: Commands) -> None:
    sub = commands.add(report, "write the pages on which to review findings", "--lake", "--model --where")
    sub.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="gets index.html")
    drawn = "studies to draw (default: %(default)s)"
    sub.add_argument("--top", type=at_least(0), default=200, metavar="N", help=f"the most suspicious {drawn}")
    sub.add_argument("--sample", type=at_least(0), default=50, metavar="N", help=f"other, random {drawn}")
    sub = commands.add(export, "write a table's current rows to a file", "--lake", "--model --recipe")
    sub.add_argument("table", metavar="TABLE", choices=_EXPORTS, help="%(choices)s")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE", help=".parquet or .csv; for dicom, a folder")
    sub.add_argument("--where", metavar="SQL", help="for dicom: only the images that match")
    sub.add_argument("--since", metavar="URI", help="for changes: the earlier model (default: the version before)")
    sub = commands.add(demo, "run every job on generated phantoms")
    sub.add_argument("--out", type=Path, default=Path("mammospark-demo"), metavar="FOLDER", help="default: %(default)s")


def report(options: Namespace) -> Summary:
    from mammospark.workflows.report import report

    with job_for(options) as job:
        model_id = model_for(options, job).id if options.model else None
        return report(job, options.out, model_id, options.where, options.top, options.sample)


def export(options: Namespace) -> Summary:
    from mammospark.records import WrongCall
    from mammospark.workflows.export import export
    from mammospark.workflows.extract import Extraction

    if options.where and options.table != "dicom":
        raise WrongCall("--where goes only with `export dicom`; a table is written whole")
    if options.since and options.table != "changes":
        raise WrongCall("--since goes only with `export changes`")
    with job_for(options) as job:
        model = model_for(options, job) if options.model else None
        since = model_for(Namespace(model=options.since), job).id if options.since else None
        if options.table == "dicom":
            from mammospark.workflows.export_dicom import export_dicom

            return export_dicom(job, options.out, model.id if model else None, options.where)
        recipe_key = extraction_by(model).recipe_key if model and options.table == "features" else None
        if options.recipe:
            recipe_key = Extraction(recipe_from(options.recipe), None).recipe_key
        return export(job, options.table, options.out, model.id if model else None, recipe_key, since)


def demo(options: Namespace) -> Summary:
    from mammospark.workflows.demo import demo

    def show(command: str, summary: Summary) -> None:
        print(*([f"\n$ mammospark {command}"] if command else []), *summary.lines, sep="\n", flush=True)

    return demo(options.out, progress_bar, show)
