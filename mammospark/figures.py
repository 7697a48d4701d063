"""Plots for MLflow runs, and pictures of findings."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import roc_curve

from mammospark.imaging.overview import overview
from mammospark.imaging.patches import cut
from mammospark.learning.froc import RATES, Froc
from mammospark.learning.metrics import share
from mammospark.records import Box, Finding, Frame, Mark

_COLOURS = {"marked": "#56b4e9", "detected": "#ffb000"}


class Picture(Figure):
    """A notebook shows it without pyplot, which would keep every figure alive, and look for a screen."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def _plot(title: str, x: str, y: str) -> tuple[Figure, Axes]:
    figure = Picture((5.5, 5.5), dpi=110, layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x, ylabel=y, ylim=(-0.01, 1.01))
    axes.grid(alpha=0.25)
    return figure, axes


def roc_plot(
    title: str, curves: Mapping[str, tuple[ArrayLike, ArrayLike]], threshold: tuple[float, float] | None = None
) -> Figure:
    """A curve for each label, from its truth and its scores. `threshold` is the point at which the model works."""
    figure, axes = _plot(title, "1 - specificity", "sensitivity")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    lines = [axes.plot(*roc_curve(malignant, scores)[:2])[0] for malignant, scores in curves.values()]
    labels = list(curves)
    if threshold is not None:
        lines += axes.plot(*threshold, "o", color="C3")
        labels.append(f"at the threshold: sensitivity {threshold[1]:.2f}, specificity {1 - threshold[0]:.2f}")
    for text in axes.legend(lines, labels, loc="lower right", fontsize="small").get_texts():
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
    top = 0.01
    for _, group in rows.groupby((rows["p"].rank(method="first") - 1) * groups // len(rows)):
        seen = share(group["malignant"], group["patient"])
        axes.vlines(group["p"].mean(), seen.low, seen.high, color="C0")
        axes.plot(group["p"].mean(), seen.value, "o", color="C0")
        top = max(top, seen.high, group["p"].mean())
    if top < 0.5:  # as in screening, where all would lie in one corner
        axes.set(xlim=(-0.01 * top, 1.1 * top), ylim=(-0.01 * top, 1.1 * top))
    axes.legend(axes.lines[:2], ["perfect", f"{groups} groups of equal size, with 95% intervals"], fontsize="small")
    return figure


def froc_plot(title: str, froc: Froc) -> Figure:
    figure, axes = _plot(title, "false marks per image", "share of marked lesions found")
    false, found = froc.curve()
    axes.step([*false, max(false[-1], RATES[-1])], [*found, found[-1]], where="post")
    for rate in RATES:
        seen = froc.sensitivity(rate)
        axes.vlines(rate, seen.low, seen.high, color="C0", alpha=0.5)
        axes.annotate(f"{seen.value:.2f}", (rate, seen.low), (0, -11), textcoords="offset points", ha="center")
    axes.set_xlim(0, RATES[-1] * 1.05)
    return figure


def gallery(title: str, groups: Mapping[str, Sequence[tuple[NDArray[Any], Box, str]]], across: int = 4) -> Figure:
    """Under each heading: crops, each with its box and caption."""
    rows = [-(-len(crops) // across) for crops in groups.values()]
    figure = Picture((2.2 * across, 2.6 * sum(rows) + 0.4 * len(rows) + 0.4), dpi=100, layout="constrained")
    figure.suptitle(title, fontweight="bold")
    panels = figure.subfigures(len(rows), height_ratios=[count + 0.15 for count in rows], squeeze=False)
    for panel, count, (heading, crops) in zip(panels.flat, rows, groups.items(), strict=True):
        panel.suptitle(heading)
        grid = panel.add_gridspec(count, across)
        for place, (pixels, box, caption) in enumerate(crops):
            axes = panel.add_subplot(grid[place], xticks=[], yticks=[])
            _show(axes, pixels, Box(0, 0, *pixels.shape[::-1]))
            _frame(axes, box, _COLOURS["marked"])
            axes.set_xlabel(caption, fontsize="small")
    return figure


def findings_plot(title: str, frame: Frame, findings: Sequence[Finding], captions: Sequence[str]) -> Figure:
    """The frame with its findings numbered, and each of them from close by, in the frame's pixel coordinates."""
    columns = -(-len(findings) // 2)
    figure = Picture((5 + 2.8 * columns, 6), dpi=100, layout="constrained")
    grid = figure.add_gridspec(2, 1 + columns, width_ratios=[1.8] + [1] * columns)
    aspect = frame.spacing.row_mm / frame.spacing.column_mm if frame.spacing else 1
    whole = figure.add_subplot(grid[:, 0])
    whole.set_title(title, parse_math=False)
    _show(whole, overview(frame), Box(0, 0, *frame.shape[::-1]), aspect, stretch=False)
    for number, (finding, caption) in enumerate(zip(findings, captions, strict=True)):
        colour, box = _COLOURS[finding.origin], finding.box
        _frame(whole, box, colour)
        whole.annotate(str(number), (box.x, box.y), (0, 3), textcoords="offset points", color=colour)
        piece = cut(frame, Mark(box), context=0.5, longest_side=256)
        close = figure.add_subplot(grid[number % 2, 1 + number // 2], xticks=[], yticks=[])
        _show(close, piece.patch.pixels, piece.window, aspect)
        close.fill(*finding.outline.T, fill=False, edgecolor=colour, linewidth=1)
        close.set_title(caption, fontsize="small")
    return figure


def _show(axes: Axes, pixels: NDArray[Any], window: Box, aspect: float = 1, stretch: bool = True) -> None:
    low, high = np.percentile(pixels[pixels > 0], [0.5, 99.8]) if stretch and pixels.any() else (0, 1)
    left, top = window.x - 0.5, window.y - 0.5
    extent = left, left + window.width, top + window.height, top
    axes.imshow(pixels, cmap="gray", vmin=low, vmax=high, extent=extent, aspect=aspect)
    axes.autoscale(False)


def _frame(axes: Axes, box: Box, colour: str) -> None:
    axes.add_patch(Rectangle((box.x - 0.5, box.y - 0.5), box.width, box.height, fill=False, color=colour, lw=0.8))
