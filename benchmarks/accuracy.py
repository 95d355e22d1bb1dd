"""Test error of the default strategy beside other defences, on clean and on attacked data.

    python benchmarks/accuracy.py [TASK ...] [--figure FILE]

Each figure is a defence's test error over that of the plain learner trained on the clean rows.
Where a rival has several settings, it is credited with the one that does best on the test rows.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from _tasks import TASKS, Task
from cleanlab.classification import CleanLearning
from cleanlab.regression.learn import CleanLearning as CleanRegression
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, ScalarFormatter
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.linear_model import HuberRegressor, RANSACRegressor

from sever import SeverClassifier, SeverRegressor


def defences(task: Task, eps: float) -> dict[str, list[BaseEstimator]]:
    """Each defence with the settings that it may choose from."""
    learner, (X, _, y, _) = task.learner, task.split
    sever = SeverClassifier if is_classifier(learner) else SeverRegressor
    common = {
        "undefended": [learner],
        "Sever": [sever(learner, random_state=0)],
        "paper's filter": [
            sever(learner, strategy="paper", contamination=eps or 0.05, random_state=0)
        ],
    }
    if is_classifier(learner):
        options = {"n_jobs": 1}
        return common | {
            "cleanlab": [CleanLearning(clone(learner), seed=0, find_label_issues_kwargs=options)]
        }
    noise = np.std(y - clone(learner).fit(X, y).predict(X))
    size = max(2 * X.shape[1], len(y) // 10)
    return common | {
        "cleanlab": [CleanRegression(clone(learner), seed=0)],
        # Huber's objective divides the squared errors by the noise level.
        "Huber": [HuberRegressor(alpha=learner.alpha / noise, max_iter=300)],
        "RANSAC": [
            RANSACRegressor(learner, min_samples=size, residual_threshold=limit, random_state=0)
            for limit in (None, 3 * noise)
        ],
    }


def measure(name: str, make: Callable[[int], Task], n_seeds: int) -> pd.DataFrame:
    """Return the ratio for each case and defence, with errors averaged over the seeds."""
    records = []
    for seed in range(n_seeds):
        task = make(seed)
        for case, eps, X, y in task.cases(seed):
            for defence, models in defences(task, eps).items():
                for setting, model in enumerate(models):
                    model.fit(X, y)
                    records.append((name, case, defence, setting, task.error(model)))
    keys = ["task", "case", "defence", "setting"]
    errors = pd.DataFrame(records, columns=[*keys, "error"]).groupby(keys, sort=False).mean()
    errors = errors.groupby(keys[:3], sort=False).min()["error"].unstack(sort=False)
    return errors / errors.loc[(name, "clean"), "undefended"]


def summarise(ratios: pd.DataFrame) -> pd.DataFrame:
    """The clean ratio, and the geometric mean and worst of the attacked ones, by kind of task."""
    parts = {}
    for kind, part in ratios.groupby(ratios["Huber"].isna() if "Huber" in ratios else lambda _: 1):
        cases = part.index.get_level_values("case")
        attacked = part[cases != "clean"].clip(lower=1)
        parts["classification" if kind else "regression"] = pd.DataFrame(
            {
                "clean, worst": part[cases == "clean"].max(),
                "attacked, mean": np.exp(np.log(attacked).groupby("task").mean().mean()),
                "attacked, worst": attacked.max(),
            }
        ).dropna()
    return pd.concat(parts)


def draw(ratios: pd.DataFrame, path: Path) -> None:
    """One dot for each attacked case, by defence."""
    attacked = ratios.drop("clean", level="case")
    regression = attacked["Huber"].notna()
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    panels = {"Regression": attacked[regression], "Classification": attacked[~regression]}
    for axes, (title, panel) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        panel = panel.dropna(axis=1)
        jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(panel))
        for row, name in enumerate(panel):
            colour = "#c2410c" if name == "Sever" else "#64748b"
            axes.scatter(panel[name], row + jitter, s=14, color=colour, alpha=0.6, linewidths=0)
        axes.axvline(1, color="black", linewidth=0.6)
        axes.set(title=title, xscale="log", xlabel="test error / error without the attack")
        axes.set_xticks([t for t in (1, 2, 5, 10, 20, 50, 100) if t < panel.max().max() * 1.2])
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_locator=NullLocator())
        axes.set_yticks(range(panel.shape[1]), panel.columns)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--figure", type=Path, help="where to draw a run of all the tasks")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = []
    for name in args.tasks:
        tables.append(measure(name, *TASKS[name]))
        print(tables[-1].round(2).to_string(), end="\n\n", flush=True)
    ratios = pd.concat(tables)
    print(summarise(ratios).round(2).to_string())
    if args.figure:
        draw(ratios, args.figure)


if __name__ == "__main__":
    main()
