"""The cascade paper: the 58 MIAS masses and 240 from DDSM, and what choosing on all cases does to the figures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from benchmarks.papers import trials
from benchmarks.papers.markdown import blocks, paragraph, table
from mammospark.analysis.recipe import load_recipe
from mammospark.learning import metrics
from mammospark.learning.diagnosis import Cases, Classifier, Scaler

REPEATS, FOLDS = 5, 10
CHOSEN = 6
SHUFFLES = 3
HEADER = ["protocol", "accuracy", "AUC", "sensitivity", "specificity"]


def section(data: Path) -> str:
    recipe = load_recipe("cascade")
    mias = trials.measured(trials.labelled_masses(data / "mini-mias"), recipe)
    cbis = trials.measured(trials.labelled_masses(data / "cbis-ddsm"), recipe)
    ddsm = cbis[trials.draw(cbis, {False: 120, True: 120})]
    random = np.random.default_rng(0)
    shuffled = [replace(mias, malignant=random.permutation(mias.malignant)) for _ in range(SHUFFLES)]
    chance = [_repeated(_chosen_on_all(cases)) for cases in shuffled]
    chance_aucs = ", ".join(f"{_mean_auc(c, s).value:.2f}" for c, s in zip(shuffled, chance, strict=True))
    return blocks(
        "## cascade",
        paragraph(f"""A mass diagnosis paper in Biomedical Research. Its protocol is {REPEATS} runs of {FOLDS}-fold
            validation by mass, with the threshold set in inner folds so that misses are rarer than false alarms. By
            patient, the threshold is the recipe's, which keeps a sensitivity of 95%. Rates are in per cent."""),
        f"### The {len(mias.malignant)} MIAS masses",
        table(HEADER, _rows(["published", 93, 0.94, 99, ""], mias, mias)),
        f"### {len(ddsm.malignant)} DDSM masses",
        paragraph("""The paper does not say which 120 benign and 120 malignant masses it took. These are drawn at random
            from CBIS-DDSM, one for each woman, in a copy of lower resolution than the paper's."""),
        table(HEADER, _rows(["published", 90, 0.93, "", ""], ddsm, cbis)),
        paragraph("""Neither published figure reproduces. The MIAS images are the paper's own, so resolution cannot be
            the cause there. The paper's equations are lost from its text, and it names neither its subset of features
            nor its thresholds, so our definitions may differ from its own."""),
        paragraph(f"""The features here say little: the stumps settle only {_easy_share(mias):.0%} of the MIAS masses
            rightly in the inner folds, and {_easy_share(cbis):.0%} of CBIS-DDSM's. The likely cause of the gap is
            choices made with the test cases in view, as the paper credits a feature selection that it does not place
            inside its folds. The last two rows of each table are such leaks, made on purpose. Choosing {CHOSEN}
            features on all cases closes only part of the gap, although on MIAS with shuffled labels it gives AUCs of
            {chance_aucs}. Testing on the training cases comes nearest to the published AUC."""),
    )


def _rows(published: list[object], cases: Cases, everyone: Cases) -> list[Sequence[object]]:
    return [
        published,
        _row("the paper's", cases, _repeated(cases)),
        _by_patient(f"by patient, all {len(everyone.malignant):,} marks", everyone),
        _row("leak: features chosen on all cases", cases, _repeated(_chosen_on_all(cases))),
        _row("leak: tested on the training cases", cases, _resubstituted(cases)),
    ]


def _repeated(cases: Cases) -> NDArray[np.float64]:
    """Held-out scores, as repeats x masses. As in the paper, the folds take no notice of patients."""
    masses = replace(cases, patients=np.arange(len(cases.malignant)))
    runs = []
    for repeat in range(REPEATS):
        folds = np.zeros(len(cases.malignant), int)
        splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=repeat)
        for fold, (_, held) in enumerate(splitter.split(cases.features, cases.malignant)):
            folds[held] = fold
        runs.append(trials.held_out_scores(load_recipe("cascade").classifier(), masses, folds))
    return np.array(runs)


def _resubstituted(cases: Cases) -> NDArray[np.float64]:
    return Classifier.fit(load_recipe("cascade").classifier(), cases).raw(cases.features)[None]


def _chosen_on_all(cases: Cases) -> Cases:
    """The leak: features are added one by one by an SVM's validated AUC, on cases that will be test cases later."""
    scaled = Scaler.fit(cases.features)(cases.features)
    selector = SequentialFeatureSelector(SVC(class_weight="balanced"), n_features_to_select=CHOSEN, scoring="roc_auc")
    chosen = selector.fit(scaled.to_numpy(), cases.malignant).get_support()
    return replace(cases, features=cases.features[scaled.columns[chosen]])


def _easy_share(cases: Cases) -> float:
    fitted = Classifier.fit(load_recipe("cascade").classifier(), cases)
    return 1 - fitted.estimator.hard_.mean()


def _mean_auc(cases: Cases, runs: NDArray[np.float64]) -> metrics.Estimate:
    aucs = [metrics.auc_of(cases.malignant, scores) for scores in runs]
    return metrics.bootstrap(lambda weights: np.mean([auc(weights) for auc in aucs]), cases.patients)


def _by_patient(name: str, cases: Cases) -> list[str]:
    predictions = trials.by_patient(load_recipe("cascade"), cases)
    return _row(name, cases, predictions["p_malignant"].to_numpy()[None], predictions["flagged"].to_numpy()[None])


def _row(name: str, cases: Cases, runs: NDArray[np.float64], flagged: NDArray[np.bool_] | None = None) -> list[str]:
    """The figures are means over the runs."""
    flagged = runs > 0 if flagged is None else flagged
    accuracy = trials.percent(cases, (flagged == cases.malignant).mean(axis=0))
    rates = trials.sensitivity_and_specificity(cases, flagged.mean(axis=0))
    return [name, accuracy, f"{_mean_auc(cases, runs):.2f}", *rates]
