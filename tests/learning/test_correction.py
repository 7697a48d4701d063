import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mammospark.learning.correction import Correction


def rows(count, seed, weight):
    random = np.random.default_rng(seed)
    scores, features = random.normal(-3, 2, count), random.normal(size=(count, 11))
    return scores, features, random.logistic(size=count) < scores + weight * features[:, 0]


def test_many_labels_recover_what_the_fixed_score_misses():
    assert Correction.fit(*rows(20_000, 0, 1.5)).weights == pytest.approx([1.5] + [0] * 10, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_a_handful_of_labels_does_little_harm(seed):
    scores, features, hits = rows(5000, 99, 0)
    corrected = scores + Correction.fit(*rows(30, seed, 0))(features)
    assert roc_auc_score(hits, corrected) > roc_auc_score(hits, scores) - 0.015


def test_the_order_of_rows_changes_nothing():
    data = rows(200, 0, 1)
    assert np.array_equal(Correction.fit(*data).weights, Correction.fit(*(part[::-1] for part in data)).weights)
