"""Plots for MLflow runs."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.metrics import roc_curve

from mammospark.learning.froc import RATES, Froc
from mammospark.learning.metrics import share


def _plot(title: str, x: str, y: str) -> tuple[Figure, Axes]:
    # No pyplot: it would keep every figure alive, and look for a screen.
    figure = Figure((5.5, 5.5), dpi=110, layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x, ylabel=y, ylim=(-0.01, 1.01))
    axes.grid(alpha=0.25)
    return figure, axes


def roc_plot(title: str, curves: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> Figure:
    """A curve for each label, from its truth and its scores."""
    figure, axes = _plot(title, "1 - specificity", "sensitivity")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    lines = [axes.plot(*roc_curve(malignant, scores)[:2])[0] for malignant, scores in curves.values()]
    for text in axes.legend(lines, list(curves), loc="lower right", fontsize="small").get_texts():
        text.set_parse_math(False)
    return figure


def calibration_plot(title: str, malignant: ArrayLike, p_malignant: ArrayLike, patients: ArrayLike) -> Figure:
    """The share of cancers in groups of equal size, with its interval, against what the model expected."""
    figure, axes = _plot(title, "mean predicted probability", "share that was malignant")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    rows = pd.DataFrame(
        {"malignant": np.asarray(malignant), "p": np.asarray(p_malignant), "patient": np.asarray(patients)}
    )
    groups = np.clip(len(rows) // 15, 2, 10)
    for _, group in rows.groupby((rows["p"].rank(method="first") - 1) * groups // len(rows)):
        seen = share(group["malignant"], group["patient"])
        axes.vlines(group["p"].mean(), seen.low, seen.high, color="C0")
        axes.plot(group["p"].mean(), seen.value, "o", color="C0")
    return figure


def froc_plot(title: str, froc: Froc) -> Figure:
    figure, axes = _plot(title, "false marks per image", "share of marked lesions found")
    axes.step(*froc.curve(), where="post")
    for rate in RATES:
        found = froc.sensitivity(rate)
        axes.vlines(rate, found.low, found.high, color="C0", alpha=0.5)
    axes.set_xlim(0, RATES[-1] * 1.05)
    return figure
