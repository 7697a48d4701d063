"""The figures for breasts in docs/accuracy.md, from the command as users run it.

    MAMMOSPARK_DATA=collections python -m benchmarks.breasts WORK_FOLDER [phantoms] [collections] [--women N]

A second run goes on from what the work folder holds.
"""

import argparse
import os
import sys
from pathlib import Path

import pandas as pd

from mammospark.cli import main
from mammospark.formats.phantom_archive import write_phantom_archive
from mammospark.formats.phantom_cohort import write_phantom_cohort

DATA = Path(os.environ.get("MAMMOSPARK_DATA", ".")).resolve()
SHAPE = (256, 200)
"""A small breast in pixels of 0.4 mm, so that thousands take minutes."""


def mammospark(*arguments: object) -> None:
    print(f"\n$ mammospark {' '.join(map(str, arguments))}", flush=True)
    if main([*map(str, arguments)]):
        sys.exit(1)


def trained(name: str, manifest: Path) -> str:
    if not (done := Path(f"{name}.trained")).exists():
        mammospark("ingest", manifest, "--lake", name)
        mammospark("train", "--lake", name, "--name", name)
        done.touch()
    return f"models:/{name}/1"


def probabilities(model: str) -> None:
    mammospark("export", "breasts", "--lake", "cohort", "--model", model, "--out", "breasts.parquet")
    rows = pd.read_parquet("breasts.parquet")
    print(f"{rows['p_malignant'].count():,} of {len(rows):,} breasts have a p_malignant")


def phantoms(options: argparse.Namespace) -> None:
    """Trained on a set that is half cancer, calibrated on half of a cohort, and judged on the other half."""
    model = trained(
        "half-cancer", write_phantom_archive(Path("marked"), patients=40, modality="MG", masks=False, shape=SHAPE)
    )
    if not (outcomes := Path(f"women-{options.women}", "outcomes.csv")).exists():
        write_phantom_cohort(outcomes.parent, women=options.women, shape=SHAPE)
    mammospark("ingest", outcomes.parent / "images", outcomes, "--lake", "cohort")
    mammospark("score", "--lake", "cohort", "--model", model)
    probabilities(model)
    mammospark("calibrate", "--lake", "cohort", "--model", model, "--where", "patient_id RLIKE '[02468]$'")
    mammospark("evaluate", "--lake", "cohort", "--model", "models:/half-cancer/latest", "--miss-rate", "0.2")
    probabilities("models:/half-cancer/latest")


def collections(options: argparse.Namespace) -> None:
    """CBIS-DDSM out of fold, and its model on MIAS with the labels alone."""
    model = trained("cbis-ddsm", DATA / "cbis-ddsm" / "manifest.csv")
    rows = pd.read_csv(DATA / "mini-mias" / "manifest.csv", dtype=str)
    # Of an image's lesions, the worst.
    rows = rows.sort_values("pathology", key=lambda words: words != "malignant").drop_duplicates("image")
    rows = rows.assign(image=str(DATA / "mini-mias") + os.sep + rows["image"])
    rows.drop(columns=["x", "y", "width", "height", "lesion_id", "lesion_type", "margin"]).to_csv(
        "mias.csv", index=False
    )
    mammospark("ingest", "mias.csv", "--lake", "mias")
    mammospark("evaluate", "--lake", "mias", "--model", model)


TRIALS = {"phantoms": phantoms, "collections": collections}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("trials", nargs="*", help=f"any of {', '.join(TRIALS)}; both by default")
    parser.add_argument("--women", type=int, default=500)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    for trial in arguments.trials or TRIALS:
        TRIALS[trial](arguments)
