import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mammospark.learning.ranker import Ranker


def rare_lesions(seed):
    """Their odds rise with one feature, and with the size of another whatever its sign."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(20_000, 6)).astype(np.float32)
    chance = expit(1.5 * features[:, 0] + 2 * np.abs(features[:, 1]) - 6.5)
    return features * 100 + 7, random.random(len(chance)) < chance, chance


@pytest.fixture(scope="module")
def ranker():
    return Ranker.fit(*rare_lesions(0)[:2])


def test_it_ranks_nearly_as_well_as_the_true_chances(ranker):
    features, positive, chance = rare_lesions(1)
    assert roc_auc_score(positive, ranker(features)) > roc_auc_score(positive, chance) - 0.02


def test_drawing_mostly_hard_negatives_does_not_bias_how_common_it_thinks_lesions_are(ranker):
    features, positive, _ = rare_lesions(1)
    assert expit(ranker(features)).mean() == pytest.approx(positive.mean(), rel=0.3)


def test_a_wild_feature_counts_no_more_than_a_very_unusual_one(ranker):
    rows = np.full((2, 6), 7, np.float32)
    rows[:, 0] = 1e3, 1e9
    assert ranker(rows)[0] == pytest.approx(ranker(rows)[1])
