"""Makes report.png from phantoms: `python docs/screenshot.py`. It needs the extra [dev], and chromium on PATH."""

import contextlib
import datetime
import io
import os
import shutil
import tempfile
from itertools import product
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from mammospark.cli import main
from mammospark.formats.phantom_archive import phantom_dataset, write_phantom_archive
from mammospark.imaging import phantoms

PICTURE = Path(__file__).resolve().with_name("report.png")
ROUNDS = datetime.date(2022, 3, 8), datetime.date(2024, 3, 12)
QUIET = ["--disable-background-networking", "--disable-component-update"]


def write_rounds(folder: Path) -> None:
    """Women whom the model never saw. In the second round, each has a mass in her right breast."""
    folder.mkdir()
    for woman, date, side, view in product(range(3), ROUNDS, "RL", ("CC", "MLO")):
        malignant = woman == 0 if (date, side) == (ROUNDS[1], "R") else None
        # A seed is a breast. Each round takes it on a slightly different grid, so that no two images are one.
        shape = (512, 400 + 2 * ROUNDS.index(date) + (side == "L"))
        phantom = phantoms.mammogram(905 + woman, malignant=malignant, laterality=side, view=view, shape=shape)
        about = {"patient_id": f"phantom-{woman + 1}", "laterality": side, "view": view, "study_date": date}
        dataset = phantom_dataset(phantom, "MG", **about)
        dataset.save_as(folder / f"{woman}-{date}-{side}-{view}.dcm", enforce_file_format=True)


def run(*arguments: object) -> None:
    if status := main([*map(str, arguments), "--lake", "lake"]):
        raise SystemExit(status)


def photograph(index: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(index.resolve().as_uri())
        page.get_by_role("link", name="phantom-1").first.click()
        page.locator(".selected .crop").wait_for()
        page.wait_for_timeout(1000)  # for the pictures
        screen = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    # A palette makes the file small. It has true greys, or the tissue would be tinted.
    colours = screen.quantize(170, Image.Quantize.MAXCOVERAGE).getpalette()
    palette = Image.new("P", (1, 1))
    palette.putpalette([*(level for level in range(0, 256, 3) for _ in "RGB"), *colours])
    screen.quantize(palette=palette, dither=Image.Dither.NONE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        run("ingest", write_phantom_archive(Path("marked"), patients=24, modality="MG", masks=False))
        run("train", "--name", "phantoms")
        write_rounds(Path("rounds"))
        run("ingest", "rounds")
        unseen = ["--where", "patient_id IN ('phantom-1', 'phantom-2', 'phantom-3')"]
        run("score", "--model", "models:/phantoms@champion", *unseen)
        run("report", "--out", "report", *unseen)
        photograph(Path("report/index.html"))
