"""Lee et al.: the AUC of each ultrasound feature and of all six, with BUS-BRA's two views as a lesion's slices."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.papers import trials
from benchmarks.papers.markdown import blocks, paragraph, table
from mammospark.analysis.recipe import Recipe, load_recipe
from mammospark.learning import metrics
from mammospark.learning.diagnosis import Cases, Classifier, combined

# By resubstitution, and leaving one mass out.
PUBLISHED = {
    "compactness": (0.64, 0.64),
    "orientation": (0.82, 0.79),
    "depth_to_width": (0.83, 0.84),
    "posterior_echo": (0.84, 0.84),
    "homogeneity": (0.66, 0.50),
    "shape": (0.60, 0.58),
    "all six": (0.91, 0.87),
}


def section(data: Path) -> str:
    recipe = load_recipe("ultrasound-2.5d")
    masses = trials.labelled_masses(data / "bus-bra")
    views = trials.measured(masses, recipe)
    first = np.unique(views.lesions, return_index=True)[1]
    lesions = replace(views, features=combined(views.features, views.lesions, recipe.strongest()))[first]
    few = lesions[trials.draw(lesions, {False: 30, True: 33})]
    features = [
        [
            name.replace("_", " "),
            *(f"{auc:.2f}" for auc in aucs),
            *_aucs(recipe, few, name),
            *_aucs(recipe, lesions, name),
        ]
        for name, aucs in PUBLISHED.items()
    ]
    sets = ("published", "63 lesions", f"all {len(first)}")

    averaged = replace(views, features=combined(views.features, views.lesions, {}))[first]
    drawn = trials.measured(masses, recipe.model_copy(update={"use_masks": False}))
    scores = {
        "strongest evidence, masks (the recipe)": trials.by_patient(recipe, views)["lesion_p_malignant"][first],
        "mean of the views, masks": trials.by_patient(recipe, averaged)["lesion_p_malignant"],
        "first view alone, masks": trials.by_patient(recipe, views[first])["lesion_p_malignant"],
        "strongest evidence, outlines drawn from tight boxes": trials.by_patient(recipe, drawn)["lesion_p_malignant"][
            first
        ],
    }
    own, *others = scores.values()
    differences = [f"{metrics.auc_difference(lesions.malignant, one, own, lesions.patients):+.3f}" for one in others]
    unseen = [
        [name, f"{metrics.auc(lesions.malignant, values, lesions.patients)}", difference]
        for (name, values), difference in zip(scores.items(), ["", *differences], strict=True)
    ]

    histology = pd.read_csv(data / "bus-bra" / "bus_data.csv").set_index("ID")["Histology"]
    cyst = np.array([histology[Path(masses[row].row.image).stem] == "cyst" for row in first])
    against_cysts = lesions[np.flatnonzero(cyst | lesions.malignant)]
    echo = trials.auc(against_cysts, -against_cysts.features["section_posterior_echo"])
    return blocks(
        "## ultrasound-2.5d",
        paragraph("""
            No public volumes are at hand, so BUS-BRA's one or two views of a lesion stand for its slices, with the
            experts' masks. The 63 lesions are a random draw with the paper's 33 malignant and 30 benign. Each patient
            has one lesion, so leaving one mass out also leaves its patient out. Figures are the AUC of a linear
            discriminant.
        """),
        table(["feature", *(f"{name}, {how}" for name in sets for how in ("resubstitution", "one out"))], features),
        paragraph(f"""
            **The figure for all six reproduces; the order of the features does not.** The paper defines neither shape
            nor posterior echo, so ours may measure other things. Cysts, which brighten the tissue behind them, are 16
            of its 30 benign masses but {cyst.sum()} of the {(~lesions.malignant).sum()} here; against cysts alone,
            posterior echo has an AUC of {echo}, which closes only part of the gap. Leaving one out pushes a useless
            feature below 0.5, because the rest of the sample always leans away from the mass left out.
        """),
        table(["by patient, five folds", "AUC per lesion", "against the recipe"], unseen),
        paragraph("""
            The paper's rule of the strongest evidence is not the best here. It was made for parallel slices 2 mm apart,
            and these are two views chosen by a sonographer.
        """),
    )


def _aucs(recipe: Recipe, lesions: Cases, feature: str) -> list[str]:
    """By resubstitution, and leaving one mass out."""
    if feature != "all six":
        lesions = replace(lesions, features=lesions.features[[f"section_{feature}"]])
    trained_on = Classifier.fit(recipe.classifier(), lesions)(lesions.features)
    left_out = trials.held_out_scores(recipe.classifier(), lesions, np.arange(len(trained_on)))
    return [trials.auc(lesions, scores) for scores in (trained_on, left_out)]
