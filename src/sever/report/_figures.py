"""The report's pictures, each small enough to read on a phone."""

import io
import re
from collections.abc import Callable, Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from sever._common.types import Ints, Mask
from sever._common.words import number, percent, signed
from sever.audit import Audit, GradientPicture, Group, SourceTable

KEPT = "#8795a5"
DEFENDED = "#0072b2"
# Okabe and Ito's colours, which colour-blind readers can tell apart. Later groups share the last.
GROUPS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#5b4a99")
REVIEW = "#e69f00"

_MAX_KEPT_POINTS = 1200
_MAX_GROUP_POINTS = 200
_OUTERMOST = 20
_BINS = 36
_SPOTS = 50


def colour(group: Group) -> str:
    return REVIEW if group.for_review else GROUPS[min(group.number, len(GROUPS) - 1)]


def score_distribution(audit: Audit) -> Markup:
    """Count the rows by score, on a logarithmic scale so that a few suspects show."""
    axes = _axes("Score", "Rows")
    finite = np.isfinite(audit.scores) & ~audit.excluded
    scores = audit.scores[finite] if finite.any() else np.zeros(1)
    low, middle, high = np.quantile(scores, [0.002, 0.5, 0.98])
    # One wild score would squeeze all the others into a single bar.
    top = min(scores.max(), middle + 10 * (high - middle or 1))
    edges = np.linspace(low, max(top, low + 1e-6 * (1 + abs(low))), _BINS + 1)
    if top < scores.max():
        axes.set_xlabel("Score (the last bar holds all higher ones)")
    clipped = np.clip(np.nan_to_num(audit.scores, nan=top), edges[0], edges[-1])
    for rows, label, shade in _series(audit, slice(None)):
        counts = np.maximum(np.histogram(clipped[rows], edges)[0], 0.1)
        axes.stairs(counts, edges, baseline=0.1, fill=True, color=shade, alpha=0.8, label=label)
    axes.set(yscale="log", ylim=(0.6, max(2 * len(audit.scores), 10)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    axes.yaxis.set_minor_locator(NullLocator())
    return _svg(axes, "How many rows have each score")


def top_two_directions(picture: GradientPicture, audit: Audit) -> Markup:
    """Place a sample of the rows by their gradients."""
    axes = _axes("Strongest direction", "Second direction")
    rng = np.random.default_rng(0)
    for rows, label, shade in _series(audit, picture.rows):
        limit, size = (_MAX_KEPT_POINTS, 3) if shade == KEPT else (_MAX_GROUP_POINTS, 4.5)
        points = rng.permutation(picture.points[rows])
        # The few rows that set the directions must be among those drawn.
        is_drawn = np.arange(len(points)) < limit
        is_drawn[np.argsort(np.hypot(*points.T))[-_OUTERMOST:]] = True
        x, y = points[is_drawn].T
        axes.plot(x, y, "o", ms=size, mew=0, color=shade, alpha=0.65, label=label)
    axes.set(xticks=[], yticks=[])
    return _svg(axes, "The rows on the top two gradient directions")


def spectrum(picture: GradientPicture, has_suspects: bool) -> Markup:
    """Show the gradients' spread along their top directions, with the suspects and without."""
    axes = _axes("Direction, strongest first", "Spread of the pulls")
    lines = [(picture.spectrum_before, "All rows", GROUPS[0] if has_suspects else KEPT)]
    if has_suspects:
        lines.append((picture.spectrum_after, "Kept rows", KEPT))
    for values, label, shade in lines:
        axes.plot(np.arange(len(values)) + 1, values, "o-", ms=4, color=shade, label=label)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    return _svg(axes, "The gradients' spectrum before and after")


def speller(sources: SourceTable) -> Callable[[float], str]:
    """How to write the sources' measure."""
    if sources.measure == "ratio":
        return _ratio
    return percent if sources.measure == "disagreement" else signed


def _ratio(ratio: float) -> str:
    if not 0.5 < ratio < 2:
        return f"{number(ratio, 2)} times"
    return f"{ratio - 1:+z.1%}" if abs(ratio - 1) < 0.1 else f"{ratio - 1:+.0%}"


def funnel(sources: SourceTable) -> Markup:
    """Plot every source's measure against its size, in a picture whose size has a bound."""
    axes = _axes("Rows", "Disagreement" if sources.measure == "disagreement" else "Bias")
    table = sources.table[np.isfinite(sources.table["estimate"])]
    is_ratio = sources.measure == "ratio"
    heights = np.log(table["estimate"]) if is_ratio else table["estimate"]
    # A few tiny sources with one wild row each would flatten all the others; they go to the edge.
    ends = pd.concat([heights.quantile([0.01, 0.99]), heights[table["stands_out"]]])
    points = pd.DataFrame({"x": np.log(table["n_rows"]), "y": heights.clip(ends.min(), ends.max())})
    # Sources that would fall on the same spot are drawn once.
    spots = (points / (points.max() - points.min()).replace(0, 1) * _SPOTS).round()
    is_drawn = ~spots.assign(odd=table["stands_out"]).duplicated()
    for odd, label, shade in [(False, "Sources", KEPT), (True, "Stand out", GROUPS[0])]:
        if len(some := points[is_drawn & (table["stands_out"] == odd)]):
            x, y = np.exp(some["x"]), some["y"]
            axes.plot(x, y, "o", ms=5 if odd else 3.5, mew=0, color=shade, alpha=0.75, label=label)
    axes.axhline(0 if is_ratio else sources.usual, color=KEPT, linewidth=0.8)
    axes.set_xscale("log")
    wide = table["n_rows"].max() > 50 * table["n_rows"].min()
    axes.xaxis.set_major_locator(LogLocator(subs=[1] if wide else [1, 2, 5]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    spell = speller(sources)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: spell(np.exp(y) if is_ratio else y)))
    return _svg(axes, f"{len(table):,} sources by size and {sources.measure}")


def stress_curve(trials: pd.DataFrame, top: float, classify: bool) -> Markup:
    """Plot one attack's held-out error against the share of planted rows."""
    error = "Misclassified" if classify else "Average miss"
    axes = _axes("Planted rows", error + ", with the trigger" * bool(trials["triggered"].any()))
    axes.plot(trials["share"], trials["undefended"], "o-", color=GROUPS[0], label="Undefended")
    axes.plot(trials["share"], trials["defended"], "s-", ms=5, color=DEFENDED, label="With Sever")
    axes.set_ylim(0, 1.08 * top or 1)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    spell = PercentFormatter(1) if classify else FuncFormatter(lambda value, _: number(value))
    axes.yaxis.set_major_formatter(spell)
    return _svg(axes, f"Held-out error: {trials['attack'].iloc[0]}")


def _series(audit: Audit, rows: Ints | slice) -> Iterator[tuple[Mask, str, str]]:
    """Split these rows into the unflagged, those for review and each group of suspects."""
    groups, review, last = audit.groups[rows], audit.review[rows], len(GROUPS) - 1
    merged = np.where(audit.excluded[rows], -1, np.minimum(groups, last))
    series = [((groups < 0) & ~review, "Unflagged", KEPT), (review, "For review", REVIEW)]
    for group, shade in enumerate(GROUPS):
        is_mixed = np.any(groups[merged == group] > last)
        series.append((merged == group, "Other groups" if is_mixed else f"Group {group}", shade))
    return (one for one in series if one[0].any())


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
