from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from mammospark.learning.calibration import ViewPooling
from mammospark.learning.classifiers.svm import FamilySVM
from mammospark.learning.diagnosis import Cases, Classifier, Learner
from mammospark.learning.explanation import Casebook, reasons
from mammospark.learning.folds import assign_folds, folds_by_value
from mammospark.learning.metrics import auc, diagnostic_metrics
from mammospark.learning.validation import out_of_fold


def two_views(patients, signal, seed=0):
    """Views of one patient are nearly alike, so a split that parts them is rewarded for remembering her."""
    random = np.random.default_rng(seed)
    malignant, features = random.random(patients) < 0.4, random.normal(size=(patients, 6))
    features[:, 0] += signal * malignant
    views = np.repeat(features, 2, axis=0) + random.normal(0, 0.01, (2 * patients, 6))
    names = np.repeat(np.arange(patients), 2)
    return Cases(pd.DataFrame(views, columns=list("abcdef")), np.repeat(malignant, 2), names, names)


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1), st.randoms())
def test_folds_keep_patients_whole_and_cancers_even_in_any_order(rows, random):
    def dealt(rows):
        table = pd.DataFrame(rows, columns=["patient", "malignant"])
        return table.assign(fold=assign_folds(table["patient"], table["malignant"])).groupby("patient")

    patients = dealt(rows)
    assert patients["fold"].nunique().max() == 1
    assert patients.max().equals(dealt(random.sample(rows, len(rows))).max())
    assert np.ptp(np.bincount(patients.max().query("malignant")["fold"], minlength=5)) <= 1


def test_a_patient_seen_on_two_devices_stays_in_one_fold():
    assert folds_by_value(["p", "p", "p", "q"], ["A", "B", "B", "A"]).tolist() == [1, 1, 1, 0]


def test_remembering_patients_earns_nothing():
    cases = two_views(200, signal=0)
    scores = out_of_fold(Learner(KNeighborsClassifier(), {"n_neighbors": [1, 3]}), cases)
    area = auc(cases.malignant, scores["p_malignant"], cases.patients)
    assert area.low < 0.5 < area.high
    assert scores["p_malignant"].std() < 0.1


def test_nothing_about_a_fold_is_fitted_on_it():
    cases, learner = two_views(100, signal=2), Learner(LogisticRegression(), {"C": [0.001, 1]})
    folds = assign_folds(cases.patients, cases.malignant)
    first = np.flatnonzero(folds == 0)
    features = cases.features.copy()
    features.loc[first[2:]] *= 100
    spoiled = Cases(features, cases.malignant ^ (folds == 0), cases.patients, cases.lesions)
    results = [out_of_fold(learner, one, folds).loc[first[:2]] for one in (cases, spoiled)]
    pd.testing.assert_frame_equal(*results)


def test_held_out_probabilities_are_calibrated_and_the_threshold_holds():
    cases = two_views(1000, signal=1.5)
    scores = out_of_fold(Learner(LogisticRegression(C=1e-4), sensitivity=0.9), cases)
    results = diagnostic_metrics(cases.malignant, scores["p_malignant"], scores["flagged"], cases.patients)
    assert results["calibration_slope"].value == pytest.approx(1, abs=0.1)
    assert results["sensitivity"].value == pytest.approx(0.9, abs=0.02)


def test_the_reasons_of_a_linear_model_are_its_terms():
    cases = two_views(200, signal=2)
    diagnosis = Learner(LogisticRegression()).fit(cases)
    lesion = cases.features.median() + pd.Series({"a": 3.0}).reindex(list("abcdef"), fill_value=0)
    [[reason]] = reasons(diagnosis, lesion.to_frame().T)
    term = (
        diagnosis.classifier.estimator.coef_[0, 0] * 3 / cases.features["a"].std(ddof=0) / diagnosis.classifier.spread
    )
    assert (reason.feature, reason.effect) == ("a", pytest.approx(diagnosis.calibration.slope * term))


def test_strange_lesions_are_flagged_and_one_in_a_hundred_ordinary_ones():
    cases, new = two_views(400, signal=1), two_views(250, signal=1, seed=1).features
    scaler = Learner(LogisticRegression()).fit(cases).classifier.scaler
    book = Casebook.fit(scaler, cases, [str(row) for row in range(800)])

    def flagged(features):
        return np.mean([bool(book.unusual(row, features.iloc[n])) for n, row in enumerate(scaler(features).to_numpy())])

    assert flagged(new) < 0.04
    assert flagged(new.assign(f=new["f"] + 8)) == 1
    assert flagged(new.assign(f=np.nan)) == 1


def test_the_svms_shortcut_to_its_reasons_equals_scoring_each_replacement():
    cases = two_views(100, signal=2)
    classifier = Classifier.fit(FamilySVM(), cases)
    values, groups = np.array([4.0, -1, np.nan, 0.3, 2, -5]), np.array([0, 1, 2, 3, 3, 3])
    trials = [values, *(np.where(groups == group, classifier.scaler.median, values) for group in range(4))]
    scores = classifier(pd.DataFrame(trials, columns=list("abcdef")))
    np.testing.assert_allclose(
        classifier.effects(np.stack([-values, values]), groups)[1], scores[0] - scores[1:], atol=1e-5
    )


def test_two_marks_in_one_place_are_one_view():
    diagnosis = replace(Learner(LogisticRegression()).fit(two_views(50, signal=2)), pooling=ViewPooling(0, 0.5))
    together, apart = (diagnosis.lesion_p_malignant([0.9, 0.9], [1, 1], None, places)[0] for places in ([7, 7], [7, 8]))
    assert together == pytest.approx(0.9)
    assert apart > 0.94
