"""A small network that tells lesions from the other candidates of a detector.

Its output is smooth in its input, which a forest's is not. It is written in numpy for the sake of dropout and of
drawing the hard negatives anew in every round, which scikit-learn's perceptron has neither of.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float32]

WIDTH = 96
ROUNDS, STEPS, BATCH = 8, 120, 256
RATE, DECAY = 0.004, 2.0
NOISE, DROPOUT = 0.7, 0.3
_EMPHASIS = 4.0
"""A lesion weighs as much as this many negatives in training; the offset takes that out again."""
_LIMIT = 4.0
"""Standard deviations at which a feature is cut off, so that a strange one cannot decide alone."""


@dataclass(frozen=True, eq=False)
class Ranker:
    mean: Floats
    deviation: Floats
    weights: list[Floats]
    offset: float

    def __call__(self, features: Floats) -> Floats:
        """The log odds that each row is a lesion."""
        return _log_odds(self.weights, self.standardised(features)) + np.float32(self.offset)

    def standardised(self, features: Floats) -> Floats:
        return np.clip((features - self.mean) / self.deviation, -_LIMIT, _LIMIT)

    @classmethod
    def fit(cls, features: Floats, positive: NDArray[np.bool_]) -> Ranker:
        """A quarter of each batch is lesions. The rest is drawn mostly from the negatives that now score highest."""
        random = np.random.default_rng(0)
        columns = features.shape[1]
        shapes = (columns, WIDTH), (WIDTH,), (WIDTH,), (1,)
        spreads = 0.5 * columns**-0.5, 0, 0.5 * WIDTH**-0.5, 0
        weights = [random.normal(0, s, shape).astype(np.float32) for s, shape in zip(spreads, shapes, strict=True)]
        ranker = cls(features.mean(axis=0), features.std(axis=0) + np.float32(1e-3), weights, 0.0)
        lesions, others = ranker.standardised(features[positive]), ranker.standardised(features[~positive])
        labels = (np.arange(BATCH) < BATCH // 4).astype(np.float32)
        # Drawing noise afresh would cost more than all the rest.
        noise = NOISE * random.standard_normal((16 * BATCH, columns), np.float32)
        kept = np.asarray((random.random((16 * BATCH, WIDTH)) > DROPOUT) / np.float32(1 - DROPOUT), np.float32)
        optimiser = _Adam(weights)
        for _ in range(ROUNDS):
            chance = expit(_log_odds(weights, others)).astype(np.float64) + 0.02
            chance /= chance.sum()
            for drawn in random.choice(len(others), (STEPS, BATCH - BATCH // 4), p=chance):
                rows = np.r_[lesions[random.integers(len(lesions), size=BATCH // 4)], others[drawn]]
                shares = np.r_[
                    np.full(BATCH // 4, 4 / BATCH), 1 / (_EMPHASIS * len(lesions) * len(drawn) * chance[drawn])
                ]
                first, second = random.integers(15 * BATCH, size=2)
                rows += noise[first : first + BATCH]
                optimiser.step(_slopes(weights, rows, labels, shares.astype(np.float32), kept[second : second + BATCH]))
        return cls(ranker.mean, ranker.deviation, weights, -float(np.log(_EMPHASIS)))


def _log_odds(weights: list[Floats], rows: Floats) -> Floats:
    hidden, hidden_bias, output, output_bias = weights
    return np.maximum(rows @ hidden + hidden_bias, 0) @ output + output_bias


def _slopes(weights: list[Floats], rows: Floats, labels: Floats, shares: Floats, kept: Floats) -> list[Floats]:
    """Of the weighted cross-entropy, with each hidden unit multiplied by `kept`."""
    hidden, hidden_bias, output, output_bias = weights
    units = rows @ hidden + hidden_bias
    gate = (units > 0) * kept
    units *= gate
    error = (expit(units @ output + output_bias) - labels) * shares
    back = gate * error[:, None] * output
    return [rows.T @ back, back.sum(axis=0), error @ units, error.sum(keepdims=True)]


class _Adam:
    """With decoupled weight decay, and a rate that falls to 0."""

    def __init__(self, weights: list[Floats]) -> None:
        self.weights, self.steps = weights, 0
        self.moments = [np.zeros((2, *part.shape), np.float32) for part in weights]

    def step(self, slopes: list[Floats]) -> None:
        self.steps += 1
        rate = RATE * min(self.steps / 20, 1 - self.steps / (ROUNDS * STEPS))
        for part, (mean, square), slope in zip(self.weights, self.moments, slopes, strict=True):
            mean += 0.1 * (slope - mean)
            square += max(0.01, 1 / self.steps) * (slope * slope - square)
            part -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * part)
