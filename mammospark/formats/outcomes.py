"""Outcomes: a table of what became of patients."""

from __future__ import annotations

from pathlib import Path


def is_outcomes(path: Path) -> bool:
    return False
