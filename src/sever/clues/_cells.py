"""The rows as the user gave them, before a pipeline made features of them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from sever._common.types import Floats, Ints
from sever.clues._mark import Mark
from sever.clues._words import TextWords, Words

Name = str | int | None
_GLANCE = 1000


class Cells:
    """An estimator's ``X``, read by column and only on demand.

    A frame whose dates are already counts of days since 1970 lists them in ``attrs["dates"]``.
    """

    def __init__(self, X: Any) -> None:
        is_numbers = isinstance(X, list | tuple) and not isinstance(X[0], str | dict)
        self._X: Any = np.asarray(X, dtype=object) if is_numbers else X

    @cached_property
    def dates(self) -> dict[Name, Floats]:
        """Each column of dates, in days since 1970."""
        from sever.columns import as_days

        counted = getattr(self._X, "attrs", {}).get("dates", ())
        days = {
            name: np.asarray(c, dtype=float) for name, c in self._of("number") if name in counted
        }
        return days | {name: as_days(cells) for name, cells in self._of("date")}

    def words(self) -> Iterator[Words]:
        """Yield the words of each column of text or, of a sparse matrix, its columns."""
        if sp.issparse(self._X):
            yield Words(self._X)
        for name, cells in self._of("text"):
            from sever.columns import as_text

            yield TextWords(as_text(cells).to_pylist(), name)

    def far_out(self, factor: float) -> Iterator[tuple[Name, Floats]]:
        """Yield the columns that may reach this many usual deviations from their median."""
        for names, block in self._numbers():
            some = block[:: len(block) // _GLANCE + 1].astype(float)
            some[~np.isfinite(some)] = 0
            with np.errstate(all="ignore"):
                center = np.median(some, axis=0)
                usual = np.median(np.abs(some - center), axis=0)
                extent = np.maximum(np.fmax.reduce(block) - center, center - np.fmin.reduce(block))
            for j in np.flatnonzero(extent > factor * usual):
                yield names[j], block[:, j].astype(float)

    def shared_values(self, rows: Ints, count: int) -> tuple[Mark, ...]:
        """Return up to ``count`` numbers that all these rows have, and fewest other rows do."""
        shared = [
            (
                np.sum(block[:, j] == block[rows[0], j]),
                Mark("value", names[j], block[rows[0], j].item()),
            )
            for names, block in self._numbers()
            for j in np.flatnonzero((block[rows] == block[rows[0]]).all(axis=0))
        ]
        return tuple(mark for _, mark in sorted(shared, key=lambda one: one[0])[:count])

    def _numbers(self) -> Iterator[tuple[list[Name], np.ndarray]]:
        X = self._X
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiu":
            yield list(range(X.shape[1])), X
        for name, cells in self._of("number"):
            from sever.columns import as_numbers

            yield [name], as_numbers(cells)[:, None]

    def _of(self, kind: str) -> list[tuple[Name, Any]]:
        return [(name, cells) for name, cells, found in self._columns if found == kind]

    @cached_property
    def _columns(self) -> list[tuple[Name, Any, str]]:
        X = self._X
        if sp.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind not in "OU"):
            return []
        from sever.columns import column_kind, frame_columns, is_frame

        columns: list[tuple[Name, Any]] = []
        if is_frame(X):
            given = [n if isinstance(n, str) else j for j, n in enumerate(self._X.columns)]
            columns = [
                (name, cells) for name, (_, cells) in zip(given, frame_columns(X), strict=True)
            ]
        elif isinstance(X, np.ndarray) and X.ndim == 2:
            columns = list(enumerate(X.T))
        elif hasattr(X, "__iter__") and isinstance(next(iter(X)), str):
            return [(None, X, "text")]
        return [(name, cells, column_kind(cells)) for name, cells in columns]
