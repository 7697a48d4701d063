"""The commands that fill a lake and keep it."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from mammospark.cli.arguments import Commands, between
from mammospark.cli.opening import job_for
from mammospark.records import WrongCall
from mammospark.workflows.summary import Summary

if TYPE_CHECKING:
    from mammospark.workflows.job import Job


def declare(commands: Commands) -> None:
    _intake(commands.add(ingest, "read images, marks, labels and outcomes into a lake", "--lake"))
    sub = commands.add(run, "ingest, then score with the champion, and print a summary as JSON", "--lake")
    _intake(sub)
    commands.option(sub, "--model", help="default: the champion, if there is only one name")
    sub.add_argument("--summary", type=Path, metavar="FILE", help="write the JSON here too")
    sub.set_defaults(show=_as_json)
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


def _ingest(job: Job, options: Namespace) -> Summary:
    from mammospark.workflows.ingest import ingest

    return ingest(job, options.sources, options.modality, options.spacing_mm, options.site or None, options.key_file)


def _filling(options: Namespace) -> AbstractContextManager[Job]:
    from mammospark.workflows.listing import require_sources

    require_sources(options.sources)  # before an empty lake is made
    return job_for(options, create=True)


def ingest(options: Namespace) -> Summary:
    with _filling(options) as job:
        return _ingest(job, options)


def run(options: Namespace) -> Summary:
    from mammospark.workflows.nightly import run

    if options.summary and not options.summary.parent.is_dir():
        raise WrongCall(f"--summary {options.summary}: there is no folder {options.summary.parent}")
    with _filling(options) as job:
        return run(job, lambda: _ingest(job, options), options.model)


def _as_json(summary: Summary, options: Namespace) -> None:
    """Also for a run that failed, so that a scheduler never reads last night's."""
    outcome = {"status": "failed" if summary.failure else "done", "error": summary.failure}
    text = json.dumps(outcome | summary.names | summary.figures | {"messages": summary.lines}, indent=2)
    print(text)
    if options.summary and options.summary.parent.is_dir():
        options.summary.write_text(text + "\n", encoding="utf-8")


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
