import numpy as np
import pytest

from benchmarks.speed.plain import mixture as peer
from mammospark.imaging.mixture import second_class_posterior


def clouds(size):
    random = np.random.default_rng(size)
    first, second = (random.normal(size=(count, size)) @ random.normal(size=(size, size)) for count in (600, 300))
    return np.vstack([first, second + 3]), random.normal(size=(2, size))


@pytest.mark.parametrize("size", [1, 2, 22])
@pytest.mark.parametrize("tolerance", [1e-2, 1e-5])
def test_it_follows_scikit_learns_mixture_and_stops_at_the_first_small_rise(size, tolerance):
    points, means = clouds(size)
    posterior, steps = second_class_posterior(points.T, means, tolerance)
    np.testing.assert_allclose(posterior, peer(points, means, steps).predict_proba(points)[:, 1], atol=1e-6)

    likelihoods = np.array(peer(points, means, steps + 1).lower_bounds_)
    rises = np.diff(likelihoods) / np.abs(likelihoods[:-1])
    assert rises[-1] < tolerance <= rises[:-1].min()


def test_two_values_make_two_certain_classes():
    posterior, _ = second_class_posterior(np.array([[-1.0, -1, 1, 1]]), np.array([[-0.5], [0.5]]), 1e-4)
    np.testing.assert_allclose(posterior, [0, 0, 1, 1], atol=1e-9)
