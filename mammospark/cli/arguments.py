"""Declaring commands, and the options that several of them take."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from mammospark import __version__
from mammospark.workflows.summary import Summary

_OPTIONS: dict[str, dict[str, Any]] = {
    "--lake": {"metavar": "DIR", "help": "the folder of tables"},
    "--recipe": {"metavar": "NAME|FILE", "help": "a built-in recipe, such as standard, or a TOML file"},
    "--model": {"metavar": "URI", "help": "models:/NAME@champion or models:/NAME/VERSION"},
    "--name": {"help": "the name to register the model under"},
    "--where": {"metavar": "SQL", "help": "only the rows that match, as in \"device = 'A' AND width > 20\""},
    "--hold-out": {"metavar": "COLUMN", "help": "validate on each value of this column in turn, such as device"},
    "--by": {"action": "append", "default": [], "metavar": "COLUMN", "help": "also by subgroup; may be repeated"},
}


def between(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low < float(text) < high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return float(text)

    return number


def at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"{text} is less than {least}")
        return int(text)

    return count


class Commands:
    def __init__(self) -> None:
        about = "Computer-aided detection and diagnosis for archives of mammograms and breast ultrasound."
        self.parser = argparse.ArgumentParser("mammospark", description=about, allow_abbrev=False)
        self.parser.add_argument("--version", action="version", version=f"mammospark {__version__}")
        self._commands = self.parser.add_subparsers(metavar="COMMAND", required=True)

    def add(
        self,
        handler: Callable[[argparse.Namespace], Summary],
        about: str,
        required: str = "",
        optional: str = "",
        one_of: str = "",
        at_most_one: str = "",
    ) -> argparse.ArgumentParser:
        """A command named as its handler, with those of the shared options that it takes."""
        sub = self._commands.add_parser(handler.__name__, help=about, description=about, allow_abbrev=False)
        sub.set_defaults(handler=handler)
        for name in (*required.split(), *optional.split()):
            self.option(sub, name, required=name in required.split())
        if one_of or at_most_one:
            group = sub.add_mutually_exclusive_group(required=bool(one_of))
            for name in (one_of or at_most_one).split():
                self.option(group, name)
        return sub

    @staticmethod
    def option(parser: argparse._ActionsContainer, name: str, **changes: Any) -> None:
        parser.add_argument(name, **_OPTIONS[name] | changes)
