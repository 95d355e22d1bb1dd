"""The paper's Figures 2 to 9, each as a table of points and a picture of that table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sever._common.files import atomic_write
from sever.experiments._cases import Experiment, Scenario
from sever.experiments._defences import Trial

_STYLES: dict[str, dict[str, Any]] = {
    "uncorrupted": {"color": "black", "linestyle": ":"},
    "noDefense": {"color": "#888888", "linestyle": "--"},
    "l2": {"color": "#56b4e9", "marker": "v"},
    "loss": {"color": "#e69f00", "marker": "s"},
    "gradient": {"color": "#8c564b", "marker": "x"},
    "gradientCentered": {"color": "#cc79a7", "marker": "^"},
    "ransac": {"color": "#009e73", "marker": "D", "label": "RANSAC"},
    "sever": {"color": "#0050a0", "marker": "o", "linewidth": 2.2, "label": "Sever"},
    "adaptive": {
        "color": "#d02020",
        "linestyle": "--",
        "linewidth": 1.8,
        "label": "Sever, default",
    },
}


class _Panel(NamedTuple):
    """Error against eps under one named attack, or under the worst for one defence at each eps."""

    title: str
    experiment: Experiment
    attack: str | None = None
    worst_for: str | None = None


_RIDGE = [
    _Panel("Synthetic", "ridge-synthetic", "tuned"),
    _Panel("QSAR, s = 8", "ridge-qsar", "s8"),
    _Panel("QSAR, s = 3 (aimed at Sever)", "ridge-qsar", "s3"),
]
_SYNTHETIC = [
    _Panel("Synthetic, worst attack for loss", "svm-synthetic", worst_for="loss"),
    _Panel("Synthetic, worst attack for Sever", "svm-synthetic", worst_for="sever"),
]
_ENRON = [
    _Panel("Enron, worst for gradientCentered", "svm-enron", worst_for="gradientCentered"),
    _Panel("Enron, worst for loss", "svm-enron", worst_for="loss"),
    _Panel("Enron, worst for Sever", "svm-enron", worst_for="sever"),
    _Panel("Enron, worst for the default", "svm-enron", worst_for="adaptive"),
]
_ALWAYS = ["uncorrupted", "sever", "adaptive"]
_CURVES = {
    2: (_RIDGE, [*_ALWAYS, "l2", "loss", "gradientCentered", "ransac"]),
    4: (_SYNTHETIC, [*_ALWAYS, "loss"]),
    5: (_ENRON, [*_ALWAYS, "loss", "gradient", "gradientCentered"]),
    7: ([*_RIDGE, _Panel("QSAR, s = 1", "ridge-qsar", "s1")], list(_STYLES)),
    8: (_SYNTHETIC, list(_STYLES)),
    9: (_ENRON, list(_STYLES)),
}

# A histogram is a title, a case, a score, and the rounds of removal that come before it.
_QSAR, _HIDDEN = Scenario("ridge-qsar", 0.1, "s8"), Scenario("svm-enron", 0.03, "plain-29")
_HISTOGRAMS = {
    3: [
        ("l2 on QSAR", _QSAR, "l2", 0),
        ("loss on synthetic data", Scenario("ridge-synthetic", 0.1, "tuned"), "loss", 0),
        *((f"Sever on QSAR, round {after + 1}", _QSAR, "sever", after) for after in range(2)),
    ],
    6: [(f"Sever on Enron, round {after + 1}", _HIDDEN, "sever", after) for after in range(3)],
}


def write_figures(errors: pd.DataFrame, out: Path) -> None:
    """Write ``figureN.csv`` and ``figureN.png`` for each figure that these results cover."""
    ran, defended = set(errors["experiment"]), {None, *errors["defence"]}
    for number, (panels, defences) in _CURVES.items():
        covered = [p for p in panels if p.experiment in ran and p.worst_for in defended]
        parts = [_curves(errors, panel, defences) for panel in covered]
        if parts:
            _write(pd.concat(parts), _draw_curves, out / f"figure{number}")
    for number, histograms in _HISTOGRAMS.items():
        parts = list(_histograms([h for h in histograms if h[1].experiment in ran]))
        if parts:
            _write(pd.concat(parts), _draw_histogram, out / f"figure{number}")


def by_attack(errors: pd.DataFrame, experiment: Experiment) -> pd.DataFrame:
    """A row per (eps, attack) and a column per defence, holding the median over the seeds."""
    rows = errors[errors["experiment"] == experiment]
    return rows.pivot_table("error", ["eps", "attack"], "defence", aggfunc="median")


def _curves(errors: pd.DataFrame, panel: _Panel, defences: list[str]) -> pd.DataFrame:
    table = by_attack(errors, panel.experiment)
    if panel.worst_for is None:
        table = table[table.index.get_level_values("attack").isin(["none", panel.attack])]
    else:
        table = table.loc[table.groupby("eps")[panel.worst_for].idxmax()]
    table = table.assign(uncorrupted=table.loc[(0.0, "none"), "noDefense"])
    table = table[[name for name in _STYLES if name in defences and name in table]].reset_index()
    table.insert(0, "panel", panel.title)
    return table


def _histograms(histograms: list[tuple[str, Scenario, str, int]]) -> Iterator[pd.DataFrame]:
    trials = {case: Trial(case) for case in {case for _, case, _, _ in histograms}}
    for title, case, defence, after in histograms:
        scores, planted = trials[case].scores(defence, after)
        # The squared scores are shown by their root, or the bulk would fill a single bar.
        sizes = scores if defence == "l2" else np.sqrt(scores)
        top = max(np.quantile(sizes, 0.995), sizes[planted].max(initial=0))
        edges, sizes = np.linspace(0, top, 51), np.minimum(sizes, top)
        yield pd.DataFrame(
            {
                "panel": title,
                "axis": "score" if defence == "l2" else "square root of the score",
                "low": edges[:-1],
                "high": edges[1:],
                "clean": np.histogram(sizes[~planted], edges)[0],
                "planted": np.histogram(sizes[planted], edges)[0],
            }
        )


def _draw_curves(axes: Any, points: pd.DataFrame) -> None:
    for name, style in _STYLES.items():
        if name in points:
            axes.plot(points["eps"], points[name], **{"label": name, "markersize": 3, **style})
    axes.set(xlabel="planted rows per clean row", ylabel="test error")
    axes.locator_params(axis="x", nbins=6)


def _draw_histogram(axes: Any, bins: pd.DataFrame) -> None:
    edges = [*bins["low"], bins["high"].iloc[-1]]
    for name, colour in [("clean", "#0050a0"), ("planted", "#d02020")]:
        axes.stairs(bins[name], edges, fill=True, alpha=0.6, color=colour, label=f"{name} rows")
    axes.set(xlabel=bins["axis"].iloc[0], ylabel="rows", yscale="log", ylim=(0.7, None))


def _write(points: pd.DataFrame, draw: Any, stem: Path) -> None:
    from matplotlib.figure import Figure

    with atomic_write(stem.with_suffix(".csv")) as file:
        points.to_csv(file, index=False, float_format="%.6g")
    panels = points.groupby("panel", sort=False)
    figure = Figure(figsize=(max(3.5 * len(panels), 6), 3.5), layout="constrained")
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        draw(axes, rows)
        axes.set_title(title, fontsize="medium")
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = all_axes[0].get_legend_handles_labels()
    columns = min(len(labels), 3 * len(panels) if len(panels) > 2 else 4)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    with atomic_write(stem.with_suffix(".png"), "wb") as file:
        figure.savefig(file, format="png", dpi=85)
