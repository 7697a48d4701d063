"""The pieces that each paper's section is written with."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def paragraph(text: str) -> str:
    """Prose, wrapped after its figures have been filled in."""
    return textwrap.fill(" ".join(text.split()), 120, break_on_hyphens=False, break_long_words=False)


def blocks(*parts: str) -> str:
    """Headings, paragraphs and tables, with an empty line between them."""
    return "\n\n".join(parts) + "\n"
