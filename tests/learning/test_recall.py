import numpy as np
import pytest
from scipy.special import expit, logit

from mammospark.learning.recall import Recall
from mammospark.learning.suspicion import Verdicts


def population(seed, breasts=60_000, prevalence=0.01):
    """Normal scores two deviations apart, whose true log odds are 2 x score - 2 + logit(prevalence)."""
    random = np.random.default_rng(seed)
    cancer = random.random(breasts) < prevalence
    return expit(random.normal(2 * cancer)), cancer


@pytest.mark.parametrize("sided", [True, False])
def test_the_true_line_is_found_with_or_without_the_cancers_side(sided):
    suspicion, cancer = population(0)
    study = np.arange(len(cancer)) // 2
    ill = np.bincount(study, cancer)[study] > 0
    cases = np.arange(len(cancer)) if sided else np.where(ill, -1 - study, np.arange(len(cancer)))
    recall = Recall.fit(suspicion, Verdicts.of(cases, cancer if sided else ill), 0.9)
    assert (recall.slope, recall.intercept) == pytest.approx((2, logit(0.01) - 2), rel=0.07)
    others, truth = population(1)
    assert recall.p_malignant(others).sum() == pytest.approx(truth.sum(), rel=0.15)
    assert not sided or (others[truth] >= recall.threshold).mean() == pytest.approx(0.9, abs=0.04)


def test_a_sample_that_is_half_cancer_is_weighted_to_the_stated_prevalence():
    suspicion, cancer = population(2, 4000, 0.5)
    recall = Recall.fit(suspicion, Verdicts.of(range(4000), cancer), 0.9, prevalence=0.01)
    assert recall.p_malignant(population(3)[0]).mean() == pytest.approx(0.01, rel=0.1)


def test_a_prevalence_alone_gives_a_threshold_that_finds_its_share_of_cancers():
    suspicion, cancer = population(4)
    recall = Recall.matching(suspicion, 2, 0.01, 0.8)
    assert (suspicion[cancer] >= recall.threshold).mean() == pytest.approx(0.8, abs=0.04)


def test_a_recall_rate_is_kept_even_where_most_studies_tie():
    suspicion = np.array([0.9, 0.1, 0.1, 0.8, *[0.1] * 16])
    for rate, recalled in ((0.1, 1), (0.2, 2), (0.5, 2)):
        recall = Recall(1, 0, 0).recalling(rate, suspicion, np.arange(20) // 2)
        assert (suspicion >= recall.threshold).sum() == recalled


def test_a_few_cancers_that_outrank_everyone_give_no_certainty():
    suspicion = np.linspace(0.01, 0.5, 100)
    recall = Recall.fit(suspicion, Verdicts.of(range(100), np.arange(100) >= 97), 0.9)
    assert recall.p_malignant(suspicion).max() < 0.6
    assert recall.p_malignant(suspicion).sum() == pytest.approx(3, rel=0.02)
