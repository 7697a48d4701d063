import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier

from mammospark.learning.stumps import boost, support


@pytest.mark.parametrize("decimals", [1, 4])
def test_the_support_is_that_of_scikit_learns_adaboost(decimals):
    features, labels = make_classification(300, 6, flip_y=0.2, n_redundant=0, random_state=0)
    features = features.round(decimals)
    expected = AdaBoostClassifier(n_estimators=30, random_state=0).fit(features, labels).decision_function(features) / 2
    np.testing.assert_allclose(support(boost(features, labels == 1, 30), features), expected, atol=1e-9)


def test_features_that_never_vary_give_no_support():
    features = np.ones((6, 2))
    assert not support(boost(features, np.arange(6) < 2, 10), features).any()
