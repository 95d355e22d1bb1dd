"""A table's rows as the gate takes them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sever._common.sklearn_private import take_rows
from sever._common.types import Ints, Mask
from sever.tables import Dataset, Table

# Enough to miss a class of one row in two thousand, and few enough cells to copy without a thought.
_MAX_ROWS, _MAX_CELLS = 50_000, 10_000_000


@dataclass(frozen=True, eq=False)
class Intake:
    """The judged rows, or a sample of many, and an account of the others.

    Attributes
    ----------
    X, y
        As `apply_schema` gives them.
    positions : ndarray of int
        Where those rows are in the `Dataset`.
    n_rows : int
        All the rows, judged or not.
    unjudged, repeated : ndarray of int
        The lines of all rows without a usable target, and of all that repeat an earlier row.
    """

    X: Any
    y: np.ndarray
    positions: Ints
    n_rows: int
    unjudged: Ints
    repeated: Ints

    @classmethod
    def of(
        cls,
        table: Table,
        data: Dataset,
        dropped: Mask | None = None,
        take: Callable[[Ints], Any] | None = None,
    ) -> "Intake":
        """Gather the rows of a table, but for those that a person has `dropped`.

        `take` brings rows of ``data.X`` into memory, if they are elsewhere.
        """
        counted = np.ones(len(table), dtype=bool) if dropped is None else ~dropped
        judged, y = np.flatnonzero(counted[data.rows]), np.asarray(data.y)
        positions = judged[sample_rows(len(judged), data.X)]
        X = (take or partial(take_rows, data.X))(positions)
        unjudged = counted.copy()
        unjudged[data.rows] = False
        repeats = judged[:0]
        if isinstance(data.X, pd.DataFrame):
            cells = pd.util.hash_pandas_object(data.X, index=False).to_numpy()
            repeats = judged[pd.DataFrame({"X": cells, "y": y}).iloc[judged].duplicated()]
        lines = table.lines[unjudged], table.lines[data.rows[repeats]]
        return cls(X, y[positions], positions, int(counted.sum()), *lines)


def sample_rows(n: int, X: Any, limit: int = _MAX_ROWS) -> Ints:
    """Choose, the same each time, as many of `n` rows like those of `X` as are worth reading."""
    width = X.nnz / X.shape[0] if hasattr(X, "nnz") else X.shape[1]
    size = min(n, limit, max(500, int(_MAX_CELLS / max(width, 1))))
    return np.sort(np.random.default_rng(0).choice(n, size, replace=False))
