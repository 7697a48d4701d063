"""From a breast's suspicion to its chance of cancer in one population, and to a recall."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

from mammospark.learning.calibration import Values, log_odds, threshold_for
from mammospark.learning.suspicion import Index, Verdicts


@dataclass(frozen=True)
class Recall:
    """A line on the log odds of suspicion, and the least suspicion that is recalled."""

    slope: float
    intercept: float
    threshold: float

    def log_odds(self, suspicion: Values) -> Values:
        return self.slope * log_odds(suspicion) + self.intercept

    def p_malignant(self, suspicion: Values) -> Values:
        return expit(self.log_odds(suspicion))

    @classmethod
    def fit(cls, suspicion: Values, cases: Verdicts, sensitivity: float, prevalence: float | None = None) -> Recall:
        """A `prevalence` weights the cases, for a sample that holds more cancers than its population."""
        cancer, odds = cases.cancer, log_odds(suspicion)
        share = cancer.sum() / len(odds)
        wanted = prevalence or share
        weights = np.where(cancer, wanted / share, (1 - wanted) / (1 - share))

        def loss(line: Values) -> float:
            # Without the pull, a few cancers that happen to outrank all other breasts would give certainty.
            return cases.loss(line[0] * odds + line[1], weights) + weights.min() * (line[0] - 1) ** 2 / 2

        start = [1.0, float(logit(wanted) - odds.mean())]
        slope, intercept = minimize(loss, start, bounds=[(0.01, 10), (None, None)]).x
        return cls(float(slope), float(intercept), threshold_for(cases.most(suspicion)[cancer], sensitivity))

    @classmethod
    def matching(cls, suspicion: Values, slope: float, prevalence: float, sensitivity: float) -> Recall:
        """With no outcomes: these breasts get the stated mean, and those recalled hold that share of its cancers.

        >>> suspicion = np.linspace(0.01, 0.9, 500)
        >>> float(Recall.matching(suspicion, 1.0, 0.01, 0.9).p_malignant(suspicion).mean().round(6))
        0.01
        """
        odds = slope * log_odds(suspicion)
        intercept = float(brentq(lambda shift: expit(odds + shift).mean() - prevalence, -500, 500))
        ranked = np.sort(suspicion)[::-1]
        found = np.cumsum(cls(slope, intercept, 0).p_malignant(ranked))
        return cls(slope, intercept, float(ranked[np.searchsorted(found, sensitivity * found[-1])]))

    def recalling(self, rate: float, suspicion: Values, studies: Index) -> Recall:
        """With the lowest threshold that recalls at most this share of the studies."""
        most = np.full(studies.max() + 1, -np.inf)
        np.maximum.at(most, studies, suspicion)
        spared = np.sort(most)[::-1][min(int(rate * len(most) + 1e-9), len(most) - 1)]
        return replace(self, threshold=float(np.nextafter(spared, 1)))
