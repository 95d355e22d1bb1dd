"""The rows to audit, and the few things that an audit does with all of them at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils import indexable

from sever._common.sklearn_private import count_rows, take_rows
from sever._common.types import Floats, Ints, Mask
from sever._common.words import plain
from sever.clues import read_sources
from sever.learners import Training, describe, unwrap
from sever.problem import Fit
from sever.solvers import class_codes
from sever.strategies import Yardstick


class Batch:
    """Rows in memory. Rows that live elsewhere override the methods; the rest is done on a sample.

    Parameters
    ----------
    X, y
        As the model takes them.
    source : array-like or frame, optional
        Where each row came from, in one column or several. Names appear in the findings.
    kinds : mapping of str to str, optional
        The kinds of a table's own columns; any others of ``X`` were derived from them. A "date"
        may be a count of days since 1970.
    lines : ndarray of int, optional
        Each row's line in its file, by which the findings then name it.
    embedded : mapping of str to list of str, optional
        For each of a table's embeddings, the columns of ``X`` that hold its dimensions. A column
        under its own name is the text that it was made from, which the model does not read.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        source: Any = None,
        kinds: Mapping[str, str] | None = None,
        lines: Ints | None = None,
        embedded: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        n = count_rows(X)
        if not n:
            raise ValueError("X has no rows. Give it at least one.")
        self.sources = read_sources(source, n)
        if y is not None and count_rows(y) != n:
            raise ValueError(f"X has {n} rows and y has {count_rows(y)}. Give one for each row.")
        if y is None or pd.isna(np.asarray(y)).any():
            raise ValueError("y has missing values. Pass only the rows that have a target.")
        (self.X,) = indexable(X)
        self.y, self.source, self.kinds, self.lines = y, source, kinds or {}, lines
        self.embedded = embedded or {}
        index = getattr(X, "index", None)
        self.index = index if isinstance(index, pd.Index) else pd.RangeIndex(n)

    def __len__(self) -> int:
        return count_rows(self.y)

    def name(self, row: int) -> str:
        """Such as ``line 7``, or ``row`` and its label."""
        if self.lines is not None:
            return f"line {self.lines[row]}"
        return f"row {plain(self.index[[row]].item())}"

    def take(self, rows: Ints) -> Any:
        """Return the features of the rows at these increasing positions, in memory."""
        return take_rows(self.X, rows)

    def predict(self, estimator: Any) -> np.ndarray:
        """Return a fitted learner's prediction for every row."""
        return np.asarray(estimator.predict(self.X))

    def misfits(self, estimator: Any, yardstick: Yardstick) -> Floats:
        """Return how badly a fitted learner fits every row."""
        return yardstick.misfits(*describe_rows(estimator, self.X, np.asarray(self.y)))

    def fit(self, estimator: Any, params: dict[str, Any], rows: Mask) -> Any:
        """Return a clone of a learner, fitted on these rows."""
        training = Training(clone(estimator), self.X, np.asarray(self.y), params)
        return training.fit(rows)


def describe_rows(estimator: Any, X: Any, y: np.ndarray) -> tuple[Fit, Ints]:
    """Return what the learner inside any wrappers makes of these rows, and their class codes."""
    learner, seen = unwrap(estimator, Training(estimator, X, y))
    codes = class_codes(learner, seen.y) if is_classifier(learner) else np.zeros(len(y), dtype=int)
    return describe(learner, seen.X, seen.y), codes
