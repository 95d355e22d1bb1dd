"""Each flagged group put into words, with the rows that show it best."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp

from sever._common.types import Ints, Mask
from sever._common.words import count, date, listed, plain
from sever.audit._batch import Batch
from sever.audit._blame import blame_cells
from sever.audit._findings import Findings
from sever.audit._neighbours import effect_on_neighbours
from sever.audit._predictions import Predictions
from sever.audit._refits import Refits
from sever.audit._result import Group
from sever.audit._sample import Sample, SampleColumn, share_of_budget
from sever.audit._traits import find_traits, repeated_rows
from sever.audit._triggers import Trigger, name_marks
from sever.audit._usual import UsualRange
from sever.strategies import highest

_EXAMPLES = 8
_EXAMPLE_COLUMNS = 6
_NAMED_CELLS = 3
# As much as a browser sorts and searches without a wait.
_LISTED_ROWS = 5000
_LISTED_COLUMNS = 30
# Only this many groups, the largest, are searched for traits and put to the models.
_STUDIED_GROUPS = 20


class Exhibits:
    """The flagged rows with the highest scores, the closest calls, and their setting.

    Groups go by their position in `Findings.all_evidence`, and -1 stands for the unflagged rows.

    Attributes
    ----------
    sample : Sample
        Those rows, among enough others to compare them with.
    n_columns : int
        How many columns the user gave.
    odd_cells : set of (int, str)
        Their positions and columns at which a number lies outside the unflagged rows' range.
    blame : dict of int to Blame
    """

    def __init__(self, batch: Batch, target: Predictions, found: Findings, refits: Refits) -> None:
        self._batch, self._target, self._found, self._refits = batch, target, found, refits
        self._examples = {
            key: rows[highest(found.ranks[rows], found.flagged[rows], _EXAMPLES)]
            for key, rows in found.members.items()
        }
        self._examples[-1] = highest(found.ranks, found.ordinary & ~found.trusted, _EXAMPLES)
        examples = np.concatenate(list(self._examples.values()))
        # Every group is seen, also one whose rows each look passable.
        ranks = np.where(np.isin(np.arange(len(batch)), examples), np.inf, found.ranks)
        rows = np.sort(highest(ranks, found.flagged, int(_LISTED_ROWS * share_of_budget(batch.X))))
        self._listed = rows[np.argsort(-found.ranks[rows], kind="stable")]
        shown = np.union1d(examples, rows)
        self.sample = sample = Sample(batch, found, shown)

        # A date's month and weekday may be traits, but in an example the date says it all.
        is_table = bool(batch.kinds or batch.embedded)
        self._given = [c for c in sample.columns if c.name in batch.kinds or not is_table]
        self.n_columns = len(batch.kinds) if is_table else sample.n_columns
        kind = "category" if target.classify else "number"
        self._outcome = SampleColumn(target.name, kind, target.actual[sample.rows])
        # A sparse matrix's few values in a column have no usual range.
        doubted = [*([] if sp.issparse(sample.X) else self._given), self._outcome]
        local = sample.rows.searchsorted(shown)
        self.odd_cells = {
            (int(row), column.name)
            for column in doubted
            if column.kind in ("number", "date")
            for row in shown[
                UsualRange(column.values[sample.ordinary]).is_odd(column.values[local])
            ]
        }
        self._odd_columns: dict[int, Counter[str]] = {key: Counter() for key in self._examples}
        for row, name in self.odd_cells:
            self._odd_columns[found.all_groups[row]][name] += 1
        self.blame = blame_cells(refits.model, sample, doubted, target, found, self._listed)

    def groups(self) -> list[Group]:
        """Describe every group, the largest first."""
        sample, copies = self.sample, {}
        if sample.is_whole and sample.columns and self._found.members:
            copies = repeated_rows(sample.columns, self._outcome)
        return [
            self._group(key, copies, is_studied=rank < _STUDIED_GROUPS)
            for rank, key in enumerate(self._found.members)
        ]

    def _group(self, key: int, copies: Mapping[str, Mask], is_studied: bool) -> Group:
        sample, target, found, refits = self.sample, self._target, self._found, self._refits
        rows, why = found.members[key], found.all_evidence[key]
        for_review = key >= len(found.evidence)
        is_ruinous = why.kind == "extreme" and not (for_review or found.screened)
        pull = self._absurd(key) if is_ruinous else target.pull(rows)
        shared = name_marks(why.marks, rows, self._batch, sample, target)
        traits, notes = [], self._blamed(key)
        if is_studied:
            columns = sample.columns if target.classify else [*sample.columns, self._outcome]
            if len(rows) > 1:
                traits = find_traits(columns, sample.drawn(key), sample.ordinary, copies)
            if trigger := Trigger.of(why.marks, key, sample, target):
                aware = refits.model if for_review else refits.with_suspects
                unaware = refits.without_review if for_review else refits.model
                if unaware is not None:
                    clause, unaware_pull = trigger.the_rest(unaware)
                    shared += clause
                    # A model that has learned the trigger finds nothing wrong with these rows.
                    pull = unaware_pull if for_review and unaware_pull else pull
                if aware is not None and unaware is not None:
                    notes.append(trigger.effect(aware, unaware))
            elif not for_review and why.kind != "extreme" and refits.with_suspects is not None:
                models = refits.with_suspects, refits.model
                notes.append(effect_on_neighbours(*models, sample, target, key))
        return Group(
            key - for_review * len(found.evidence),
            len(rows),
            why.kind,
            why.reason,
            why.figures,
            pull,
            traits,
            self.examples(key, {trait.column for trait in traits}),
            for_review=for_review,
            trigger=shared and f"{shared}.",
            notes=list(filter(None, notes)),
        )

    def _blamed(self, key: int) -> list[str]:
        rows = [row for row in self.blame if self._found.all_groups[row] == key]
        # The worst rows are often those that no slip explains, and would hide what most rows share.
        slips = Counter(filter(None, (self.blame[row].slip for row in rows)))
        rows.sort(key=lambda row: -slips[self.blame[row].slip])
        notes = [
            f"In {self._batch.name(row)}, {self.blame[row].sentence}" for row in rows[:_NAMED_CELLS]
        ]
        if rest := rows[_NAMED_CELLS:]:
            columns = Counter(name for row in rest for name in self.blame[row].columns)
            names = listed([plain(name) for name, _ in columns.most_common(3)])
            where = f"{'mostly ' * (len(columns) > 3)}in {names}"
            notes.append(f"A faulty cell is named for {count(len(rest), 'more row')}, {where}.")
        return notes

    def examples(self, key: int, preferred: Collection[str | None] = ()) -> pd.DataFrame:
        """A group's rows with the highest scores, in the columns where they are oddest."""
        odd = self._odd_columns[key]
        telling = sorted(self._given, key=lambda c: (-odd[c.name], c.name not in preferred))
        return self._table(self._examples[key], telling[:_EXAMPLE_COLUMNS])

    def listed(self, groups: Sequence[Group]) -> pd.DataFrame:
        """The flagged rows with the highest scores, the columns that explain them first."""
        blamed = Counter(name for blame in self.blame.values() for name in blame.columns)
        odd = Counter(name for _, name in self.odd_cells)
        shared = {trait.column for group in groups for trait in group.traits}
        telling = sorted(
            self._given, key=lambda c: (-blamed[c.name], c.name not in shared, -odd[c.name])
        )
        return self._table(self._listed, telling[:_LISTED_COLUMNS])

    def _table(self, rows: Ints, columns: Sequence[SampleColumn]) -> pd.DataFrame:
        local = self.sample.rows.searchsorted(rows)
        return pd.DataFrame({column.name: _cells(column, local) for column in columns}, index=rows)

    def _absurd(self, key: int) -> str:
        names = sorted(map(plain, self._odd_columns[key]))[:3]
        where = f"Look at {listed(names)}. " if names else ""
        return f"{where}One such number can outweigh all the other rows."


def _cells(column: SampleColumn, rows: Ints) -> np.ndarray | list[str | None]:
    values = column.values[rows]
    return [None if np.isnan(v) else date(v) for v in values] if column.kind == "date" else values
