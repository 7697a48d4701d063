"""A screening programme of phantoms: several rounds for each woman, and a registry of who was diagnosed."""

from __future__ import annotations

import csv
import datetime
from pathlib import Path

import numpy as np

from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.imaging import phantoms

_FIRST_ROUND = datetime.date(2016, 1, 1)
_INTERVAL = datetime.timedelta(730)


def write_phantom_cohort(
    folder: Path,
    *,
    women: int,
    rounds: int = 3,
    prevalence: float = 0.01,
    benign: float = 0.05,
    hidden: float = 0.1,
    seed: int = 0,
    shape: tuple[int, int] = phantoms.MAMMOGRAM_SHAPE,
) -> Path:
    """Both views of both breasts every two years, in `images`, with no manifest. Returns the path of `outcomes.csv`.

    In each round a breast has a cancer with the chance `prevalence`, and a benign mass with the chance `benign`. The
    share `hidden` of cancers does not show. A woman leaves screening with her diagnosis. The same arguments give the
    same bytes, and more women only add files.
    """
    (folder / "images").mkdir(parents=True, exist_ok=True)
    registry = []
    for woman in range(women):
        random = np.random.default_rng([seed, woman, 6])
        patient, first = f"woman-{seed}-{woman:05d}", _FIRST_ROUND + datetime.timedelta(int(random.integers(365)))
        end, diagnoses = first + rounds * _INTERVAL, []
        for date in (first + number * _INTERVAL for number in range(rounds)):
            for side in "LR":
                cancer, lump, unseen = random.random(3) < (prevalence, benign, hidden)
                malignant = None if cancer and unseen else True if cancer else False if lump else None
                diagnosed, breast = date + datetime.timedelta(int(random.integers(10, 300))), random.integers(2**62)
                diagnoses += [[patient, side, diagnosed, end]] if cancer else []
                for view in phantoms.MAMMOGRAM_VIEWS:
                    phantom = phantoms.mammogram(
                        int(breast), malignant=malignant, shape=shape, laterality=side, view=view
                    )
                    dataset = phantom_dataset(
                        phantom, "MG", patient_id=patient, laterality=side, view=view, study_date=date
                    )
                    dataset.save_as(folder / "images" / f"{patient}-{date}-{side}{view}.dcm", enforce_file_format=True)
            if diagnoses:
                break
        registry += diagnoses or [[patient, None, None, end]]
    with (folder / "outcomes.csv").open("w", newline="", encoding="utf-8") as file:
        header = ["patient_id", "laterality", "diagnosis_date", "follow_up_end"]
        csv.writer(file, lineterminator="\n").writerows([header, *registry])
    return folder / "outcomes.csv"
