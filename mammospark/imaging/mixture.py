"""Expectation maximisation for a mixture of two Gaussians with full covariance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

RIDGE = 1e-4
"""Added to each variance, so that a class of equal pixels, such as a saturated patch, keeps a density."""
MOST_STEPS = 100


def second_class_posterior(points: NDArray[Any], means: NDArray[Any], tolerance: float) -> tuple[NDArray[Any], int]:
    """Each point's posterior for the second class, and the number of updates. `points` is features x points.

    The classes start with equal weights, these two means and identity covariances. Updates stop when the log
    likelihood rises by less than `tolerance` times its size.
    """
    size, count = points.shape
    # With a row of ones, one product gives a class's weight, mean and second moments together.
    lifted = np.vstack([points, np.ones(count)])
    everything = lifted @ lifted.T
    weights, covariances = np.full(2, 0.5), np.stack([np.eye(size)] * 2)
    previous = -np.inf
    for steps in range(MOST_STEPS + 1):
        first, second = (_log_density(lifted, *each) for each in zip(weights, means, covariances, strict=True))
        # Both the posterior and log(exp(first) + exp(second)) follow from the one exponential, which cannot overflow.
        lesser = np.exp(-np.abs(second - first))
        posterior = np.where(second > first, 1, lesser) / (1 + lesser)
        likelihood = np.maximum(first, second).sum() + np.log1p(lesser).sum()
        vanished = not 1 <= posterior.sum() <= count - 1
        if likelihood - previous < tolerance * abs(previous) or vanished or steps == MOST_STEPS:
            break
        previous = likelihood
        own = (lifted * posterior) @ lifted.T
        moments = np.stack([everything - own, own])
        weights = moments[:, -1, -1] / count
        moments = moments / moments[:, -1:, -1:]
        means = moments[:, -1, :-1]
        covariances = moments[:, :-1, :-1] - means[:, :, None] * means[:, None, :] + RIDGE * np.eye(size)
    return posterior, steps


def _log_density(lifted: NDArray[Any], weight: float, mean: NDArray[Any], covariance: NDArray[Any]) -> NDArray[Any]:
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    white = np.column_stack([whitening, -whitening @ mean]) @ lifted
    constant = np.log(weight) + np.log(np.diag(whitening)).sum() - len(mean) / 2 * np.log(2 * np.pi)
    return constant - np.einsum("ij,ij->j", white, white) / 2
