"""Write docs/papers.md, or print the sections of the papers that are named."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import time
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

PAPERS = ("laws-em", "case-based", "ultrasound-2.5d", "top-hat", "cascade")
PAGE = Path(__file__).parents[2] / "docs" / "papers.md"
INTRODUCTION = """\
# The five papers, measured

For each paper: the published figure, ours by the paper's own protocol on the nearest public data, and ours on unseen
patients. Brackets hold 95% intervals from a bootstrap over patients. A paper's protocol may split by mass or by pixel,
so only the figures by patient say what to expect of new cases. Nothing was tuned towards a published figure.

`MAMMOSPARK_DATA=FOLDER python -m benchmarks.papers` writes this page; add a recipe's name to print its section alone.
"""


def section(paper: str, data: Path) -> str:
    started = time.process_time()
    module = importlib.import_module(f"benchmarks.papers.{paper.replace('-', '_').replace('.', '')}")
    text = module.section(data)
    print(f"{paper}: {time.process_time() - started:.0f} core-seconds", file=sys.stderr)
    return text.strip() + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("papers", nargs="*", metavar="PAPER", help=f"any of {', '.join(PAPERS)}")
    chosen = parser.parse_args().papers
    if unknown := [paper for paper in chosen if paper not in PAPERS]:
        parser.error(f"there is no paper {unknown[0]!r}: choose from {', '.join(PAPERS)}")
    data = os.environ.get("MAMMOSPARK_DATA")
    if not data or not Path(data).is_dir():
        parser.error("set MAMMOSPARK_DATA to the folder that holds cbis-ddsm, mini-mias, bus-bra and the UCI table")

    cv2.setNumThreads(1)
    with threadpool_limits(1):
        sections = [section(paper, Path(data)) for paper in chosen or PAPERS]
    if chosen:
        print("\n".join(sections))
    else:
        PAGE.parent.mkdir(exist_ok=True)
        PAGE.write_text("\n".join([INTRODUCTION, *sections]), encoding="utf-8")
        print(f"wrote {PAGE}")


if __name__ == "__main__":
    main()
