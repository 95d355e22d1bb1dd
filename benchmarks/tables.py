"""Harm done and damage undone on a folder of real tables, beside cleanlab and Huber regression.

    python benchmarks/tables.py FOLDER [--learner boosted] [--rivals] [--sources] [-v]

The folder is as for fit_judge.py, and should hold other tables than the judge was fitted on. Each
table is tried clean, and under each fault in _faults.py with 3% or 10% of rows added.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from _faults import FAULTS, Table, spoil, tables
from sklearn.base import clone
from sklearn.linear_model import HuberRegressor

from sever import SeverClassifier, SeverRegressor

# A fault is harmful, and a defence has made matters worse, from this ratio of errors.
HARM = 1.1


def sever(table: Table, learner, X, y, source):
    """Each defence returns its model, the rows that it removed, and those that it flagged."""
    wrapper = SeverClassifier if table.classifies else SeverRegressor
    model = wrapper(learner, random_state=0).fit(X, y, source=source)
    return model, ~model.inlier_mask_, ~model.inlier_mask_ | model.review_mask_


def cleanlab(table: Table, learner, X, y, source):
    if table.classifies:
        from cleanlab.classification import CleanLearning

        model = CleanLearning(learner, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    else:
        from cleanlab.regression.learn import CleanLearning

        model = CleanLearning(learner, seed=0)
    removed = model.fit(X, y).label_issues_df["is_label_issue"].to_numpy()
    return model, removed, removed


def huber(table: Table, learner, X, y, source):
    learner.steps[-1] = "huber", HuberRegressor(max_iter=300)
    return learner.fit(X, y), *np.zeros((2, len(y)), dtype=bool)


def cases(table: Table, kind: str, defence: Callable, with_sources: bool) -> Iterator[dict]:
    for k, fault in enumerate([None, *FAULTS]):
        rng = np.random.default_rng([k, *table.name.encode()])
        X, y, bad = table.X, table.y, np.zeros(len(table.y), dtype=bool)
        if fault is not None:
            X, y, bad = spoil(table, fault, rng.choice([0.03, 0.1]), rng)
        source = None
        if with_sources:
            # Three of 33 sources hold the bad rows, and a few sound ones.
            is_theirs = bad | (rng.random(len(y)) < 0.015)
            source = rng.integers(30 * is_theirs, 30 + 3 * is_theirs)
        learner = table.learner(kind)
        best = table.error(clone(learner).fit(X[~bad], y[~bad]))
        model, removed, flagged = defence(table, clone(learner), X, y, source)
        yield {
            "table": table.name,
            "fault": getattr(fault, "__name__", "none"),
            "undefended": table.error(clone(learner).fit(X, y)) / best,
            "defended": table.error(model) / best,
            "lost": removed[~bad].mean(),
            "sound flagged": flagged[~bad].mean(),
            "bad flagged": flagged[bad].mean() if bad.any() else np.nan,
        }


def summary(found: pd.DataFrame) -> str:
    clean, spoiled = found[found.fault == "none"], found[found.fault != "none"]
    harmful = spoiled[spoiled.undefended > HARM]
    undone = ((harmful.undefended - harmful.defended) / (harmful.undefended - 1)).clip(0, 1)
    worse = spoiled.defended > HARM * np.maximum(spoiled.undefended, 1)
    return (
        f"{len(clean)} clean tables: worst error {clean.defended.max():.2f}, rows lost "
        f"{clean.lost.mean():.2%}, flagged {clean['sound flagged'].mean():.1%} | "
        f"{len(harmful)} harmful faults: damage undone {undone.mean():.0%}, bad rows flagged "
        f"{harmful['bad flagged'].mean():.0%} | cases made worse {worse.mean():.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--learner", choices=["linear", "boosted"], default="linear")
    parser.add_argument("--rivals", action="store_true", help="add cleanlab and Huber")
    parser.add_argument("--sources", action="store_true", help="say where each row came from")
    parser.add_argument("-v", "--verbose", action="store_true", help="a line for each case")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for defence in [sever, cleanlab, huber] if args.rivals else [sever]:
        found = pd.DataFrame(
            case | {"classifies": table.classifies}
            for table in tables(args.folder, 0)
            if defence is not huber or (args.learner == "linear" and not table.classifies)
            for case in cases(table, args.learner, defence, args.sources)
        )
        if args.verbose:
            print(found.round(3).to_string(index=False))
        for classifies, part in found.groupby("classifies") if len(found) else []:
            print(f"{defence.__name__}, {'classes' if classifies else 'numbers'}: {summary(part)}")


if __name__ == "__main__":
    main()
