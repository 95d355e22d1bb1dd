"""The accuracy benchmark's data sets, learners and attacks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error, zero_one_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from sever import attacks, datasets

SHARES = (0.03, 0.10)
ON_TARGETS = {
    "ridge, alpha 1": partial(attacks.ridge_attack, alpha=1),
    "ridge, alpha 3": partial(attacks.ridge_attack, alpha=3),
    "gross targets": attacks.gross_error_attack,
    "gross features": partial(attacks.gross_error_attack, where="features"),
    "stealth": attacks.stealth_shift_attack,
}
ON_LABELS = {
    "random flips": attacks.label_flip_attack,
    "confident flips": partial(attacks.label_flip_attack, selection="confident"),
    "KKT": attacks.kkt_attack,
    "stealth": attacks.stealth_flip_attack,
}


@dataclass
class Task:
    """A learner with its clean training and test rows."""

    learner: Any
    split: datasets.Split

    def error(self, model: Any) -> float:
        metric = zero_one_loss if is_classifier(self.learner) else mean_squared_error
        return metric(self.split.y_test, model.predict(self.split.X_test))

    def cases(self, seed: int) -> Iterator[tuple[str, float, Any, np.ndarray]]:
        """Yield each case's name, its planted share and its training rows."""
        X, _, y, _ = self.split
        yield "clean", 0.0, X, y
        for name, attack in (ON_LABELS if is_classifier(self.learner) else ON_TARGETS).items():
            for eps in SHARES:
                yield f"{name} {eps:.0%}", eps, *attack(X, y, eps, random_state=seed)[:2]


class Enron(Task):
    """Attacked by every 37th of the published files, which covers each size and suite."""

    def cases(self, seed: int) -> Iterator[tuple[str, float, Any, np.ndarray]]:
        X, _, y, _ = self.split
        yield "clean", 0.0, X, y
        for attack in datasets.list_enron_attacks()[::37]:
            X_bad, y_bad = datasets.fetch_enron_attack(attack)
            rows = sparse.vstack([X, X_bad], format="csr")
            yield f"{attack.suite} {attack.number}", attack.eps, rows, np.r_[y, y_bad > 0]


def _scaled(X: Any, X_test: Any, y: np.ndarray, y_test: np.ndarray) -> datasets.Split:
    scale = StandardScaler().fit(X).transform
    return datasets.Split(scale(X), scale(X_test), y, y_test)


def _shipped(load: Callable[..., Any], seed: int) -> datasets.Split:
    return _scaled(*train_test_split(*load(return_X_y=True), test_size=0.3, random_state=seed))


def _from_zero(split: datasets.Split) -> datasets.Split:
    """cleanlab needs the labels to be 0 and 1."""
    return datasets.Split(*split[:2], *((y > 0).astype(int) for y in split[2:]))


def _logistic(C: float) -> LogisticRegression:
    return LogisticRegression(C=C, max_iter=500)


_gaussian_targets = partial(datasets.make_gaussian_regression, 2000, 50)
_gaussian_labels = partial(datasets.make_gaussian_classification, 2000, 50)

# Each task's maker and its number of seeds. Small test sets need more of them.
TASKS: dict[str, tuple[Callable[[int], Task], int]] = {
    "diabetes": (lambda s: Task(Ridge(), _shipped(load_diabetes, s)), 5),
    "synthetic-ridge": (lambda s: Task(Ridge(0.1), _gaussian_targets(random_state=s)), 2),
    "qsar": (lambda _: Task(Ridge(5650), _scaled(*datasets.fetch_qsar())), 1),
    "breast-cancer": (lambda s: Task(_logistic(0.3), _shipped(load_breast_cancer, s)), 10),
    "digits": (lambda s: Task(_logistic(0.3), _shipped(load_digits, s)), 3),
    "synthetic-classes": (
        lambda s: Task(_logistic(0.3), _from_zero(_gaussian_labels(random_state=s))),
        2,
    ),
    "enron": (lambda _: Enron(_logistic(0.1), _from_zero(datasets.fetch_enron())), 1),
}
