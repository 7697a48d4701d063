import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cosine
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from mammospark.learning.classifiers.case_based import classifier, distances

RANDOM = np.random.default_rng(0)
Y = np.arange(80) % 2
X = RANDOM.normal(size=(80, 4)) + np.outer(Y, [2, -1, 0, 0])
NEW = RANDOM.normal(size=(30, 4))
DISTANCES = ["minkowski", "clark", "cosine"]


@pytest.mark.parametrize("options", [{}, {"distance": "clark", "weights": "correlation", "neighbours": 3}])
def test_it_is_a_scikit_learn_estimator(options):
    check_estimator(classifier(**options), on_skip=None)


@pytest.mark.parametrize("r", [1, 2, 3])
def test_it_retrieves_and_reuses_the_nearest_neighbour_that_scikit_learn_finds(r):
    memory = classifier(r=r, weights="correlation").fit(X, Y)
    weights = np.abs([np.corrcoef(column, Y)[0, 1] for column in X.T])
    np.testing.assert_allclose(memory.weights_, weights)
    solved, new = (MinMaxScaler().fit(X).transform(rows) * weights ** (1 / r) for rows in (X, NEW))
    oracle = KNeighborsClassifier(1, p=r).fit(solved, Y)
    np.testing.assert_array_equal(memory.cases(NEW)[:, 0], oracle.kneighbors(new)[1][:, 0])
    np.testing.assert_array_equal(memory.predict(NEW), oracle.predict(new))


def test_the_weighted_cosine_distance_is_scipys():
    weights = np.array([1, 0.5, 0.25, 0])
    expected = [[cosine(a, b, weights) for b in X[:5]] for a in NEW[:3]]
    np.testing.assert_allclose(distances(NEW[:3], X[:5], weights, "cosine"), expected, atol=1e-12)


def test_rough_sets_give_no_weight_to_a_feature_that_is_never_needed():
    table = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]])
    assert classifier().fit(table, table[:, 0] ^ table[:, 1]).weights_.tolist() == [1, 1, 0]


def test_the_cases_used_are_the_nearest_of_each_class_in_order_of_distance():
    memory = classifier(neighbours=2).fit([[0.0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1])
    assert memory.cases([[6.25], [-1]]).tolist() == [[3, 2, 4, 1], [0, 1, 3, 4]]


@pytest.mark.parametrize("neighbours", [1, 5])
@pytest.mark.parametrize("distance", DISTANCES)
def test_a_retained_case_is_answered_with_its_latest_correction(distance, neighbours):
    frame = pd.DataFrame(X, columns=list("abcd"))
    memory = classifier(distance=distance, neighbours=neighbours).fit(frame, Y)
    weights = memory.weights_.copy()
    # A case that is new, and one that the memory already holds with the other label.
    revised = pd.DataFrame([NEW[0], X[3]], columns=list("abcd"))
    corrections = 1 - memory.predict(revised)
    assert memory.retain(revised, corrections) is memory
    np.testing.assert_array_equal(memory.predict_proba(revised)[:, 1], corrections)
    assert memory.cases(revised)[:, 0].tolist() == [80, 81]
    assert memory.cases(frame[4:])[:, 0].tolist() == list(range(4, 80))
    np.testing.assert_array_equal(memory.weights_, weights)
    np.testing.assert_array_equal(memory.retain(revised, 1 - corrections).predict(revised), 1 - corrections)


def test_an_unknown_class_cannot_be_retained():
    with pytest.raises(ValueError, match="classes"):
        classifier().fit(X, Y).retain(NEW[:1], [2])


@pytest.mark.parametrize("weights", ["rough-set", "correlation"])
@pytest.mark.parametrize("distance", DISTANCES)
def test_cases_that_cannot_be_told_apart_give_even_odds(distance, weights):
    memory = classifier(distance=distance, weights=weights).fit(np.zeros((4, 2)), [0, 1, 0, 1])
    np.testing.assert_allclose(memory.predict_proba([[0, 0], [1, 2]]), 0.5)
