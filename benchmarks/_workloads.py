"""Large synthetic tasks with 5% of the rows planted, made without a second copy of the features."""

import resource
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge

SHARE = 0.05
N_TEST = 10_000


@dataclass(frozen=True)
class Task:
    """A learner, its poisoned training rows and clean test rows."""

    learner: Any
    X: Any
    y: np.ndarray
    planted: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @property
    def size_of_X(self) -> int:
        """In bytes."""
        parts = [self.X.data, self.X.indices, self.X.indptr] if sp.issparse(self.X) else [self.X]
        return sum(part.nbytes for part in parts)

    def error(self, model: Any) -> float:
        """The share of wrong labels, or the mean squared error."""
        predicted = model.predict(self.X_test)
        if is_classifier(self.learner):
            return float(np.mean(predicted != self.y_test))
        return float(np.mean((predicted - self.y_test) ** 2))


def ridge(n: int, d: int = 500, seed: int = 0) -> Task:
    """The paper's regression task, and its attack: a cluster that pulls the fit to zero."""
    truth, rng = generators(seed)
    X = rng.standard_normal((n + N_TEST, d))
    coef = unit(truth.standard_normal(d))
    y = X @ coef + 0.1 * rng.standard_normal(len(X))
    planted = choose(rng, n)
    size = 3.0
    X[planted] = 0.1 * X[planted] + coef * (1 - SHARE) / (size * SHARE)
    y[planted] = -size
    return split(Ridge(), X, y, planted)


def logistic(n: int, d: int = 500, n_classes: int = 2, seed: int = 0) -> Task:
    """Gaussian rows with noisy linear labels, and a cluster deep in one class under another's."""
    truth, rng = generators(seed)
    X = rng.standard_normal((n + N_TEST, d))
    coef = truth.standard_normal((d, n_classes)) / np.sqrt(d)
    y = np.argmax(X @ coef + 0.1 * rng.standard_normal((len(X), n_classes)), axis=1)
    planted = choose(rng, n)
    center = 3 * unit(coef[:, 0] - coef[:, 1]) + 5 * unit(truth.standard_normal(d))
    X[planted], y[planted] = 0.3 * X[planted] + center, 1
    return split(LogisticRegression(max_iter=1000), X, y, planted)


def sparse(n: int, d: int = 100_000, width: int = 50) -> Task:
    """Bags of words with Zipf's frequencies, and wrongly labelled rows from a small vocabulary."""
    rng = np.random.default_rng(0)
    total = n + N_TEST
    # A word from each of `width` interleaved vocabularies, so that a row has no word twice.
    words = np.empty((total, width), dtype=np.int32)
    for slot in range(width):
        ranks = (d // width + 1) ** rng.random(total) - 1
        words[:, slot] = ranks.astype(np.int32) + slot * (d // width)
    starts = np.arange(0, words.size + 1, width, dtype=np.int32)
    X = sp.csr_array((np.full(words.size, width**-0.5), words.ravel(), starts), (total, d))
    coef = rng.standard_normal(d)
    margins = X @ coef
    y = (margins + 0.1 * rng.standard_normal(total) > np.median(margins)).astype(int)

    planted = choose(rng, n)
    telling = np.argsort(coef.reshape(width, -1)[:, :20], axis=1)[:, :3]
    for slot in range(width):
        X.indices[planted * width + slot] = rng.choice(telling[slot], len(planted)) + slot * (
            d // width
        )
    y[planted] = 1
    train = sp.csr_array((X.data[: n * width], X.indices[: n * width], starts[: n + 1]), (n, d))
    mask = np.isin(np.arange(n), planted)
    return Task(LogisticRegression(max_iter=1000), train, y[:n], mask, X[n:], y[n:])


def boosted(n: int) -> Task:
    """The two-class task on 20 columns, for LightGBM."""
    from lightgbm import LGBMClassifier

    # Zero threads means OpenMP's own number, which the benchmark limits.
    learner = LGBMClassifier(n_estimators=60, num_leaves=15, n_jobs=0, random_state=0, verbose=-1)
    return replace(logistic(n, d=20), learner=learner)


def generators(seed: int) -> tuple[np.random.Generator, np.random.Generator]:
    """One for the model and the attack, which all seeds share, and one for the rows."""
    return np.random.default_rng(0), np.random.default_rng(seed + 1)


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def choose(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.choice(n, round(SHARE * n), replace=False)


def split(learner: Any, X: np.ndarray, y: np.ndarray, planted: np.ndarray) -> Task:
    n = len(y) - N_TEST
    return Task(learner, X[:n], y[:n], np.isin(np.arange(n), planted), X[n:], y[n:])


def peak_memory() -> int:
    """The most bytes that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


# Each maker, and the rows that it gets at full size.
WORKLOADS: dict[str, tuple[Callable[..., Task], int]] = {
    "ridge": (ridge, 200_000),
    "logistic": (logistic, 200_000),
    "multiclass": (partial(logistic, d=784, n_classes=10), 60_000),
    "sparse": (sparse, 1_000_000),
    "boosted": (boosted, 100_000),
}
