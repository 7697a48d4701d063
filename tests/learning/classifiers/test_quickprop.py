import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from mammospark.learning.classifiers.quickprop import QuickpropClassifier, classifier, quickprop


def test_it_is_a_scikit_learn_estimator():
    check_estimator(QuickpropClassifier(epochs=40), on_skip=None)


def test_a_bowl_too_flat_for_plain_descent_is_solved_in_forty_steps():
    curvature, bottom = np.array([1.0, 1e-2, 1e-4]), np.array([3.0, -2.0, 5.0])

    def bowl(weights):
        return curvature @ (weights - bottom) ** 2 / 2, curvature * (weights - bottom)

    np.testing.assert_allclose(quickprop(bowl, np.zeros(3), 40)[0], bottom, atol=1e-3)


def test_the_slopes_are_those_of_the_error():
    random = np.random.default_rng(0)
    network, weights = QuickpropClassifier(hidden=3), random.normal(size=4 * 3 + 4)
    data = random.normal(size=(20, 4)), random.random(20) > 0.5
    numerical = approx_fprime(weights, lambda each: network._error(each, *data)[0])
    np.testing.assert_allclose(network._error(weights, *data)[1], numerical, atol=1e-5)


def test_it_learns_exclusive_or():
    points = np.random.default_rng(0).normal(size=(600, 2))
    odd = (points > 0).sum(axis=1) == 1
    assert QuickpropClassifier(decay=0.1).fit(points[:300], odd[:300]).score(points[300:], odd[300:]) > 0.9


@pytest.mark.parametrize("columns", [5, 60])
def test_it_reaches_the_error_that_scikit_learns_network_does(columns):
    features, labels = make_classification(400, columns, n_informative=3, flip_y=0.2, random_state=1)
    features = scale(features)
    peer = MLPClassifier((6,), activation="tanh", solver="lbfgs", alpha=3.0, max_iter=2000, random_state=0)
    assert classifier().fit(features, labels).loss_ == pytest.approx(peer.fit(features, labels).loss_, rel=0.06)
