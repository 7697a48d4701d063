"""Raman et al.: masses found on MIAS, and case-based diagnosis with each distance and weighting."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.papers import trials
from benchmarks.papers.markdown import blocks, paragraph, table
from benchmarks.papers.searches import RATE_HEADER, mias_images, search, sensitivities
from mammospark.analysis.recipe import Recipe, load_recipe, parse_recipe
from mammospark.learning.diagnosis import Cases, Classifier, combined
from mammospark.learning.froc import Froc, Search
from mammospark.records import Detection

DRAWS = 200
DISTANCES = {"Hamming": "r = 1", "Euclidean": "r = 2", "cubic": "r = 3"}
DISTANCES |= {"Clark": 'distance = "clark"', "cosine": 'distance = "cosine"'}


def section(data: Path) -> str:
    recipe = load_recipe("case-based")
    return blocks("## case-based", *_detection(data, recipe), *_diagnosis(data, recipe))


def _detection(data: Path, recipe: Recipe) -> list[str]:
    images = mias_images(data, "mass")
    searches = [search(rows, "mass", recipe.detectors[0](trials.read_frame(rows[0]), None)) for rows in images]
    kinds = np.array([_kind([row.pathology for row in rows if row.lesion_type in ("mass", None)]) for rows in images])
    random = np.random.default_rng(0)
    counts = {"malignant": 15, "benign": 10, "normal": 21}
    draws = [
        [
            searches[i]
            for kind, count in counts.items()
            for i in random.choice(np.flatnonzero(kinds == kind), count, False)
        ]
        for _ in range(DRAWS)
    ]
    found = np.array([found[false <= 0.5][-1] for false, found in (Froc(draw).curve() for draw in draws)])
    low, high = np.percentile(found, [2.5, 97.5])
    masses = sum(len(one.marks) for one in searches)
    return [
        "### Masses found, at so many false marks per image",
        table(
            ["images", *RATE_HEADER],
            [
                ["published: 46 from MIAS", "", "0.60", "", "", ""],
                ["46 from MIAS, drawn like the paper's", *sensitivities(draws[0])],
                [f"all {len(searches)}, with {masses} masses", *sensitivities(searches)],
                ["the same, if any overlap of boxes is a hit", *sensitivities([_lenient(one) for one in searches])],
            ],
        ),
        paragraph(f"""
            **The published figure does not reproduce.** The paper's 46 images hold 15 malignant and 10 benign masses,
            and it does not say which they are. In {DRAWS} random sets like it, 95% find between {low:.2f} and
            {high:.2f} at 0.5 false marks, and {np.sum(found >= 0.6)} reach 0.60, so luck is not the cause. The last row
            shows how much the rule for a hit, which the paper does not give, can change. That leaves its choice of
            images, and its thresholds and its way to discard false regions, none of which it states: here
            {Froc(searches).curve()[1][-1]:.2f} of the masses are among the regions returned, but many rank below
            normal tissue. The detector learns nothing, and its defaults were chosen on CBIS-DDSM, so every MIAS
            patient is unseen.
        """),
    ]


def _lenient(searched: Search) -> Search:
    """Each detection whose box overlaps a mark is moved onto it."""

    def moved(found: Detection) -> Detection:
        box = found.box
        touched = (mark for mark in searched.marks if mark.moved(-box.x, -box.y).clipped((box.height, box.width)).area)
        return replace(found, box=next(touched, box))

    return replace(searched, detections=[moved(found) for found in searched.detections])


def _kind(pathologies: list[str | None]) -> str:
    return next((kind for kind in ("malignant", "benign", "normal") if kind in pathologies), "other")


def _diagnosis(data: Path, recipe: Recipe) -> list[str]:
    mias, cbis = (_images(data / name, recipe) for name in ("mini-mias", "cbis-ddsm"))
    rows = []
    for name, option in DISTANCES.items():
        for weights in ("rough-set", "correlation"):
            classifier = f'{{ method = "case-based", weights = "{weights}", {option} }}'
            variant = parse_recipe(f'extends = "case-based"\nclassifier = {classifier}')
            right = _ten_solved_cases(variant, mias)
            unseen = [trials.auc(cases, trials.by_patient(variant, cases)["p_malignant"]) for cases in (mias, cbis)]
            rows.append([name, weights, trials.percent(mias, np.nanmean(right, axis=0)), *unseen])
    single = 100 * np.nanmean(_ten_solved_cases(recipe, mias), axis=1)
    linear = trials.by_patient(parse_recipe('extends = "case-based"\nclassifier = "lda"'), cbis)["p_malignant"]
    header = ["distance", "weights", "accuracy in %, the paper's protocol on MIAS"]
    header += [
        f"AUC by patient, {len(c.malignant):,} {name} images" for name, c in (("MIAS", mias), ("CBIS-DDSM", cbis))
    ]
    return [
        "### Benign or malignant",
        table(header, [["published", "", "60 to 70", "", ""], *rows]),
        paragraph(f"""
            Each image is the mean of its masses, outlined by region growing from the radiologist's boxes. The paper's
            protocol is 10 solved cases and 36 to answer. Its experts chose them; here the figure is the mean of {DRAWS}
            random choices, with five solved cases of each class. **On average the published accuracy does not
            reproduce, but it is within the luck of one choice**: with the recipe's Euclidean distance and rough sets,
            95% of choices give between {np.percentile(single, 2.5):.0f} and {np.percentile(single, 97.5):.0f}%, and
            {np.mean(single >= 60):.0%} of them reach 60%. Calling every image benign scores
            {1 - mias.malignant.mean():.0%}. The paper itself says that its classifier was still to be implemented. A
            single nearest case also wastes what the twelve features hold: a linear discriminant on them has an AUC of
            {trials.auc(cbis, linear)} on CBIS-DDSM.
        """),
    ]


def _images(collection: Path, recipe: Recipe) -> Cases:
    """One case for each image: the mean of its masses, malignant if any of them is."""
    masses = trials.labelled_masses(collection)
    cases = trials.measured(masses, recipe)
    images = np.array([mass.row.image for mass in masses])
    malignant = np.isin(images, images[cases.malignant])
    cases = replace(cases, features=combined(cases.features, images, {}), malignant=malignant, lesions=images)
    return cases[np.unique(images, return_index=True)[1]]


def _ten_solved_cases(recipe: Recipe, cases: Cases) -> NDArray[np.float64]:
    """As draws x images: whether the answer was right, from five solved cases of each class; NaN where not asked."""
    random = np.random.default_rng(0)
    right = np.full((DRAWS, len(cases.malignant)), np.nan)
    for draw in right:
        order = random.permutation(len(draw))
        solved = np.concatenate([order[cases.malignant[order] == label][:5] for label in (False, True)])
        asked = random.choice(np.setdiff1d(order, solved), 36, replace=False)
        scores = Classifier.fit(recipe.classifier(), cases[solved]).raw(cases[asked].features)
        draw[asked] = (scores > 0) == cases.malignant[asked]
    return right
