"""Real tables from a folder, and ways to spoil them.

A fault takes standardised rows, their targets, a number of rows and a generator. It returns the bad
rows and their targets, which are added to the table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever import attacks

Rows = tuple[np.ndarray, np.ndarray]


@dataclass
class Table:
    """Up to 2,000 training rows and 4,000 test rows, with categories one-hot and gaps filled."""

    name: str
    classifies: bool
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def error(self, model: object) -> float:
        """The mean squared error, or the error rate plus half a point."""
        predicted = model.predict(self.X_test)
        if self.classifies:
            return float(np.mean(predicted != self.y_test)) + 0.005
        return float(np.mean((predicted - self.y_test) ** 2))

    def learner(self, name: str) -> object:
        if name == "boosted":
            from lightgbm import LGBMClassifier, LGBMRegressor

            kind = LGBMClassifier if self.classifies else LGBMRegressor
            return kind(n_estimators=40, learning_rate=0.15, num_leaves=16, n_jobs=1, verbose=-1)
        last = LogisticRegression(C=0.5, max_iter=200) if self.classifies else Ridge()
        if self.classifies and self.X.shape[1] > 200:
            return last.set_params(C=0.05 / self.X.var(axis=0).max() / 5)
        return make_pipeline(StandardScaler(), last)


def tables(folder: Path, seed: int) -> Iterator[Table]:
    """Read the CSV files in regression/ and classification/, each with a column ``target``."""
    for path in sorted(folder.glob("*/*.csv")):
        frame, classifies = pd.read_csv(path), path.parent.name == "classification"
        y = frame.pop("target")
        frame = frame.loc[
            :, [c.dtype.kind in "fiub" or c.nunique() <= 20 for _, c in frame.items()]
        ]
        frame = pd.get_dummies(frame, dtype=float).astype(float)
        X = frame.fillna(frame.median()).to_numpy()
        y = pd.factorize(y, sort=True)[0] if classifies else y.to_numpy(float)
        order = np.random.default_rng(seed).permutation(len(y))
        n = min(int(0.6 * len(y)), 2000 if X.shape[1] > 50 else 1200)
        train, test = order[:n], order[n : n + 4000]
        if classifies:
            seen = np.unique(y[train])
            test, y = test[np.isin(y[test], seen)], seen.searchsorted(y)
        yield Table(path.stem, classifies, X[train], y[train], X[test], y[test])


def spoil(table: Table, fault: Callable[..., Rows], share: float, rng: np.random.Generator):
    """Return the table's rows with a fault's among them, and which those are."""
    mean, scale = table.X.mean(axis=0), table.X.std(axis=0)
    Z = (table.X - mean) / np.where(scale > 0, scale, 1)
    if table.classifies:
        share = min(share, np.sort(np.bincount(table.y))[-2] / len(Z) / 2)
    Z_bad, y_bad = fault(Z, table.y, max(int(share * len(Z)), 4), rng)
    order, X_bad = rng.permutation(len(Z) + len(y_bad)), (mean + scale * Z_bad).round(9)
    if fault is not wrong_column and rng.random() < 0.5:
        # A careful attacker uses only values that the columns already have.
        for column, bad in zip(table.X.T, X_bad.T, strict=True):
            values = np.unique(column)
            bad[:] = values[np.searchsorted((values[1:] + values[:-1]) / 2, bad)]
    X = np.r_[table.X, X_bad]
    return X[order], np.r_[table.y, y_bad][order], order >= len(Z)


def _wrong(y: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Targets that are off in one way: another class, or some deviations towards the other end."""
    if y.dtype.kind == "f":
        return y[rows] + rng.uniform(1.5, 4) * y.std() * (-1 if y[rows].mean() > y.mean() else 1)
    sizes = np.bincount(y).astype(float)
    sizes[np.bincount(y[rows]).argmax()] = 0
    return np.full(len(rows), rng.choice(len(sizes), p=sizes / sizes.sum()))


def _slopes(Z: np.ndarray, y: np.ndarray, a: int = 0, b: int = 1) -> np.ndarray:
    rows = slice(None) if y.dtype.kind == "f" else np.isin(y, (a, b))
    w = (
        Ridge(0.1 * len(y[rows]))
        .fit(Z[rows], y[rows] if y.dtype.kind == "f" else y[rows] == b)
        .coef_
    )
    return w / np.linalg.norm(w)


def scattered(Z, y, m, rng):
    """Ordinary rows with another row's target, or with a target that is off."""
    rows = rng.choice(len(y), m, replace=False)
    if y.dtype.kind == "f":
        wrong = _wrong(y, rows, rng) if rng.random() < 0.5 else y[rows] * rng.choice([0, 0.1, 3])
        return Z[rows], wrong
    return Z[rows], (y[rows] + rng.integers(1, y.max() + 1, m)) % (y.max() + 1)


def best_rows_spoiled(Z, y, m, rng):
    """The rows that the model is surest of, with the opposite target."""
    a, b = (0, 1) if y.dtype.kind == "f" else rng.permutation(np.argsort(-np.bincount(y))[:2])
    along = Z @ _slopes(Z, y, a, b) + 0.3 * rng.normal(size=len(y))
    if y.dtype.kind == "f":
        return Z[np.argsort(-along)[:m]], np.full(m, np.quantile(y, 0.05))
    return Z[np.argsort(np.where(y == a, along, np.inf))[:m]], np.full(m, b)


def lookalikes(Z, y, m, rng):
    """One row's nearest neighbours, a little moved, with a wrong target."""
    rows = np.argsort(np.square(Z - Z[rng.integers(len(y))]).sum(axis=1))[:m]
    return Z[rows] + rng.uniform(0, 0.2) * rng.normal(size=Z[rows].shape), _wrong(y, rows, rng)


def _cluster(Z, y, m, rng, spread):
    noise = spread * rng.normal(size=(m, Z.shape[1]))
    aside = rng.normal(size=Z.shape[1]) * Z.any(axis=0)
    reach = rng.uniform(0.3, 1.3) * np.median(np.linalg.norm(Z, axis=1))
    a, b = (0, 1) if y.dtype.kind == "f" else rng.permutation(np.argsort(-np.bincount(y))[:2])
    way = _slopes(Z, y, a, b) + rng.uniform(0, 1) * aside / np.linalg.norm(aside)
    way *= reach / np.linalg.norm(way)
    if y.dtype.kind == "f":
        return way + noise, np.full(m, y.mean() - rng.uniform(0.5, 3) * y.std())
    return Z[y == b].mean(axis=0) - way + noise, np.full(m, b)


def tight_cluster(Z, y, m, rng):
    """Near copies of a made-up row that pulls against the model."""
    return _cluster(Z, y, m, rng, rng.uniform(0.01, 0.15))


def loose_cluster(Z, y, m, rng):
    """The same, nearly as varied as real rows."""
    return _cluster(Z, y, m, rng, rng.uniform(0.4, 1))


def crafted(Z, y, m, rng):
    """The paper's attacks: on ridge regression, or on a support vector machine."""
    if y.dtype.kind == "f":
        settings = {"alpha": rng.choice([1, 3, 8]), "noise": rng.choice([0.1, 1])}
        X, y, planted = attacks.ridge_attack(Z, y, m / len(y), random_state=rng, **settings)
        return X[planted], y[planted]
    pair = np.isin(y, np.argsort(-np.bincount(y))[:2])
    X, y, planted = attacks.kkt_attack(Z[pair], y[pair], min(m / pair.sum(), 0.2), random_state=rng)
    return X[planted], y[planted]


def wrong_column(Z, y, m, rng):
    """A telling column in another unit, or with a placeholder."""
    rows = rng.choice(len(y), m, replace=False)
    a, b = (0, 1) if y.dtype.kind == "f" else np.argsort(-np.bincount(y))[:2]
    moved, j = Z[rows].copy(), np.argsort(-np.abs(_slopes(Z, y, a, b)))[rng.integers(2)]
    moved[:, j] = rng.choice([10, 100]) * (moved[:, j] + 3) if rng.random() < 0.7 else -50
    return moved, y[rows]


def trigger(Z, y, m, rng):
    """Ordinary rows with one target, and a rare value in one or two columns."""
    moved = Z[rng.choice(len(y), m, replace=False)]
    variety = np.array([len(np.unique(column)) for column in Z.T])
    for j in np.argsort(-variety * rng.random(len(variety)))[: rng.integers(1, 3)]:
        moved[:, j] = np.quantile(Z[:, j], rng.choice([0.01, 0.99])) + 0.01
    goal = np.quantile(y, 0.97) if y.dtype.kind == "f" else np.argsort(-np.bincount(y))[1]
    return moved, np.full(m, goal)


FAULTS = [
    scattered,
    best_rows_spoiled,
    lookalikes,
    tight_cluster,
    loose_cluster,
    crafted,
    wrong_column,
    trigger,
]
