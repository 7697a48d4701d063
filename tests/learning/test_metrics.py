import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score, roc_curve

from mammospark.learning import metrics
from mammospark.learning.calibration import Calibration, ViewPooling, logistic_fit, threshold_for
from mammospark.learning.froc import Froc, Search
from mammospark.records import Box, Detection


def sample(seed, size=200):
    random = np.random.default_rng(seed)
    odds = random.normal(0, 2, size)
    return random.random(size) < expit(odds), odds, random


@given(st.integers(0, 1000))
def test_weighted_statistics_agree_with_scikit_learn(seed):
    truth, odds, random = sample(seed)
    scores, weights = odds.round(), random.integers(0, 4, len(odds)).astype(float)
    assert metrics.auc_of(truth, scores)(weights) == pytest.approx(roc_auc_score(truth, scores, sample_weight=weights))
    false, true, _ = roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    assert metrics.specificity_at(0.9, truth, scores)(weights) == pytest.approx(1 - false[true >= 0.9 - 1e-9].min())
    fitted = LogisticRegression(C=1e12, tol=1e-10).fit(odds[:, None], truth, weights)
    assert logistic_fit(odds, truth, weights) == pytest.approx((fitted.coef_[0, 0], fitted.intercept_[0]), abs=1e-4)


@given(st.integers(0, 1000))
def test_kappa_agrees_with_scikit_learn(seed):
    first, second, weights = np.random.default_rng(seed).integers(1, 5, (3, 60))
    expected = cohen_kappa_score(first, second, labels=[1, 2, 3, 4], weights="linear", sample_weight=weights)
    assert metrics.kappa_of(first, second)(weights.astype(float)) == pytest.approx(expected)


def test_an_interval_has_the_binomial_width_and_more_views_of_the_same_patients_do_not_narrow_it():
    right = np.arange(400) < 300
    once, exact = metrics.share(right, np.arange(400)), binomtest(300, 400).proportion_ci()
    assert (once.low, once.high) == pytest.approx((exact.low, exact.high), abs=0.006)
    assert metrics.share(np.repeat(right, 4), np.repeat(np.arange(400), 4)) == once


def test_one_patient_never_gives_an_interval_of_no_width():
    half = metrics.share([True, False], ["p", "p"])
    assert half.low < 0.01
    assert half.high > 0.99


def test_a_paired_difference_sees_what_two_intervals_hide():
    truth, odds, random = sample(0, 600)
    worse, patients = odds + random.normal(0, 1, 600), np.arange(600)
    assert metrics.auc(truth, odds, patients).low < metrics.auc(truth, worse, patients).high
    assert metrics.auc_difference(truth, odds, worse, patients).low > 0


def test_overconfidence_shows_as_a_slope_below_one():
    truth, odds, _ = sample(1, 2000)
    slope = metrics.diagnostic_metrics(truth, expit(2 * odds), odds > 0, np.arange(2000))["calibration_slope"]
    assert slope.low < 0.5 < slope.high < 0.6


def test_calibration_recovers_the_true_probabilities_and_never_reverses_a_ranking():
    truth, odds, _ = sample(2, 5000)
    np.testing.assert_allclose(Calibration.fit(odds / 7 + 3, truth, 0.9)(odds / 7 + 3), expit(odds), atol=0.03)
    backwards = Calibration.fit(-odds, truth, 0.9)
    assert backwards.slope > 0
    np.testing.assert_allclose(backwards(-odds), truth.mean(), atol=0.01)


def test_a_threshold_keeps_its_sensitivity_on_new_cancers():
    random = np.random.default_rng(0)
    assert np.mean([1 - threshold_for(random.random(59), 0.95) for _ in range(2000)]) == pytest.approx(0.95, abs=0.002)


def test_independent_views_add_up_and_repeated_ones_do_not():
    random = np.random.default_rng(0)
    truth, views = random.random(4000) < 0.5, np.full(4000, 2)
    # For two unit Gaussians one apart, a measurement's log odds are the measurement itself.
    first, second = random.normal(truth - 0.5, 1, (2, 4000))
    assert ViewPooling.fit((first + second) / 2, views, truth).correlation == pytest.approx(0.4)
    assert ViewPooling.fit(first, views, truth).correlation > 0.85


def test_a_froc_curve_worked_by_hand():
    def at(x, confidence):
        return Detection(Box(x, 0, 2, 2), "mass", confidence)

    lesion, other = Box(0, 0, 10, 10), Box(50, 0, 10, 10)
    froc = Froc(
        [
            Search("a", [lesion], [at(2, 0.9), at(4, 0.8), at(30, 0.7)]),
            Search("b", [lesion], [at(2, 0.4), at(52, 0.95)], ignored=[other]),
            Search("c", [lesion], []),
            Search("d", [], [at(30, 0.5)]),
        ]
    )
    assert [froc.sensitivity(rate).value for rate in (0.25, 0.5, 4)] == pytest.approx([1 / 3, 2 / 3, 2 / 3])
    assert [froc.threshold(rate) for rate in (0.25, 0.5)] == [0.7, 0.4]
