"""The commands and their arguments."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mammospark import __version__


def _between(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low < float(text) < high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return float(text)

    return number


_OPTIONS: dict[str, dict[str, Any]] = {
    "--lake": {"metavar": "DIR", "help": "the folder of tables"},
    "--recipe": {"metavar": "NAME|FILE", "help": "a built-in recipe, such as standard, or a TOML file"},
    "--model": {"metavar": "URI", "help": "models:/NAME@champion or models:/NAME/VERSION"},
    "--name": {"help": "the name to register the model under"},
    "--where": {"metavar": "SQL", "help": "only the rows that match, as in \"device = 'A' AND width > 20\""},
    "--hold-out": {"metavar": "COLUMN", "help": "validate on each value of this column in turn, such as device"},
    "--sensitivity": {"type": _between(0, 1), "metavar": "SHARE", "help": "what the threshold aims at (default: 0.95)"},
    "--table": {"type": Path, "metavar": "FILE", "help": "train on a table of descriptors instead of a lake"},
    "--modality": {"type": str.upper, "choices": ["MG", "US"], "help": "for files that state none"},
    "--spacing-mm": {"type": _between(0, 10), "metavar": "MM", "help": "the pixel size of files that state none"},
    "--by": {"action": "append", "default": [], "metavar": "COLUMN", "help": "also by subgroup; may be repeated"},
    "--out": {"type": Path, "metavar": "FILE", "help": "ends in .parquet or .csv"},
}


def parser() -> argparse.ArgumentParser:
    about = "Computer-aided detection and diagnosis for archives of mammograms and breast ultrasound."
    root = argparse.ArgumentParser("mammospark", description=about, allow_abbrev=False)
    root.add_argument("--version", action="version", version=f"mammospark {__version__}")
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(
        name: str, about: str, required: str = "", optional: str = "", either: str = ""
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        for option in (*required.split(), *optional.split()):
            sub.add_argument(option, required=option in required.split(), **_OPTIONS[option])
        group = sub.add_mutually_exclusive_group(required=name != "extract") if either else sub
        for option in either.split():
            group.add_argument(option, **_OPTIONS[option])
        return sub

    demo = command("demo", "run every job on generated phantoms")
    demo.add_argument(
        "--out", type=Path, default=Path("mammospark-demo"), metavar="FOLDER", help="default: %(default)s"
    )
    ingest = command("ingest", "read images, marks and labels into a lake", "--lake", "--modality --spacing-mm")
    ingest.add_argument("sources", nargs="+", metavar="SOURCE", help="a folder, an image file or a manifest")
    command("extract", "outline and measure every mark", "--lake", either="--recipe --model")
    training = "--recipe --where --hold-out --sensitivity"
    command("train", "validate by patient, and register a model", "--name", training, either="--lake --table")
    compare = command("compare", "validate several recipes on the same folds", "--lake", "--where --hold-out")
    recipes = {"nargs": "+", "action": "extend", "metavar": "NAME|FILE"}
    compare.add_argument("--recipe", dest="recipes", help="default: standard and the five papers", **recipes)  # type: ignore[arg-type]
    command("score", "diagnose every mark, and run the model's detectors", "--lake", "--where", "--model --recipe")
    command("evaluate", "judge a model on patients that it never saw", "--lake --model", "--where --by")
    command("retain", "add new and corrected cases to a case-based model", "--lake --model", "--where")
    export = command("export", "write a table's current rows to a file", "--lake --out", "--model --recipe")
    export.add_argument(
        "table", metavar="TABLE", choices=["images", "rejects", "features", "findings", "frames"], help="%(choices)s"
    )
    command("status", "say what a lake holds", "--lake")
    return root
