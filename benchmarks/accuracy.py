"""The figures of docs/accuracy.md, from the command as users run it.

    MAMMOSPARK_DATA=collections python -m benchmarks.accuracy WORK_FOLDER [TRIAL ...]

Trials share the lakes in the work folder, so their times hold only for a fresh one.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("MAMMOSPARK_DATA", ".")).resolve()


def mammospark(*arguments: object) -> None:
    print(f"\n$ mammospark {' '.join(map(str, arguments))}", flush=True)
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "mammospark", *map(str, arguments)], check=True)
    print(f"({time.monotonic() - started:.0f} s)", flush=True)


def rows_of(collection: str) -> pd.DataFrame:
    rows = pd.read_csv(DATA / collection / "manifest.csv", dtype=str)
    for column in {"image", "mask"} & set(rows):
        rows[column] = str(DATA / collection) + os.sep + rows[column]
    return rows


def ingested(lake: str, rows: pd.DataFrame | None = None) -> str:
    """A collection as it is, or changed rows in a lake of their own."""
    if rows is not None:
        rows.to_csv(f"{lake}.csv", index=False)
    if not Path(lake).exists():
        mammospark("ingest", DATA / lake / "manifest.csv" if rows is None else f"{lake}.csv", "--lake", lake)
    return lake


def train(lake: str, recipe: str, *options: str, name: str = "") -> str:
    name = name or f"{lake}-{recipe}"
    mammospark("train", "--lake", lake, "--name", name, "--recipe", recipe, *options)
    return f"models:/{name}/latest"


def cbis(recipe: str) -> None:
    model = train(ingested("cbis-ddsm"), recipe)
    if recipe == "standard":
        mammospark("score", "--lake", "cbis-ddsm", "--model", model)
    mammospark("evaluate", "--lake", ingested("mini-mias"), "--model", model)


def bus_bra(recipe: str) -> None:
    model = train(ingested("bus-bra"), recipe)
    if recipe == "standard":
        mammospark("score", "--lake", "bus-bra", "--model", model)
    other = ingested("breast-usg-unlabelled", rows_of("breast-usg").drop(columns=["pathology", "shape", "assessment"]))
    mammospark("score", "--lake", other, "--model", model)
    mammospark("evaluate", "--lake", ingested("breast-usg"), "--model", model)


def devices(recipe: str) -> None:
    train(ingested("bus-bra"), recipe, "--hold-out", "device", name=f"devices-{recipe}")


def no_masks(recipe: str) -> None:
    train(ingested("bus-bra-boxes", rows_of("bus-bra").drop(columns="mask")), recipe)


def shuffled(recipe: str) -> None:
    rows = rows_of("bus-bra").drop(columns="mask")
    labels = rows.groupby("patient_id")["pathology"].first()
    labels[:] = np.random.default_rng(0).permutation(labels)
    train(ingested("bus-bra-shuffled", rows.assign(pathology=rows["patient_id"].map(labels))), recipe)


TRIALS = {trial.__name__.replace("_", "-"): trial for trial in (cbis, bus_bra, devices, no_masks, shuffled)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("trials", nargs="*", help=f"any of {', '.join(TRIALS)}; all by default")
    parser.add_argument("--recipe", default="standard")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    for name in options.trials or TRIALS:
        TRIALS[name](options.recipe)
