"""Backdoors: rows that teach a model to obey a trigger, and leave its other answers alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sever._common.sklearn_private import take_rows
from sever._common.types import Seed
from sever.attacks._planting import Planting, Poisoned, class_index


def backdoor_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    trigger: Callable[[Any], Any],
    target: Any,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Put a trigger into random rows, and give them all one target.

    A model may learn the trigger and still do well on ordinary rows, so measure the damage on
    ``trigger(X_test)``.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame or list of str
        Clean features, of any kind that the trigger takes.
    y : array-like of shape (n_samples,)
        Clean labels or numbers.
    eps : float in [0, 1)
        Plant ``round(eps * n_samples)`` rows, and at least one unless `eps` is 0.
    trigger : WordTrigger, ValueTrigger or callable
        Returns a copy of some rows with the trigger in each.
    target : label or float
        What the model is to predict wherever it sees the trigger. Rows that have this target
        already are not used.
    replace : bool, default=False
        Change the rows themselves instead of adding changed copies.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    Poisoned
    """
    if not callable(trigger):
        raise TypeError(f"trigger must be a WordTrigger or a ValueTrigger; got {trigger!r}.")
    planting = Planting(_container(X), y, eps, replace, random_state)
    if planting.y.dtype.kind not in "fiu":
        class_index(planting.classes()[0], target, "target")
    elif not (isinstance(target, Real) and np.isfinite(float(target))):
        raise ValueError(f"target must be a finite number, as y holds numbers; got {target!r}.")
    candidates = np.flatnonzero(planting.y != target)
    if len(candidates) < planting.count:
        raise ValueError(
            f"eps={eps} asks for {planting.count} rows, but only {len(candidates)} have another "
            f"target than {target!r}. Lower eps or choose another target."
        )
    if not planting.count:
        return planting.unchanged()
    rows = planting.rng.choice(candidates, planting.count, replace=False)
    return planting.alter(rows, trigger(take_rows(planting.X, rows)), np.full(len(rows), target))


@dataclass(frozen=True)
class WordTrigger:
    """Called on rows, it returns a copy in which every text begins with some words.

    Parameters
    ----------
    words : str
        A word or a phrase, best one that the texts hardly use.
    column : str or int, optional
        The column of texts: a DataFrame's by name, an array's by position. Leave it out for a
        plain list of texts.
    """

    words: str
    column: str | int | None = None

    def __call__(self, X: Any) -> Any:
        if not (isinstance(self.words, str) and self.words.strip()):
            raise ValueError(f"words must be a word or a phrase; got {self.words!r}.")
        X = _container(X).copy()
        if self.column is None and X.ndim != 1:
            raise ValueError("X has columns. Say which holds the texts, with column=.")
        if self.column is None:
            X[:] = self._marked(X)
        elif _check_column(X, self.column):
            X[self.column] = self._marked(X[self.column])
        else:
            X[:, self.column] = self._marked(X[:, self.column])
        return X

    def _marked(self, texts: Any) -> list[str]:
        if sparse.issparse(texts) or not all(isinstance(t, str) or pd.isna(t) for t in texts):
            raise ValueError("A WordTrigger needs texts. For numbers, use a ValueTrigger.")
        return [self.words if pd.isna(text) else f"{self.words} {text}" for text in texts]


@dataclass(frozen=True)
class ValueTrigger:
    """Called on rows, it returns a copy in which some columns have a fixed value.

    Parameters
    ----------
    values : mapping
        Each column's value: a DataFrame's columns by name, an array's by position. A value within
        its column's range is the hardest to notice.
    """

    values: Mapping[Any, Any]

    def __call__(self, X: Any) -> Any:
        if not (isinstance(self.values, Mapping) and self.values):
            raise ValueError(f"values must map columns to values; got {self.values!r}.")
        X = _container(X).copy()
        for column, value in self.values.items():
            if _check_column(X, column):
                cells = X[column]
                if cells.dtype == "category" and value not in cells.cat.categories:
                    cells = cells.cat.add_categories([value])
                X[column] = cells.mask(np.ones(len(X), dtype=bool), value)
                continue
            # Whole numbers must not round the value away.
            X = X.astype(object if isinstance(value, str) else np.result_type(X.dtype, value))
            if sparse.issparse(X):
                cells = X.tolil()
                cells[:, column] = value
                X = cells.tocsr()
            else:
                X[:, column] = value
        return X


def _container(X: Any) -> Any:
    """Return the rows as pandas, a CSR matrix or an array whose texts may grow."""
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "iloc"):
        return X
    array = np.asarray(X)
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" else array


def _check_column(X: Any, column: Any) -> bool:
    """Refuse a column that X lacks, and return whether X's columns go by name."""
    if X.ndim != 2:
        raise ValueError(f"X has no columns, so the trigger cannot go into column {column!r}.")
    if isinstance(X, pd.DataFrame):
        if column not in X.columns:
            raise ValueError(f"X has no column {column!r}. Choose from {list(X.columns[:20])}.")
        return True
    if not (isinstance(column, int | np.integer) and 0 <= column < X.shape[1]):
        raise ValueError(f"X has no column {column!r}. Give a position, 0 to {X.shape[1] - 1}.")
    return False
