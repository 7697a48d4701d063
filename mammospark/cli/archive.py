"""The commands that fill a lake and keep it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mammospark.cli.arguments import Commands, between
from mammospark.cli.opening import job_for
from mammospark.workflows.summary import Summary


def declare(commands: Commands) -> None:
    _intake(commands.add(ingest, "read images, marks, labels and outcomes into a lake", "--lake"))
    commands.add(status, "say what a lake holds", "--lake")
    commands.add(tidy, "merge a lake's small files, and delete those that it no longer needs", "--lake")
    sub = commands.add(forget, "remove a patient from a lake, and keep her out", "--lake")
    sub.add_argument("patient", metavar="PATIENT", help="her patient_id")
    sub.add_argument("--issuer", metavar="NAME", help="as `export images` shows it, where several use that id")
    sub.add_argument("--key-file", type=Path, metavar="FILE", help="the lake's key, if PATIENT is not yet hashed")


def _intake(sub: ArgumentParser) -> None:
    sub.add_argument("sources", nargs="+", metavar="SOURCE", help="a folder, zip, image, manifest or table of outcomes")
    sub.add_argument("--modality", type=str.upper, choices=["MG", "US"], help="for files that state none")
    sub.add_argument("--spacing-mm", type=between(0, 10), metavar="MM", help="the pixel size of files that state none")
    sub.add_argument("--site", metavar="NAME", help="keeps these patients apart from another site's with the same ids")
    sub.add_argument("--key-file", type=Path, metavar="FILE", help="replace identifiers by hashes under this secret")


def ingest(options: Namespace) -> Summary:
    from mammospark.workflows.ingest import ingest
    from mammospark.workflows.listing import require_sources

    require_sources(options.sources)  # before an empty lake is made
    with job_for(options, create=True) as job:
        return ingest(
            job, options.sources, options.modality, options.spacing_mm, options.site or None, options.key_file
        )


def tidy(options: Namespace) -> Summary:
    from mammospark.workflows.tidy import tidy

    with job_for(options, alone=True) as job:
        return tidy(job)


def forget(options: Namespace) -> Summary:
    from mammospark.workflows.forget import forget

    with job_for(options, alone=True) as job:
        return forget(job, options.patient, options.issuer, options.key_file)


def status(options: Namespace) -> Summary:
    from mammospark.workflows.status import status

    return status(options.lake)
