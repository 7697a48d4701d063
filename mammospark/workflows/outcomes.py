"""The part of `ingest` that records outcomes."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from mammospark.stages.stage import Row
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary


def record_outcomes(
    job: Job, name: str, path: Path, site: str | None, admit: Callable[[Row], Row | None], summary: Summary
) -> None:
    raise NotImplementedError
