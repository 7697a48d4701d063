"""A network with one hidden layer, trained by quickprop (Shinde 2003).

The thesis names the method and no more. The update is Fahlman's (1988), with his growth limit; the hidden units are
tanh, and the error is the cross-entropy with a decay on the weights.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from mammospark.learning.binary import BinaryClassifier

VERSION = 1
# A few clean descriptors want little decay, and many noisy image features want much.
GRID = {"decay": [0.3, 3.0, 10.0]}
GROWTH_LIMIT = 1.75

Floats = NDArray[np.float64]


def classifier(*, hidden: Annotated[int, Ge(1)] = 6, epochs: Annotated[int, Ge(1)] = 200) -> QuickpropClassifier:
    return QuickpropClassifier(hidden=hidden, epochs=epochs)


class QuickpropClassifier(BinaryClassifier):
    """`hidden` tanh units and a logistic output, for standardised features.

    `decay` times half the sum of squared weights is added to the summed cross-entropy, as 1 / C is in logistic
    regression. `decision_function` gives the log odds, and `loss_` the mean error of the weights that were kept.
    """

    def __init__(self, hidden: int = 6, decay: float = 3.0, epochs: int = 200, random_state: int | None = 0) -> None:
        self.hidden = hidden
        self.decay = decay
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, positive = self._training_set(X, y)
        inputs = np.column_stack([features, np.ones(len(features))])
        start = np.random.default_rng(self.random_state).uniform(-1, 1, (inputs.shape[1] + 1) * self.hidden + 1)
        self.weights_, self.loss_ = quickprop(
            lambda weights: self._error(weights, inputs, positive), start / np.sqrt(inputs.shape[1]), self.epochs
        )
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        features = self._cases(X)
        first, second = self._layers(self.weights_)
        return np.tanh(features @ first[:-1] + first[-1]) @ second[:-1] + second[-1]

    def predict_proba(self, X: ArrayLike) -> Floats:
        odds = self.decision_function(X)
        return np.column_stack([expit(-odds), expit(odds)])

    def _layers(self, weights: Floats) -> tuple[Floats, Floats]:
        """Views of the hidden layer's weights and the output's. The biases come last in each."""
        return weights[: -self.hidden - 1].reshape(-1, self.hidden), weights[-self.hidden - 1 :]

    def _error(self, weights: Floats, inputs: Floats, positive: NDArray[np.bool_]) -> tuple[float, Floats]:
        """The mean error, and its slope along each weight."""
        first, second = self._layers(weights)
        units = np.tanh(inputs @ first)
        odds = units @ second[:-1] + second[-1]
        miss = expit(odds) - positive
        first_slope = inputs.T @ (miss[:, None] * (1 - units**2)) * second[:-1]
        slope = np.concatenate([first_slope.ravel(), miss @ units, [miss.sum()]])

        decayed = weights.copy()
        for layer in self._layers(decayed):
            layer[-1] = 0
        error = np.logaddexp(0, odds).sum() - odds @ positive + self.decay * (decayed @ decayed) / 2
        return float(error) / len(inputs), (slope + self.decay * decayed) / len(inputs)


def quickprop(
    error: Callable[[Floats], tuple[float, Floats]], weights: Floats, epochs: int, rate: float = 0.3
) -> tuple[Floats, float]:
    """The best weights met in `epochs` steps, and their error. `error` gives the error and its slopes.

    Each weight jumps to the bottom of the parabola through its last two slopes, by at most `GROWTH_LIMIT` times its
    last step. Plain descent at `rate` is added unless the slope has turned. The parabolas ignore each other and can
    overshoot together, so a step that makes things much worse is taken back and descent starts again, more slowly.
    """
    step, last_slope = np.zeros_like(weights), np.zeros_like(weights)
    best, (least, best_slope) = weights, error(weights)
    slope = best_slope
    for _ in range(epochs):
        turned = slope * last_slope < 0
        # Where the slope has hardly eased, the parabola's bottom is far off, or it has none.
        near = turned | (np.abs(slope) < GROWTH_LIMIT / (1 + GROWTH_LIMIT) * np.abs(last_slope))
        growth = np.divide(slope, last_slope - slope, out=np.full_like(slope, GROWTH_LIMIT), where=near)
        step = growth * step - rate * slope * ~turned
        weights, last_slope = weights + step, slope
        loss, slope = error(weights)
        if loss < least:
            best, least, best_slope = weights, loss, slope
        elif not loss <= 1.05 * least:
            weights, slope, step, last_slope, rate = best, best_slope, 0 * step, 0 * slope, rate * 0.8
    return best, least
