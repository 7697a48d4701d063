"""A lake from Python: its jobs, and its tables as DataFrames. Spark and MLflow start when they are first needed."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mammospark import cli
from mammospark.api import cells
from mammospark.records import InputError, WrongCall
from mammospark.workflows.summary import Summary

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame

    from mammospark.api.models import RecipeSource

Place = str | os.PathLike[str]


class Outcome(Summary):
    """What a job would have printed. `figures` has its numbers by name."""

    def __repr__(self) -> str:
        return "\n".join(self.lines)


class Lake:
    """Each method runs the command of its name. Keywords are its options: `hold_out="device"` is `--hold-out device`.

    A job that fails raises `InputError`. It uses the active Spark session, or else starts one on all cores.
    """

    def __init__(self, folder: Place) -> None:
        self.folder = os.fspath(folder) if "://" in os.fspath(folder) else os.path.abspath(folder)  # noqa: PTH100

    def __repr__(self) -> str:
        return f"Lake({self.folder!r})"

    def ingest(self, *sources: Place, **options: Any) -> Outcome:
        return self.job("ingest", *sources, **options)

    def extract(self, recipe: RecipeSource | None = None, **options: Any) -> Outcome:
        return self.job("extract", recipe=recipe, **options)

    def train(self, name: str, recipe: RecipeSource | None = None, **options: Any) -> Outcome:
        return self.job("train", name=name, recipe=recipe, **options)

    def compare(self, *recipes: RecipeSource, **options: Any) -> Outcome:
        return self.job("compare", recipe=recipes, **options)

    def score(self, model: str | None = None, **options: Any) -> Outcome:
        return self.job("score", model=model, **options)

    def evaluate(self, model: str, **options: Any) -> Outcome:
        return self.job("evaluate", model=model, **options)

    def report(self, out: Place, **options: Any) -> Outcome:
        return self.job("report", out=out, **options)

    def export(self, table: str, out: Place, **options: Any) -> Outcome:
        return self.job("export", table, out=out, **options)

    def status(self) -> Outcome:
        return self.job("status")

    def job(self, command: str, *arguments: Any, **options: Any) -> Outcome:
        """Any command that takes `--lake`. A list repeats its option, and True stands for a switch."""
        with tempfile.TemporaryDirectory(prefix="mammospark-") as scratch:
            words = [command, f"--lake={self.folder}"]
            for name, given in options.items():
                for value in given if isinstance(given, list | tuple) else [given]:
                    if value is not None and value is not False:
                        text = "" if value is True else f"={_text(value, Path(scratch))}"
                        words.append(f"--{name.replace('_', '-')}{text}")
            parsed = _parsed([*words, *["--"] * bool(arguments), *(_text(one, Path(scratch)) for one in arguments)])
            if cells.saved() and command != "status":
                from mammospark.workflows.session import spark_session

                cells.send_saved(spark_session())
            summary = parsed.handler(parsed)
        if summary.failure:
            raise InputError("\n".join([summary.failure, *summary.lines]))
        return Outcome(**vars(summary))

    def table(self, name: str, model: str | None = None, recipe: RecipeSource | None = None) -> DataFrame:
        """What `export` would write, as it stands now, as a Spark DataFrame."""
        from mammospark.api.tables import spark_table

        return spark_table(self.folder, _table(name), model, recipe)

    def pandas(self, name: str, model: str | None = None, recipe: RecipeSource | None = None) -> pd.DataFrame:
        """The same in memory. For a large lake, filter `table` first."""
        import pandas as pd

        with tempfile.TemporaryDirectory(prefix="mammospark-") as scratch:
            self.export(_table(name), Path(scratch, "rows.parquet"), model=model, recipe=recipe)
            return pd.read_parquet(Path(scratch, "rows.parquet"))


def _table(name: str) -> str:
    if _parsed(["export", "--lake=.", "--out=.", "--", name]).table == "dicom":
        raise WrongCall("dicom is no table; `export` writes it to a folder")
    return name


def _text(value: Any, scratch: Path) -> str:
    if not hasattr(value, "toml"):
        return str(value)
    file = Path(tempfile.mkdtemp(dir=scratch), f"{value.name}.toml")
    file.write_text(value.toml(), encoding="utf-8")
    return str(file)


def _parsed(words: Sequence[str]) -> Any:
    """By the command's own parser, so that both accept and refuse the same."""
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return cli.parser().parse_args(words)
    except SystemExit:
        raise WrongCall(f"{words[0]}: {complaint.getvalue().partition('error: ')[2].strip()}") from None
