"""The commands that fill a lake and keep it."""

from __future__ import annotations

from argparse import Namespace

from mammospark.cli.arguments import Commands, between
from mammospark.cli.opening import job_for
from mammospark.workflows.summary import Summary


def declare(commands: Commands) -> None:
    sub = commands.add(ingest, "read images, marks, labels and outcomes into a lake", "--lake")
    sub.add_argument("sources", nargs="+", metavar="SOURCE", help="a folder, an image file or a manifest")
    sub.add_argument("--modality", type=str.upper, choices=["MG", "US"], help="for files that state none")
    sub.add_argument("--spacing-mm", type=between(0, 10), metavar="MM", help="the pixel size of files that state none")
    commands.add(status, "say what a lake holds", "--lake")


def ingest(options: Namespace) -> Summary:
    from mammospark.workflows.ingest import ingest, require_sources

    require_sources(options.sources)  # before an empty lake is made
    with job_for(options, create=True) as job:
        return ingest(job, options.sources, options.modality, options.spacing_mm)


def status(options: Namespace) -> Summary:
    from mammospark.workflows.status import status

    return status(options.lake)
