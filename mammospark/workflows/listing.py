"""The part of `ingest` that tells its sources apart, and lists their files."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from pyspark.sql import DataFrame

from mammospark.formats import sources
from mammospark.formats.collections import read_collection, tables_in
from mammospark.formats.manifest import Manifest, is_manifest, read_manifest
from mammospark.formats.outcomes import is_outcomes
from mammospark.records import WrongCall
from mammospark.stages.listing import PLACES, list_sources
from mammospark.workflows.entries import HELD
from mammospark.workflows.job import Job

_SAVED_AGAIN = re.compile(r" ?\(\d+\)(?=\.csv$)")
"""How a browser names a second download of the report's labels, which must replace the first."""


@dataclass
class Sources:
    """What a user named, each by its absolute path or URI."""

    folders: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    manifests: dict[str, Manifest] = field(default_factory=dict)
    outcomes: dict[str, Path] = field(default_factory=dict)
    """With a local copy of each."""
    collections: list[Path] = field(default_factory=list)
    """The tables that were read in place of their folder."""


def require_sources(named: Sequence[str | Path]) -> list[sources.Entry]:
    found = {source: sources.look_up(source) for source in map(sources.absolute, named)}
    for source, entry in found.items():
        if entry is None:
            raise WrongCall(f"there is no file or folder {source}")
        if entry.stamp == sources.UNREADABLE:
            sources.open_source(source).close()  # for the cause
    return list(filter(None, found.values()))


def sort_sources(named: Sequence[str | Path], scratch: Path) -> Sources:
    result = Sources()
    for number, entry in enumerate(require_sources(named)):
        source, path = entry.source, Path(entry.source)
        if entry.stamp is None:
            # A public collection's folder also holds masks and crops, which only its tables tell from the images.
            tables = [] if sources.is_remote(source) else tables_in(path)
            result.manifests |= {str(table): manifest for table in tables if (manifest := read_collection(table))}
            result.collections += tables
            result.folders += [] if tables else [source]
        elif collection := read_collection(path):
            result.manifests[source] = collection
        elif is_manifest(path):
            local = path if path.is_file() else _fetched(source, scratch / f"table-{number}")
            if is_outcomes(local):
                result.outcomes[source] = local
            else:
                manifest = read_manifest(local, source.rpartition("/")[0] or "/")
                opinions = all(row.image.startswith(HELD) for row in manifest.rows)
                result.manifests[_SAVED_AGAIN.sub("", source) if opinions else source] = manifest
        else:
            result.files.append(source)
    return result


def _fetched(source: str, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    copy = folder / source.rpartition("/")[2]
    with sources.open_source(source) as remote, copy.open("wb") as local:
        shutil.copyfileobj(remote, local)
    return copy


def listed(job: Job, folders: Sequence[str], files: Sequence[str]) -> DataFrame:
    """The `source`, `stamp` and `size` of each of the files that exists, and of all in the folders."""
    lake, rounds = job.lake, list[DataFrame]()
    places = [{"source": folder, "within": [str(lake.folder), os.path.realpath(folder)]} for folder in folders]
    waiting, count = lake.from_rows([*places, *({"source": file} for file in files)], PLACES), len(folders) + len(files)
    while count or not rounds:
        found = job.kept(list_sources()(waiting.repartition(max(min(count, job.cores), 1))))
        rounds.append(found.where("stamp IS NOT NULL").drop("within"))
        waiting = found.where("stamp IS NULL").select(PLACES.names)
        count = waiting.count() if folders else 0
    every = reduce(DataFrame.union, rounds)
    return every.dropDuplicates(["source"]) if len(folders) + bool(files) > 1 else every
