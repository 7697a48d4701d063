"""How far a model's scores move when the pictures change as they do between scanners.

    MAMMOSPARK_DATA=collections python -m benchmarks.robustness bus-bra|cbis-ddsm [--recipe standard]

Four folds of patients train a diagnosis on outlines drawn from boxes with no learning; the fifth is changed and scored.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mammospark.analysis.interpretation import learner_for
from mammospark.analysis.measuring import fetch_weights, measure
from mammospark.analysis.recipe import load_recipe
from mammospark.formats.images import read_image
from mammospark.formats.manifest import read_manifest
from mammospark.imaging.marks import loosened
from mammospark.imaging.patches import resized
from mammospark.learning.diagnosis import Cases
from mammospark.learning.folds import assign_folds
from mammospark.learning.metrics import auc, auc_difference
from mammospark.records import Box, Frame, Greyscale, Mark, Spacing


def scaled(frame: Frame, box: Box, factor: float) -> tuple[Frame, Box]:
    pixels = resized(frame.grey(), tuple(round(side * factor) for side in frame.shape))
    spacing = frame.spacing and Spacing(frame.spacing.row_mm / factor, frame.spacing.column_mm / factor)
    box = Box(*(round(side * factor) for side in (box.x, box.y, box.width, box.height))).clipped(pixels.shape)
    return replace(frame, pixels=pixels, spacing=spacing), box


def cropped(frame: Frame, box: Box) -> tuple[Frame, Box]:
    window = box.grown(box.width // 2, box.height // 2).clipped(frame.shape)
    return replace(frame, pixels=frame.grey(window)), box.moved(-window.x, -window.y)


def with_calipers(frame: Frame, box: Box) -> tuple[Frame, Box]:
    pixels, (x, y) = np.round(frame.grey() * 255).astype(np.uint8), map(round, box.centre)
    for point in ((box.x, y), (box.x + box.width, y), (x, box.y), (x, box.y + box.height)):
        cv2.drawMarker(pixels, point, 255, cv2.MARKER_CROSS, 9)
    cv2.putText(pixels, "LT 2:00", (box.x, box.y + box.height + 24), cv2.FONT_HERSHEY_PLAIN, 1, 255)
    return replace(frame, pixels=pixels / np.float32(255)), box


CHANGES = {
    "gain 0.7": lambda frame, box: (replace(frame, pixels=frame.grey() * 0.7), box),
    "gamma 1.4": lambda frame, box: (replace(frame, pixels=frame.grey() ** 1.4), box),
    "scale 0.7": lambda frame, box: scaled(frame, box, 0.7),
    "scale 1.5": lambda frame, box: scaled(frame, box, 1.5),
    "cropped to twice the box": cropped,
    "mirrored": lambda frame, box: (
        replace(frame, pixels=frame.grey()[:, ::-1]),
        replace(box, x=frame.shape[1] - box.x - box.width),
    ),
    "loose box": lambda frame, box: (frame, loosened(box, frame.shape, box.area)),
    "calipers and text": with_calipers,
}


def main(collection: Path, recipe_name: str, scratch: Path) -> None:
    recipe = load_recipe(recipe_name)
    weights = fetch_weights(recipe, scratch)
    rows = [row for row in read_manifest(collection / "manifest.csv").rows if row.box and row.pathology]
    patients, malignant = (
        np.array([row.patient_id for row in rows]),
        np.array([r.pathology == "malignant" for r in rows]),
    )
    held = assign_folds(patients, malignant) == 0

    def features(chosen: np.ndarray, change=lambda frame, box: (frame, box)) -> pd.DataFrame:
        found = []
        for row in (rows[index] for index in np.flatnonzero(chosen)):
            image = read_image(Path(row.image).read_bytes())
            spacing = row.row_spacing_mm and Spacing(row.row_spacing_mm, row.column_spacing_mm)
            frame = Frame(image.header.greyscale(next(image.frames)), Greyscale((0, 1), (0, 1)), row.modality, spacing)
            frame, box = change(frame, row.box.clipped(frame.shape))
            found += measure(frame, [Mark(box)], recipe, weights)
        return pd.DataFrame([finding.features for finding in found])

    diagnosis = learner_for(recipe).fit(Cases(features(~held), malignant[~held], patients[~held], patients[~held]))
    plain = diagnosis.p_malignant(features(held))
    print(f"{held.sum()} marks, AUC {auc(malignant[held], plain, patients[held])}")
    for name, change in CHANGES.items():
        if change is not with_calipers or rows[0].modality == "US":
            changed = diagnosis.p_malignant(features(held, change))
            difference = auc_difference(malignant[held], changed, plain, patients[held])
            print(f"{name}: mean change of p_malignant {np.abs(changed - plain).mean():.3f}, AUC {difference:+.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("collection")
    parser.add_argument("--recipe", default="standard")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(os.environ["MAMMOSPARK_DATA"], options.collection), options.recipe, Path(folder))
