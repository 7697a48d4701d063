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
        first, second = (_log_density(*each) for each in zip(weights, means, covariances, strict=True))
        odds = np.einsum("ij,ij->j", (second - first) @ lifted, lifted)
        # Both the posterior and log(1 + exp(odds)) follow from the one exponential, which cannot overflow.
        sizes = np.abs(odds)
        whole = 1 + np.exp(-sizes)
        posterior = 0.5 + np.copysign(1 / whole - 0.5, odds)
        # Products of 512 numbers from 1 to 2 stay in range, and spare a logarithm for each point.
        logarithms = np.log(np.multiply.reduceat(whole, np.arange(0, count, 512))).sum()
        likelihood = np.vdot(first, everything) + (odds.sum() + sizes.sum()) / 2 + logarithms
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


def _log_density(weight: float, mean: NDArray[Any], covariance: NDArray[Any]) -> NDArray[Any]:
    """As the matrix of a quadratic form in a point that ends with a 1."""
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    white = np.column_stack([whitening, -whitening @ mean])
    form = white.T @ white / -2
    form[-1, -1] += np.log(weight) + np.log(np.diag(whitening)).sum() - len(mean) / 2 * np.log(2 * np.pi)
    return form
