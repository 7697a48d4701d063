import numpy as np
import pytest
from sklearn.metrics import calinski_harabasz_score

from mammospark.learning.pixel_labels import calcified, fit_network, separability

RANDOM = np.random.default_rng(0)
KINDS = np.repeat([0, 1, 2], [600, 300, 12])
# Fat, gland and calcification; the gland has the highest grey level, but no top-hat.
ROWS = np.array([[0.3, 0.01, 0.01, 0.01], [0.8, 0.02, 0.02, 0.01], [0.6, 0.3, 0.1, 0.1]])[KINDS]
ROWS += RANDOM.normal(0, 0.003, ROWS.shape)


def test_in_one_dimension_separability_is_calinski_and_harabaszs_ratio():
    expected = calinski_harabasz_score(ROWS[:, :1], KINDS) * 2 / (len(KINDS) - 3)
    assert separability(ROWS[:, :1], KINDS) == pytest.approx(expected)


def test_separability_does_not_change_with_the_axes():
    assert separability(ROWS @ RANDOM.normal(size=(4, 4)), KINDS) == pytest.approx(separability(ROWS, KINDS))


def test_the_smallest_brightest_group_is_calcification():
    np.testing.assert_array_equal(calcified(ROWS, most_groups=6), KINDS == 2)


def test_a_flat_region_has_none():
    assert not calcified(np.ones((50, 4)), most_groups=6).any()


@pytest.mark.parametrize("hidden", [9, 12])
def test_the_network_has_the_papers_form_and_learns_the_labels(hidden):
    network = fit_network(ROWS[::2], KINDS[::2] == 2, hidden)
    assert [weights.shape for weights in network[-1].coefs_] == [(4, hidden), (hidden, 1)]
    np.testing.assert_array_equal(network.predict(ROWS[1::2]), KINDS[1::2] == 2)
