"""The `mammospark` command: arguments, progress, messages and exit status."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from mammospark.cli import archive, models, results
from mammospark.cli.arguments import Commands
from mammospark.records import InputError, WrongCall
from mammospark.workflows.summary import Summary

_INTERRUPTED = "interrupted. What was committed stays, and running the same command again goes on from there"


def parser() -> ArgumentParser:
    commands = Commands()
    for area in (archive, models, results):
        area.declare(commands)
    return commands.parser


def main(arguments: Sequence[str] | None = None) -> int:
    """0 when done, 1 when failed, 2 for a wrong call."""
    options = parser().parse_args(arguments)
    summary, status = _outcome(options)
    try:
        getattr(options, "show", _as_text)(summary, options)
    except OSError as error:
        summary.failure, status = summary.failure or str(error), status or 1
    if summary.failure:
        sys.stdout.flush()
        print(f"mammospark: error: {summary.failure}", file=sys.stderr)
    return status


def _outcome(options: Namespace) -> tuple[Summary, int]:
    try:
        summary = options.handler(options)
    except KeyboardInterrupt:
        return Summary(failure=_INTERRUPTED), 1
    except InputError as error:
        return Summary(failure=str(error)), 2 if isinstance(error, WrongCall) else 1
    except Exception as error:
        if "SPARK_JOB_CANCELLED" in str(error):  # how pyspark answers Ctrl-C
            return Summary(failure=_INTERRUPTED), 1
        if os.environ.get("MAMMOSPARK_DEBUG"):
            raise
        return Summary(failure=f"{_cause(error)} (MAMMOSPARK_DEBUG=1 shows the whole trace)"), 1
    return summary, 1 if summary.failure else 0


def _as_text(summary: Summary, options: Namespace) -> None:
    if summary.lines:
        print("\n".join(summary.lines))


def _cause(error: Exception) -> str:
    """The line that says what went wrong, from what may be pages of Python and Java frames."""
    lines = [line for line in str(error).splitlines() if line.strip()]
    if len(lines) <= 1:
        return f"{type(error).__name__}: {error}"
    causes = [line for line in lines if not line[0].isspace() and ("Error" in line or "Exception" in line)]
    return (causes or lines)[-1].removeprefix("Caused by: ").strip()[:500]
