"""The report's pictures, each small enough to read on a phone."""

import io
import re
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from sever._common.types import Ints, Mask
from sever._common.words import number
from sever.audit import Audit, GradientPicture

KEPT = "#8795a5"
DEFENDED = "#0072b2"
# Okabe and Ito's colours, which colour-blind readers can tell apart. Later groups share the last.
GROUPS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#5b4a99")

_MAX_KEPT_POINTS = 1200
_MAX_GROUP_POINTS = 200
_OUTERMOST = 20
_BINS = 36


def colour(group: int) -> str:
    return GROUPS[min(group, len(GROUPS) - 1)]


def score_distribution(audit: Audit) -> Markup:
    """Count the rows by score, on a logarithmic scale so that a few suspects show."""
    axes = _axes("Score", "Rows")
    finite = np.isfinite(audit.scores)
    scores = audit.scores[finite] if finite.any() else np.zeros(1)
    low, middle, high = np.quantile(scores, [0.002, 0.5, 0.98])
    # One wild score would squeeze all the others into a single bar.
    top = min(scores.max(), middle + 10 * (high - middle or 1))
    edges = np.linspace(low, max(top, low + 1e-6 * (1 + abs(low))), _BINS + 1)
    if top < scores.max():
        axes.set_xlabel("Score (the last bar holds all higher ones)")
    clipped = np.clip(np.nan_to_num(audit.scores, nan=top), edges[0], edges[-1])
    for rows, label, shade in _series(audit.groups):
        counts = np.maximum(np.histogram(clipped[rows], edges)[0], 0.1)
        axes.stairs(counts, edges, baseline=0.1, fill=True, color=shade, alpha=0.8, label=label)
    axes.set(yscale="log", ylim=(0.6, max(2 * len(audit.scores), 10)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    axes.yaxis.set_minor_locator(NullLocator())
    return _svg(axes, "How many rows have each score")


def top_two_directions(geometry: GradientPicture, groups: Ints) -> Markup:
    """Place a sample of the rows by their gradients."""
    axes = _axes("Strongest direction", "Second direction")
    rng = np.random.default_rng(0)
    for rows, label, shade in _series(groups[geometry.rows]):
        limit, size = (_MAX_KEPT_POINTS, 3) if shade == KEPT else (_MAX_GROUP_POINTS, 4.5)
        points = rng.permutation(geometry.points[rows])
        # The few rows that set the directions must be among those drawn.
        is_drawn = np.arange(len(points)) < limit
        is_drawn[np.argsort(np.hypot(*points.T))[-_OUTERMOST:]] = True
        x, y = points[is_drawn].T
        axes.plot(x, y, "o", ms=size, mew=0, color=shade, alpha=0.65, label=label)
    axes.set(xticks=[], yticks=[])
    return _svg(axes, "The rows on the top two gradient directions")


def spectrum(geometry: GradientPicture, has_suspects: bool) -> Markup:
    """Show the gradients' spread along their top directions, with the suspects and without."""
    axes = _axes("Direction, strongest first", "Spread of the pulls")
    lines = [(geometry.spectrum_before, "All rows", GROUPS[0] if has_suspects else KEPT)]
    if has_suspects:
        lines.append((geometry.spectrum_after, "Kept rows", KEPT))
    for values, label, shade in lines:
        axes.plot(np.arange(len(values)) + 1, values, "o-", ms=4, color=shade, label=label)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    return _svg(axes, "The gradients' spectrum before and after")


def stress_curve(trials: pd.DataFrame, top: float, classify: bool) -> Markup:
    """Plot one attack's held-out error against the share of planted rows."""
    axes = _axes("Planted rows", "Misclassified" if classify else "Average miss")
    axes.plot(trials["share"], trials["undefended"], "o-", color=GROUPS[0], label="Undefended")
    axes.plot(trials["share"], trials["defended"], "s-", ms=5, color=DEFENDED, label="With Sever")
    axes.set_ylim(0, 1.08 * top or 1)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    spell = PercentFormatter(1) if classify else FuncFormatter(lambda value, _: number(value))
    axes.yaxis.set_major_formatter(spell)
    return _svg(axes, f"Held-out error: {trials['attack'].iloc[0]}")


def _series(groups: Ints) -> Iterator[tuple[Mask, str, str]]:
    """Yield the rows, label and colour of the kept rows and then of each group."""
    last = len(GROUPS) - 1
    merged = np.minimum(groups, last)
    for group in np.unique(merged):
        label = "Other groups" if group == last < groups.max() else f"Group {group}"
        yield (merged == group, *(("Kept", KEPT) if group < 0 else (label, colour(group))))


def _axes(x: str, y: str) -> Axes:
    axes = Figure(figsize=(3.9, 3.0), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return axes


def _svg(axes: Axes, title: str) -> Markup:
    figure: Any = axes.figure
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9, columnspacing=1)
    file = io.StringIO()
    # The salt keeps the pictures' ids apart on one page, and the same from run to run.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": title}):
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", metadata=blank, transparent=True)
    box, body = re.findall(r'(?s)<svg [^>]*viewBox="([^"]*)"[^>]*>(.*)', file.getvalue())[0]
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    return Markup('<svg role="img" aria-label="{}" viewBox="{}">').format(title, box) + Markup(body)
