import numpy as np
import pytest
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from mammospark.learning.classifiers.cascade import CascadeClassifier, classifier, fewer_misses_than_alarms


def cases(count, seed):
    """The first feature settles the cases at its ends. In its middle, only the next two together tell."""
    features = np.random.default_rng(seed).normal(size=(count, 4))
    easy = np.abs(features[:, 0]) > 0.7
    return features, np.where(easy, features[:, 0] > 0, features[:, 1] * features[:, 2] > 0), easy


@pytest.fixture(scope="module")
def fitted():
    return classifier(subset=1, confidence=0.98).fit(*cases(600, seed=0)[:2])


def test_it_is_a_scikit_learn_estimator():
    check_estimator(CascadeClassifier(rounds=5, folds=3), on_skip=None)


def test_stumps_settle_the_easy_cases_and_the_svm_those_that_no_stump_can(fitted):
    features, labels, easy = cases(2000, seed=1)
    assert np.mean(fitted.is_easy(features) == easy) > 0.9
    assert fitted.score(features[easy], labels[easy]) > 0.97
    assert fitted.score(features[~easy], labels[~easy]) > 0.8


def test_the_svm_learns_from_the_hard_cases_alone(fitted):
    _, _, easy = cases(600, seed=0)
    assert fitted.svm_.shape_fit_[0] == fitted.hard_.sum()
    assert np.mean(fitted.hard_ == ~easy) > 0.9


def test_a_stored_cascade_trades_alarms_for_misses_as_its_threshold_moves(fitted):
    features, labels, _ = cases(2000, seed=1)
    stored = skops.io.dumps(fitted)
    loaded = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
    assert np.array_equal(loaded.decision_function(features), fitted.decision_function(features))
    calls = [loaded.set_params(threshold=threshold).predict(features) for threshold in (-0.9, 0, 0.9)]
    assert calls[0][labels].mean() > calls[1][labels].mean() > calls[2][labels].mean()
    assert calls[0][~labels].mean() > calls[1][~labels].mean() > calls[2][~labels].mean()


@given(st.lists(st.integers(-5, 5), min_size=1), st.lists(st.integers(-5, 5), min_size=1))
def test_the_tuned_threshold_is_the_last_with_fewer_misses_than_alarms(malignant, benign):
    def acceptable(threshold):
        misses, alarms = sum(each <= threshold for each in malignant), sum(each > threshold for each in benign)
        return misses == 0 or misses * len(benign) < alarms * len(malignant)

    scores = np.array(malignant + benign, float)
    threshold = fewer_misses_than_alarms(scores, np.arange(len(scores)) < len(malignant))
    assert acceptable(threshold)
    assert not acceptable(scores[scores > threshold].min())


def test_a_patients_other_views_do_not_make_her_case_look_easy():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(40), 5)
    features, labels = random.normal(size=(40, 8))[patients], patients % 2
    assert classifier().fit(features, labels).hard_.mean() < 0.2
    assert classifier().fit(features, labels, groups=patients).hard_.mean() > 0.8


def test_noise_gives_an_auc_of_a_half():
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(2300, 20)), random.random(2300) < 0.4
    scores = classifier().fit(features[:300], labels[:300]).decision_function(features[300:])
    assert roc_auc_score(labels[300:], scores) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("patients", [[0, 0, 0, 0], [0, 0, 1, 1], [0, 1, 2, 3]])
def test_it_fits_on_the_fewest_patients(patients):
    features = np.array([[-2.0], [-1], [1], [2]])
    scores = classifier().fit(features, [0, 0, 1, 1], groups=patients).decision_function(features)
    assert scores[:2].max() < scores[2:].min()
