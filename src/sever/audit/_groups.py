"""Each suspect group put into words, with the rows that show it best."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from sever._common.types import Floats, Ints
from sever._common.words import date, listed, plain
from sever.audit._batch import Batch
from sever.audit._result import Group
from sever.audit._sample import Column, Sample
from sever.audit._target import Target
from sever.audit._traits import find_traits, odd_values, repeated_rows
from sever.strategies import Evidence
from sever.strategies._base import highest

_EXAMPLES = 8
_EXAMPLE_COLUMNS = 6


class Exhibits:
    """The rows with the highest scores in each group and among the kept rows, and their setting.

    Attributes
    ----------
    sample : Sample
        Those rows, among enough others to compare them with.
    odd_cells : set of (int, str)
        Their positions and columns at which a number lies outside the kept rows' range.
    """

    def __init__(self, batch: Batch, target: Target, scores: Floats, groups: Ints) -> None:
        self._target, self._groups = target, groups
        ranks = np.nan_to_num(scores, nan=np.inf)
        self._rows = {int(g): highest(ranks, groups == g, _EXAMPLES) for g in np.unique(groups)}
        shown = np.concatenate(list(self._rows.values()))
        self.sample = sample = Sample(batch, groups, shown)
        self._columns = list(sample.columns)
        # A date's month and weekday may be traits, but in an example the date says it all.
        self._given = [c for c in sample.columns if c.name in batch.kinds or not batch.kinds]
        if not target.classify:
            self._columns.append(Column(target.name, "number", target.actual[sample.rows]))
        local = sample.rows.searchsorted(shown)
        self.odd_cells = {
            (int(row), column.name)
            for column in self._columns
            for row in shown[odd_values(column, sample.kept)[local]]
        }

    def suspect_groups(self, evidence: Sequence[Evidence]) -> list[Group]:
        """Describe every group, the largest first."""
        sample, groups = self.sample, []
        copies = repeated_rows(sample.columns) if sample.is_whole else None
        for number in self._rows.keys() - {-1}:
            members, why = self._groups == number, evidence[number]
            traits = find_traits(self._columns, sample.groups == number, sample.kept, copies)
            pull = self._absurd(number) if why.kind == "extreme" else self._target.pull(members)
            examples = self.examples(number, {trait.column for trait in traits})
            size = int(members.sum())
            groups.append(
                Group(number, size, why.kind, why.reason, why.figures, pull, traits, examples)
            )
        return sorted(groups, key=lambda group: (-group.size, group.number))

    def examples(self, number: int, preferred: Collection[str | None] = ()) -> pd.DataFrame:
        """A group's rows, or for -1 the kept ones, in the columns where they are oddest."""
        rows = self._rows.get(number, np.zeros(0, dtype=int))
        odd, local = self._odd_columns(number), self.sample.rows.searchsorted(rows)
        telling = sorted(self._given, key=lambda c: (-odd.count(c.name), c.name not in preferred))
        cells = {column.name: _cells(column, local) for column in telling[:_EXAMPLE_COLUMNS]}
        return pd.DataFrame(cells, index=rows)

    def _odd_columns(self, number: int) -> list[str]:
        return [name for row, name in self.odd_cells if self._groups[row] == number]

    def _absurd(self, number: int) -> str:
        names = sorted(set(map(plain, self._odd_columns(number))))[:3]
        where = f"Look at {listed(names)}. " if names else ""
        return f"{where}One such number can outweigh all the other rows."


def _cells(column: Column, rows: Ints) -> np.ndarray | list[str | None]:
    values = column.values[rows]
    return [None if np.isnan(v) else date(v) for v in values] if column.kind == "date" else values
