"""Where each row came from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sever._common.types import Ints

NO_SOURCE = "(none)"


@dataclass(frozen=True, eq=False)
class SourceColumn:
    """One way to say where rows came from, such as the lab or the day.

    Attributes
    ----------
    name : str, int or None
        The column's name or, among several without names, its position.
    codes : ndarray of int
        Each row's position in ``levels``.
    levels : ndarray of str
        The sources' names, sorted. Rows without one share ``"(none)"``.
    """

    name: str | int | None
    codes: Ints
    levels: np.ndarray

    def take(self, rows: Ints) -> "SourceColumn":
        """Return the column for these rows only."""
        return replace(self, codes=self.codes[rows])


def read_sources(source: Any, n_samples: int) -> list[SourceColumn]:
    """Return the columns of a ``source`` argument: nothing, one column, or a table of several."""
    if source is None:
        return []
    import pandas as pd

    if isinstance(source, str) or not hasattr(source, "__len__"):
        raise ValueError(f"source takes a value for each row, such as X[{source!r}].")
    source = source.to_pandas() if hasattr(source, "to_pandas") else source
    table = pd.DataFrame(source)
    if len(table) != n_samples:
        raise ValueError(
            f"X has {n_samples} rows and source has {len(table)}. Give one for each row; for "
            "several columns, pass a frame."
        )
    is_alone = list(table.columns) == [0]
    columns = []
    for name, values in table.items():
        codes, found = pd.factorize(values, use_na_sentinel=False)
        names = [NO_SOURCE if pd.isna(one) else str(one).strip() or NO_SOURCE for one in found]
        levels, places = np.unique(np.array(names, dtype=object), return_inverse=True)
        name = None if is_alone else name if isinstance(name, int) else str(name)
        columns.append(SourceColumn(name, places[codes], levels))
    return columns
