"""The calling convention that all attacks share.

An attack opens a `Planting`, works out its bad rows, and returns `plant(...)` or `relabel(...)`.
Counting, seeding, validation, containers, and adding versus replacing are settled here.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from sever._common.sklearn_private import take_rows
from sever._common.types import Floats, Ints, Mask, Seed


class Poisoned(NamedTuple):
    """A training set after an attack. Clean rows keep their positions; added rows come last.

    Attributes
    ----------
    X : ndarray, CSR matrix or DataFrame
        Features: sparse if the input was, and a pandas DataFrame with a fresh index if it was one.
    y : ndarray of shape (n_rows,)
        Targets.
    planted : ndarray of bool, shape (n_rows,)
        True for the attack's rows.
    """

    X: Any
    y: NDArray[Any]
    planted: Mask


class Planting:
    """One attack's view of the data.

    `rows` are `count` rows drawn at random: those that are overwritten under ``replace=True``.
    """

    def __init__(self, X: Any, y: ArrayLike, eps: float, replace: bool, random_state: Seed) -> None:
        if not (isinstance(eps, int | float | np.number) and 0 <= eps < 1):
            raise ValueError(f"eps must be a share of the rows in [0, 1), like 0.05; got {eps!r}.")
        self.X = X.tocsr() if sparse.issparse(X) else X
        self.y = column_or_1d(y)
        check_consistent_length(self.X, self.y)
        n_rows = len(self.y)
        if n_rows < 2:
            raise ValueError(f"An attack needs at least 2 rows; got {n_rows}.")
        self.replace = replace
        self.count = int(np.clip(round(eps * n_rows), 1, n_rows - 1)) if eps else 0
        # A derived stream, so that noise does not repeat data that was made from the same seed.
        self.rng = np.random.default_rng(np.random.default_rng(random_state).integers(2**63))
        self.rows = self.rng.choice(n_rows, self.count, replace=False)

    def features(self) -> Any:
        """Return X as a finite float64 array or CSR array, which may share the caller's memory."""
        X = check_array(self.X, accept_sparse="csr", dtype=np.float64, input_name="X")
        return sparse.csr_array(X) if sparse.issparse(X) else X

    def targets(self) -> Floats:
        """Return y as finite floats."""
        try:
            return check_array(self.y, ensure_2d=False, dtype=np.float64, input_name="y")
        except ValueError as error:
            raise ValueError(
                f"This attack needs a finite, numeric y; for classes use label_flip_attack. {error}"
            ) from error

    def classes(self) -> tuple[NDArray[Any], Ints]:
        """Return the sorted labels, and each row's index into them."""
        check_classification_targets(self.y)
        classes, codes = np.unique(self.y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"This attack needs two classes, but y has only {classes.tolist()}.")
        return classes, codes

    def clean_rows(self) -> Ints:
        """Return the rows that `plant` keeps, which are those that an attack has to overcome."""
        everything = np.arange(len(self.y))
        return np.delete(everything, self.rows) if self.replace else everything

    def unchanged(self) -> Poisoned:
        """Return a copy of the data with nothing planted."""
        return self.relabel(self.rows[:0], self.y[:0])

    def plant(self, X_bad: Any, y_bad: NDArray[Any]) -> Poisoned:
        """Return the data with `count` made-up rows."""
        order = self._order(self.rows)
        X = self.features()
        if sparse.issparse(X):
            X = type(self.X)(sparse.vstack([X, sparse.csr_array(X_bad)], format="csr")[order])
        else:
            X = np.vstack([X, X_bad])[order]
        if hasattr(self.X, "iloc"):
            X = type(self.X)(X, columns=self.X.columns)
        return Poisoned(X, np.concatenate([self.y, y_bad])[order], order >= len(self.y))

    def relabel(self, rows: Ints, y_bad: NDArray[Any]) -> Poisoned:
        """Return the data with new targets on `rows` or on copies of them. X may hold anything."""
        order = self._order(rows)
        X = take_rows(self.X, np.concatenate([np.arange(len(self.y)), rows])[order])
        if hasattr(X, "iloc"):
            X = X.reset_index(drop=True)
        return Poisoned(X, np.concatenate([self.y, y_bad])[order], order >= len(self.y))

    def alter(self, rows: Ints, X_bad: Any, y_bad: NDArray[Any]) -> Poisoned:
        """Return the data with changed `rows`, or changed copies of them. X may hold anything."""
        order = self._order(rows)
        if sparse.issparse(self.X):
            X = type(self.X)(sparse.vstack([self.X, X_bad], format="csr")[order])
        elif hasattr(self.X, "iloc"):
            X = pd.concat([self.X, X_bad]).iloc[order].reset_index(drop=True)
        else:
            X = np.concatenate([self.X, X_bad])[order]
        return Poisoned(X, np.concatenate([self.y, y_bad])[order], order >= len(self.y))

    def _order(self, rows: Ints) -> Ints:
        """Return the result's rows, as indices into the input followed by the bad rows."""
        order = np.arange(len(self.y) + len(rows))
        if not self.replace:
            return order
        order[rows] = order[len(self.y) :]
        return order[: len(self.y)]


def column_deviations(X: Any) -> Floats:
    """Return each column's standard deviation, for dense or sparse X."""
    return np.sqrt(StandardScaler(with_mean=False).fit(X).var_)


def class_index(classes: NDArray[Any], label: Any, name: str) -> int:
    """Return the position in `classes` of the label that the argument `name` gave."""
    labels = classes.tolist()
    if label not in labels:
        raise ValueError(f"{name}: {label!r} is not a class of y. Choose from {labels}.")
    return labels.index(label)


def check_positive(value: float, name: str, *, or_zero: bool = False) -> None:
    """Refuse a setting that is not a finite, positive number."""
    finite = isinstance(value, int | float | np.number) and np.isfinite(value)
    if not (finite and (value >= 0 if or_zero else value > 0)):
        bound = "0 or more" if or_zero else "above 0"
        raise ValueError(f"{name} must be a finite number, {bound}; got {value!r}.")
