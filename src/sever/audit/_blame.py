"""Which cell of a flagged row is at fault, and what it was likely meant to hold.

Any miss can be explained by some change to some cell. So a feature is only doubted if it lies
outside its column's range, only common slips are tried, and the model is asked about each.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from sever._common.types import Ints
from sever._common.words import listed, number, plain
from sever.audit._details import Blame
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions
from sever.audit._sample import Sample, SampleColumn
from sever.audit._slips import Slip, is_placeholder, wrong_keys, wrong_order, wrong_units
from sever.audit._spelling import blame_spelling
from sever.audit._usual import UsualRange

# Misfits in noise levels: 95% of sound rows are within the first, and nearly all within the second.
_FITS = 2
_IMPLAUSIBLE = 3
# As a share of the target's spread: a flexible model misses its own rows by less than new ones.
_LEAST_NOISE = 0.1
# Another value is named too if it is at least this likely, beside the likeliest.
_RIVAL = 1 / 3
# The cells of all the repaired rows that the model is asked about.
_CELLS = 2_000_000


@dataclass(eq=False)
class _Repair:
    """New values for one or two columns of a row, the doubted column first."""

    cells: dict[int, float]
    cause: str
    weight: float
    misfit: float = np.inf

    @property
    def column(self) -> int:
        return next(iter(self.cells))

    @property
    def value(self) -> float:
        return self.cells[self.column]

    @property
    def likelihood(self) -> float:
        return self.weight * float(np.exp(-(self.misfit**2) / 2))


def blame_cells(
    model: Any,
    sample: Sample,
    columns: Sequence[SampleColumn],
    target: Predictions,
    found: Findings,
    rows: Ints,
) -> dict[int, Blame]:
    """Name the faulty cells of these rows, where that can be done. ``columns`` may end in y."""
    if not len(rows) or not sample.ordinary.any():
        return {}
    blame = _CellSearch(model, sample, columns, target, found).blame(rows)
    if target.classify and not found.screened:
        blame |= blame_spelling(model, sample, target, found, rows)
    return {row: blame[row] for row in rows.tolist() if row in blame}


def _rounded(value: float) -> str:
    return number(float(f"{value:.2g}"))


class _CellSearch:
    """The sample's numbers. Rows go by their position in the sample."""

    def __init__(
        self,
        model: Any,
        sample: Sample,
        columns: Sequence[SampleColumn],
        target: Predictions,
        found: Findings,
    ) -> None:
        self._model, self._sample, self._target, self._found = model, sample, target, found
        self._columns = [column for column in columns if column.kind in ("number", "date")]
        self._ranges = [UsualRange(column.values[sample.ordinary]) for column in self._columns]
        self._y = None if target.classify else len(self._columns) - 1
        self._actual, self._predicted = target.actual[sample.rows], target.predicted[sample.rows]

    def blame(self, rows: Ints) -> dict[int, Blame]:
        local, budget = self._sample.rows.searchsorted(rows), _CELLS // self._sample.width
        odd: dict[int, list[int]] = defaultdict(list)
        for j, (column, usual) in enumerate(zip(self._columns, self._ranges, strict=True)):
            for i in local[usual.is_odd(column.values[local])]:
                odd[i].append(j)
        repairs: dict[int, list[_Repair]] = {}
        for i in local[~pd.isna(self._predicted[local])]:
            if (odd[i] or self._y is not None) and len(odd[i]) <= 2 and budget > 0:
                repairs[i] = list(self._repairs(i, odd[i]))
                budget -= len(repairs[i]) if odd[i] else 0
        unrepaired = {i: _Repair({}, "", 1.0) for i, some in repairs.items() if some}
        # A model that takes numbers for codes may refuse a new one, and so confirms nothing.
        with suppress(ValueError, TypeError):
            self._ask([(i, one) for i in unrepaired for one in (unrepaired[i], *repairs[i])])

        blame, guesses = {}, defaultdict(list)
        for i, row in zip(local, rows.tolist(), strict=True):
            one = (
                self._mend(i, odd[i], repairs[i], unrepaired[i].misfit) if i in unrepaired else None
            )
            if one := one or self._point_at(i, odd[i]):
                blame[row] = one
                if len(odd[i]) > 2 or not any(self._is_absurd(i, j) for j in odd[i]):
                    guesses[self._sample.groups[i]].append(row)
        # Rows that went for one cause have one fault, so a slip that fits only a few is chance.
        sizes = np.bincount(self._sample.groups[local])
        for key, some in guesses.items():
            is_one_cause = self._found.all_evidence[key].kind not in ("lone", "extreme")
            if is_one_cause and 2 * len(some) < sizes[key]:
                for row in some:
                    del blame[row]
        return blame

    def _repairs(self, i: int, odd: list[int]) -> Iterator[_Repair]:
        # Where the noise is as large as the prediction, a tenth of any target seems to fit.
        is_vague = self._y is not None and _FITS * self._noise(self._predicted[i]) > abs(
            self._predicted[i]
        )
        # So does a tenth of a true one, far along the tail of the noise, as rows for review may be.
        is_vague |= bool(self._sample.kept[i])
        if not odd and self._y is not None and self._ranges[self._y].low >= 0 and not is_vague:
            # A wrong unit can leave a skewed target within its range.
            yield from self._retyped(i, self._y, list(wrong_units(self._value(i, self._y))))
        for j in odd:
            value, usual = self._value(i, j), self._ranges[j]
            if self._columns[j].kind == "date" or (
                j == self._y and is_vague and not self._is_absurd(i, j)
            ):
                continue
            if is_placeholder(value):
                grid = np.quantile(usual.values, np.linspace(0.02, 0.98, 49), method="nearest")
                yield from (_Repair({j: other}, "a placeholder", 1.0) for other in np.unique(grid))
                continue
            slips = [*wrong_units(value), *wrong_keys(value)]
            # Some order of its digits brings any value just past the range back into it.
            yield from self._retyped(
                i, j, [*slips, *wrong_order(value)] if usual.is_absurd(value) else slips
            )
            for k, column in enumerate(self._columns):
                other = self._value(i, k)
                if column.kind == "number" and usual.holds(other) and self._ranges[k].holds(value):
                    # Two odd cells are hardly a coincidence; one that suits another column may be.
                    weight = 100.0 if k in odd else 0.1 * usual.commonness(other)
                    yield _Repair({j: other, k: value}, "swapped", weight)

    def _retyped(self, i: int, j: int, slips: list[Slip]) -> Iterator[_Repair]:
        usual, seen = self._ranges[j], set()
        # A tenth of a true value has a decimal too many. An absurd one may have been rounded late.
        if not self._is_absurd(i, j):
            slips = [slip for slip in slips if not usual.is_too_fine(slip.value)]
        for value, cause, weight in sorted(slips, key=lambda slip: -slip.weight):
            if usual.holds(value) and value not in seen:
                seen.add(value)
                yield _Repair({j: value}, cause, weight * usual.commonness(value))

    def _ask(self, questions: list[tuple[int, _Repair]]) -> None:
        """Set each repair's misfit."""
        if not questions:
            return
        rows = np.array([i for i, _ in questions])
        edits = [
            [(self._columns[j].place, value) for j, value in one.cells.items() if j != self._y]
            for _, one in questions
        ]
        if self._y is None:
            chances = self._target.outputs(self._model, self._sample.edited(rows, edits))
            own = np.sum(chances * (self._actual[rows, None] == self._model.classes_), axis=1)
            # The deviance residual, which reads like a number of noise levels.
            misfits = np.sqrt(-2 * np.log(np.clip(own, 1e-300, 1)))
        else:
            predicted, asked = self._predicted[rows], np.flatnonzero(list(map(len, edits)))
            if len(asked):
                X = self._sample.edited(rows[asked], [edits[k] for k in asked])
                predicted[asked] = self._target.predict(self._model, X)
            actual = [one.cells.get(self._y, self._actual[i]) for i, one in questions]
            misfits = np.abs(np.array(actual) - predicted) / self._noise(predicted)
        for (_, one), misfit in zip(questions, misfits, strict=True):
            one.misfit = misfit

    @cached_property
    def _noise(self) -> Callable[[Any], Any]:
        """The noise level at a prediction, from the unflagged rows in each fifth of them."""
        rows = np.flatnonzero(self._sample.ordinary)
        rows = rows[np.argsort(self._predicted[rows])]
        parts = np.array_split(rows, np.clip(len(rows) // 50, 1, 5))
        misses = np.abs(self._actual - self._predicted)
        least = _LEAST_NOISE * np.std(self._actual[rows]) + 1e-300
        levels = [max(np.quantile(misses[part], 0.68), least) for part in parts]
        at = [np.median(self._predicted[part]) for part in parts]
        return partial(np.interp, xp=at, fp=levels)

    def _mend(self, i: int, odd: list[int], repairs: list[_Repair], before: float) -> Blame | None:
        """Word the likeliest repair that the model confirms or, for a plain fault, allows."""

        def is_confirmed(one: _Repair) -> bool:
            return before > _IMPLAUSIBLE and one.misfit <= _FITS and set(odd) <= set(one.cells)

        def is_allowed(one: _Repair) -> bool:
            is_plain = self._is_absurd(i, one.column) or sorted(one.cells) == odd[-2:] != odd[-1:]
            return is_plain and one.misfit <= _IMPLAUSIBLE

        fitting = [one for one in repairs if is_confirmed(one) or is_allowed(one)]
        if not fitting:
            return None
        best = max(fitting, key=lambda one: one.likelihood)
        j = best.column
        names = tuple(self._columns[k].name for k in best.cells)
        if len(best.cells) == 2:
            cells = listed([self._cell(i, k) for k in best.cells])
            return Blame(names, f"{cells}: the two were probably swapped.", best.cause)
        tried = [one for one in repairs if list(one.cells) == [j]]
        if is_placeholder(self._value(i, j)) and odd:
            guess = self._predicted[i] if j == self._y else best.value
            is_telling = j == self._y or 2 * sum(one.misfit <= _FITS for one in tried) < len(tried)
            hint = f"; the rest of the row suggests about {_rounded(guess)}" if is_telling else ""
            return Blame(names, f"{self._cell(i, j)}, probably a placeholder{hint}.")

        rivals = [one for one in tried if one.likelihood >= _RIVAL * best.likelihood]
        rivals.sort(key=lambda one: -one.likelihood)
        sizes = np.abs([one.value for one in tried if one.misfit <= _IMPLAUSIBLE])
        # The column spans several powers of ten, and the model cannot say which is meant.
        if sizes.max() > 3 * sizes.min():
            return None
        if len(rivals) > 2:
            meant = f"about {_rounded(best.value)}"
        else:
            causes = " or ".join(dict.fromkeys(one.cause for one in rivals))
            meant = f"{' or '.join(number(one.value, 10) for one in rivals)} ({causes})"
        # The model objects to a true record, and to any value far along a heavy tail.
        may_be_true = not self._is_absurd(i, j) or self._ranges[j].has_heavy_tail
        how_sure = "probably" if is_confirmed(best) and not may_be_true else "perhaps"
        return Blame(names, f"{self._cell(i, j)}; it should {how_sure} be {meant}.", best.cause)

    def _point_at(self, i: int, odd: list[int]) -> Blame | None:
        """Name the absurd cells of a row that no slip explains."""
        is_extreme = self._found.all_evidence[self._sample.groups[i]].kind == "extreme"
        absurd = [j for j in odd if self._is_absurd(i, j)] or odd * is_extreme
        # A row that is far out in many columns is another kind of row, and no cell is to blame.
        if not absurd or (len(odd) > 2 and len(absurd) > 1 and not is_extreme):
            return None
        parts = []
        for j in absurd[:2]:
            column, usual = self._columns[j], self._ranges[j]
            if column.kind == "number" and is_placeholder(self._value(i, j)):
                parts.append(f"{self._cell(i, j)}, probably a placeholder")
            else:
                ends = f"{column.spell(usual.low)} to {column.spell(usual.high)}"
                parts.append(f"{self._cell(i, j)}, far outside its usual {ends}")
        return Blame(tuple(self._columns[j].name for j in absurd[:2]), "; ".join(parts) + ".")

    def _value(self, i: int, j: int) -> float:
        return float(self._columns[j].values[i])

    def _is_absurd(self, i: int, j: int) -> bool:
        value, usual = self._value(i, j), self._ranges[j]
        return bool(usual.is_absurd(value) or (value < 0 <= usual.low and is_placeholder(value)))

    def _cell(self, i: int, j: int) -> str:
        column = self._columns[j]
        return f"{plain(column.name)} is {column.spell(self._value(i, j), 10)}"
