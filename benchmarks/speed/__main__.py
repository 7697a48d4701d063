"""Print the speed benchmarks that are named, or all of them. Exits with 1 when a floor is missed."""

from __future__ import annotations

import argparse
import importlib
import sys
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

import mammospark.tracking  # noqa: F401 (it turns MLflow's telemetry off, before a benchmark imports that)
from benchmarks.speed.rows import markdown


def main() -> int:
    # Found by their text, so that asking for one benchmark does not import what the others need.
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    names = [module.stem for module in modules if "\ndef measure(" in module.read_text(encoding="utf-8")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="fewer inputs and rounds")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in names]:
        parser.error(f"there is no benchmark {unknown[0]!r}: choose from {', '.join(names)}")

    cv2.setNumThreads(1)
    passed = True
    for name in arguments.names or names:
        module = importlib.import_module(f"benchmarks.speed.{name}")
        with threadpool_limits(1):
            rows = module.measure(arguments.quick)
        print(f"## {name}\n\n{markdown(rows)}\n", flush=True)
        passed &= all(row.passes for row in rows)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
