import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score

from mammospark.learning.classifiers.svm import FamilySVM, classifier


def cases(count, **families):
    """Only the first family knows the label."""
    random = np.random.default_rng(0)
    columns = [f"{family}_{index}" for family, size in families.items() for index in range(size)]
    features = pd.DataFrame(random.uniform(-1.7, 1.7, (count, len(columns))), columns=columns)
    return features, (features.iloc[:, 0] + features.iloc[:, 1] > 0.3).to_numpy(int)


def test_one_family_is_scikit_learns_kernel_ridge():
    features, labels = cases(80, shape=6)
    target = 2 * labels - 1
    ridge = KernelRidge(alpha=0.4, kernel="rbf", gamma=1 / (5 * 6)).fit(features, target - target.mean())
    scores = classifier().fit(features, labels).decision_function(features / 2)
    np.testing.assert_allclose(scores, ridge.predict(features / 2) + target.mean(), atol=1e-5)


def test_a_small_family_is_not_drowned_by_a_large_one():
    features, labels = cases(300, size=2, texture=500)
    areas = [
        roc_auc_score(labels[100:], classifier().fit(table[:100], labels[:100]).decision_function(table[100:]))
        for table in (features, features.add_prefix("one_"))
    ]
    assert areas[0] > max(0.95, areas[1] + 0.1)


def test_an_encoders_share_does_not_depend_on_its_width():
    for width in (10, 1000):
        model = classifier().fit(*cases(20, shape=5, encoder=width))
        assert np.sum(model.scales_[5:] ** 2) / np.sum(model.scales_**2) == pytest.approx(0.75)


def test_many_cases_give_a_bounded_model_with_the_same_scores():
    features, labels = cases(500, shape=5)
    exact, bounded = (FamilySVM(most_vectors=most).fit(features, labels) for most in (500, 120))
    assert len(bounded.vectors_) == 120
    np.testing.assert_allclose(bounded.decision_function(features), exact.decision_function(features), atol=0.02)
