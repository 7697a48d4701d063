import numpy as np

from mammospark.learning.classifiers.lda import classifier


def test_the_hyperplane_is_fishers():
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1]] + y[:, None]
    within = (np.cov(X[y == 0].T, bias=True) + np.cov(X[y == 1].T, bias=True)) / 2
    fisher = np.linalg.solve(within, X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0))
    np.testing.assert_allclose(classifier().fit(X, y).coef_[0], fisher)


def test_shrinkage_helps_where_features_outnumber_lesions():
    y = np.arange(440) % 2
    X = np.random.default_rng(0).normal(size=(440, 60)) + 0.5 * y[:, None]
    plain, shrunk = (classifier(shrinkage=on).fit(X[:40], y[:40]).score(X[40:], y[40:]) for on in (False, True))
    assert shrunk > plain + 0.1
