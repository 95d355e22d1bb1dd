"""The raw cells of rows on the workers. A whole column comes to the client only for a reason."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.clues import Cells, Mark, Words
from sever.dask._table import BlockTable

# Far values are sorted into bins, each this many times as far out as the last. A gap that makes a
# value absurd is wide enough to leave one of them empty.
_RATIO, _BINS = 1.4, 64


class BlockCells(Cells):
    """Offers the dense numbers that the learner reads, and no words."""

    def __init__(self, table: BlockTable) -> None:
        self._table = table
        names = range(table.shape[1]) if table.names is None else table.names
        self._names = [name if isinstance(name, str) else j for j, name in enumerate(names)]

    @cached_property
    def dates(self) -> dict[Any, Floats]:
        counted = getattr(self._table.example, "attrs", {}).get("dates", ())
        which = np.flatnonzero([name in counted for name in self._names])
        return dict(self._named(which))

    def words(self) -> Iterator[Words]:
        yield from ()

    def far_out(self, factor: float) -> Iterator[tuple[Any, Floats]]:
        if self._table.sparse:
            return
        glance = self._table.glance
        center, usual = np.array([_spread(column) for column in glance[:-2].T]).reshape(-1, 2).T
        # The first bin lies just under the factor, which allows for the sample's error.
        start = factor * usual / _RATIO**2
        which = np.flatnonzero(np.abs(glance[-2:] - center).max(axis=0) > start * _RATIO)
        if which.size:
            found = self._table.blocks.map(partial(_occupied, which, center[which], start[which]))
            occupied = np.any(found, axis=0)
            has_gap = (occupied[:, :, 1:] > occupied[:, :, :-1]).any(axis=(0, 2))
            yield from self._named(which[has_gap])

    def shared_values(self, rows: Ints, count: int) -> tuple[Mark, ...]:
        if self._table.sparse:
            return ()
        low, high = self._table.take(rows).ends()
        which = np.flatnonzero(low == high)
        sizes = sum(self._table.blocks.map(partial(_count_equal, which, low[which])))
        rarest = which[np.argsort(sizes, kind="stable")[:count]]
        return tuple(Mark("value", self._names[j], float(low[j])) for j in rarest)

    def _named(self, which: Ints) -> Iterator[tuple[Any, Floats]]:
        for j, column in zip(which, self._table.columns(which), strict=True):
            yield self._names[j], column.astype(np.float64)


def _spread(column: Floats) -> tuple[float, float]:
    """The median, and the usual distance from it among the values that differ from it."""
    known = column[np.isfinite(column)]
    center = float(np.median(known)) if known.size else 0.0
    sizes = np.abs(known[known != center] - center)
    return center, float(np.median(sizes)) if sizes.size else np.inf


def _occupied(which: Ints, center: Floats, start: Floats, rows: Floats) -> Mask:
    """For either side of these columns, which bins from ``start`` outwards have a value."""
    far = (rows[:, which] - center) / start
    at, columns = np.nonzero(np.abs(far) > 1)
    values, occupied = far[at, columns], np.zeros((2, len(which), _BINS), dtype=bool)
    bins = np.minimum(np.log(np.abs(values)) / np.log(_RATIO), _BINS - 1)
    occupied[(values < 0).astype(int), columns, bins.astype(int)] = True
    return occupied


def _count_equal(which: Ints, values: Floats, rows: Floats) -> Ints:
    return np.sum(rows[:, which] == values, axis=0)
