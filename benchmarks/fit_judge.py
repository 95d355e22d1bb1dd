"""Fit the default strategy's judge on a folder of tables, and say what each part is worth.

    python benchmarks/fit_judge.py FOLDER --cases cases.csv

The folder holds regression/*.csv and classification/*.csv, each with a column ``target``. The
strategy runs on every table, clean and under the faults in _faults.py, with a judge that knows the
truth and notes the figures of each group that it hears. A logistic regression on those gives
weights for ``_thresholds.py``. But for "as shipped", each line is from tables left out of the fit.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from _faults import FAULTS, Table, spoil, tables
from scipy.optimize import minimize
from sklearn.base import clone

from sever import SeverClassifier, SeverRegressor
from sever.problem import Fit, Problem
from sever.strategies import Adaptive, PaperFilter
from sever.strategies.adaptive import _thresholds
from sever.strategies.adaptive._judge import guilt

# A group is bad or sound if this share of its rows are. Mixed ones teach nothing.
MOSTLY = 0.7
# A wrong removal costs as much as missing a fault that adds 40% to the error.
WRONG_REMOVAL = 2.0


class GradientsOnly(Problem):
    """A problem that hides all but its gradients."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.n_samples, labels=problem.codes if problem.codes.any() else None)
        self._problem = problem

    def solve(self, mask: np.ndarray) -> Fit:
        return Fit(None, self._problem.fit(mask).gradients)


def hear(learner, X, y, bad, classifies: bool, blind: bool = False) -> list[dict]:
    """Run the strategy with a judge that is never wrong, and return what it heard."""
    heard = []

    class Knowing(Adaptive):
        def _judge(self, case):
            share = bad[case.rows].mean()
            found = {"kind": case.kind, "search": case.candidate.search, "bad": share}
            heard.append(
                found | {"caught": bad[case.rows].sum() / max(bad.sum(), 1)} | case.figures
            )
            if share >= MOSTLY and heard[-1]["caught"] > 0.15:
                return max(guilt(case), _thresholds.REMOVE + share)
            return min(guilt(case), _thresholds.REMOVE)

        def select(self, problem, *settings):
            if problem.n_screened:
                # Rows with absurd numbers are gone, and the others are numbered anew.
                return PaperFilter(n_rounds=1).select(problem, 0.01, *settings[1:])
            result = super().select(GradientsOnly(problem) if blind else problem, *settings)
            return replace(result, inlier_mask=np.ones(len(y), dtype=bool))

    wrapper = SeverClassifier if classifies else SeverRegressor
    wrapper(clone(learner), strategy=Knowing(max_rounds=2), random_state=0).fit(X, y)
    return heard


def cases_of(table: Table, seed: int) -> Iterator[dict]:
    """Every fault with a linear model, and a share of them with trees and with gradients alone."""
    rng = np.random.default_rng([seed, *table.name.encode()])
    for k, fault in enumerate([None, *FAULTS]):
        X, y, bad = table.X, table.y, np.zeros(len(table.y), dtype=bool)
        if fault is not None:
            X, y, bad = spoil(table, fault, rng.choice([0.01, 0.03, 0.06, 0.11]), rng)
        extra = (
            ["boosted", "gradients"]
            if fault is None
            else [rng.choice(["boosted", "gradients", ""])]
        )
        for how in filter(None, ["linear", *extra]):
            if how == "boosted" and (X.shape[1] > 200 or (y.max() > 4 and table.classifies)):
                continue
            learner = table.learner(how)
            harm = table.error(clone(learner).fit(X, y)) / table.error(
                learner.fit(X[~bad], y[~bad])
            )
            about = {"table": table.name, "fault": getattr(fault, "__name__", "none"), "harm": harm}
            run = f"{table.name} {seed} {k} {how}"
            for case in hear(learner, X, y, bad, table.classifies, how == "gradients"):
                yield about | {"run": run, "learner": how} | case


class Runs:
    """The groups heard in many runs. Only a run's guiltiest bad and sound groups matter."""

    def __init__(self, cases: pd.DataFrame) -> None:
        self.numbers, self.is_bad = pd.factorize(cases.run)[0], (cases.bad >= MOSTLY).to_numpy()
        # A miss costs by the harm done. A trigger's does not show on ordinary test rows.
        costs = np.where(cases.fault == "trigger", 1.5, np.clip(6 * np.log(cases.harm), 0.1, 4))
        self.costs = np.zeros(self.numbers.max() + 1)
        self.costs[self.numbers[self.is_bad]] = costs[self.is_bad]

    def loss(self, guilts: np.ndarray) -> tuple[float, np.ndarray]:
        """The cost of these verdicts, and its derivative by each."""
        odds, runs, is_bad = np.exp(np.clip(guilts, -50, 50)), self.numbers, self.is_bad
        best, worst = (np.bincount(runs, odds * side) + 1e-100 for side in (is_bad, ~is_bad))
        missed, wrong = -self.costs / (best * (1 + best)), WRONG_REMOVAL / (1 + worst)
        value = self.costs @ np.log1p(1 / best) + WRONG_REMOVAL * np.log1p(worst).sum()
        return value, odds * np.where(is_bad, missed[runs], wrong[runs])

    def outcome(self, guilts: np.ndarray) -> str:
        convicted = guilts > _thresholds.REMOVE
        right, wrong = (
            np.bincount(self.numbers, convicted & s) > 0 for s in (self.is_bad, ~self.is_bad)
        )
        found = self.costs @ right / max(self.costs.sum(), 1e-9)
        return f"{found:4.0%} {wrong.mean():6.1%} {self.loss(guilts)[0]:6.0f}"


def fit_weights(cases: pd.DataFrame, names: list[str]) -> np.ndarray:
    figures, runs = cases[names].to_numpy(), Runs(cases)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = runs.loss(figures @ weights)
        return value + 0.05 * weights @ weights, slopes @ figures + 0.1 * weights

    return minimize(objective, np.zeros(len(names)), jac=True, method="L-BFGS-B").x


def left_out(cases: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Each group's guilt, by weights fitted without its table."""
    folds, guilts = pd.factorize(cases.table)[0] % 6, np.zeros(len(cases))
    for fold in np.unique(folds):
        weights = fit_weights(cases[folds != fold], names)
        guilts[folds == fold] = cases.loc[folds == fold, names] @ weights
    return guilts


def usable(cases: pd.DataFrame) -> pd.DataFrame:
    return cases[((cases.bad >= MOSTLY) & (cases.caught > 0.15)) | (cases.bad <= 1 - MOSTLY)]


def report(cases: pd.DataFrame) -> None:
    print("Columns: harm convicted, runs with a wrong conviction, and the loss (lower is better).")
    for kind, part in usable(cases).dropna().groupby("kind"):
        if part.table.nunique() < 2:
            continue
        column, runs = _thresholds.KINDS.index(kind), Runs(part)
        used = {name: row[column] for name, row in _thresholds.WEIGHTS.items() if row[column]}
        names, guilts = list(used), left_out(part, list(used))
        fitted = zip(names, fit_weights(part, names), strict=True)
        print(f"\n{kind}: " + ", ".join(f"{name} {weight:.1f}" for name, weight in fitted))
        lines = {"as shipped": part[names].to_numpy() @ list(used.values()), "left out": guilts}
        for name in _thresholds.WEIGHTS.keys() - {"base"}:
            others = list({*names} ^ {name})
            lines[f"{'without' if name in used else 'with'} {name}"] = left_out(part, others)
        for search in part.search.unique():
            lines[f"without the search {search}"] = np.where(part.search == search, -9, guilts)
        for label in sorted(lines):
            print(f"  {label:30}{runs.outcome(lines[label])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--cases", type=Path, help="keep the figures here, and reuse them")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.cases and args.cases.exists():
        cases = pd.read_csv(args.cases)
    else:
        cases = pd.DataFrame(
            case
            for s in args.seeds
            for table in tables(args.folder, s)
            for case in cases_of(table, s)
        )
        if args.cases:
            cases.to_csv(args.cases, index=False)
    report(cases)


if __name__ == "__main__":
    main()
