"""A reviewer's decisions: from the lines of ``decisions.csv`` to rows of the table."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Ints, Mask
from sever._common.words import count
from sever.report import is_label_check, label_checks
from sever.tables import Table, TableError, on_lines, quote, read_table, some
from sever.workflow._keys import id_keys, may_be_rewritten

_COLUMNS = ("line", "id", "decision", "check")
_OTHER_VERSION = (
    "so the decisions belong to another version of the data. Use the table that was audited; "
    "decisions from an audit with --id also fit later versions"
)


@dataclass(frozen=True)
class _Decision:
    """One line of the file. `place` is that line's own number, and `line` the data's."""

    place: int
    line: int | None
    id: str
    keep: bool
    check: str


def read_decisions(
    source: Any,
    table: Table,
    id_column: str | None,
    checks: Callable[[Ints], list[str]],
    notes: list[str],
    frame: Any = None,
    targets: pd.Series | None = None,
) -> tuple[Mask, Mask]:
    """Return the rows of the table that were kept, and those that were dropped.

    Parameters
    ----------
    source : path or DataFrame
    table : Table
    id_column : str or None
        Decisions with an id are matched by this column, and all others by line.
    checks : callable
        Returns the fingerprints of the rows at some positions.
    notes : list of str
        Sentences for the user are added here.
    frame, targets : optional
        The user's own frame, and the targets by their rows' positions. The decisions from an
        estimator's report are matched by these.
    """
    try:
        decisions = _parse(source, id_column)
        if any(is_label_check(one.check) for one in decisions):
            decisions = _from_labels(decisions, table, id_column, frame, targets)
        finder = _Finder(table, id_column, checks, decisions)
        rows = finder.find_all()
    except TableError as error:
        raise TableError(f"--decisions: {error}") from error

    first: dict[int, _Decision] = {}
    for row, decision in zip(rows, decisions, strict=True):
        if (earlier := first.setdefault(row, decision)).keep != decision.keep:
            raise TableError(
                f"--decisions: its lines {earlier.place} and {decision.place} contradict each "
                f"other, as they keep and drop line {table.lines[row]} of the data; delete one."
            )
    keep, drop = np.zeros((2, len(table)), dtype=bool)
    for row, decision in first.items():
        (keep if decision.keep else drop)[row] = True
    notes.append(f"By decision, {count(int(keep.sum()), 'row')} kept and {drop.sum():,} dropped.")
    doubts = {
        "Changed since the decision, which holds all the same": finder.changed,
        "Found by its check, as a spreadsheet seems to have rewritten the id": finder.recovered,
    }
    for doubt, found in doubts.items():
        if found:
            lines = table.lines[sorted(found)]
            notes.append(f"{doubt}: {count(len(lines), 'row')} ({on_lines(lines)}).")
    return keep, drop


def _parse(source: Any, id_column: str | None) -> list[_Decision]:
    # As data, the header also makes a table of a file that holds no decision yet.
    file = read_table(source, header=0) if _is_path(source) else read_table(source)
    columns = [[cell.strip() for cell in file.text(name).to_pylist()] for name in file.names]
    places, header = file.lines.tolist(), file.header
    if header is None:
        header, places = [column.pop(0) for column in columns], places[1:]
    named = {name.strip().casefold(): cells for name, cells in zip(header, columns, strict=True)}
    # rows.csv with one more column is a file of decisions too, and has the id under its own name.
    if id_column is not None and id_column.casefold() in named.keys() - _COLUMNS:
        named.setdefault("id", named[id_column.casefold()])
    if "decision" not in named or not named.keys() & {"line", "id"}:
        raise TableError(
            f"the first line must name the columns decision, and id or line; it has {some(header)}."
        )

    decisions = []
    cells = (named.get(name, [""] * len(places)) for name in _COLUMNS)
    for place, line, id, word, check in zip(places, *cells, strict=True):
        if not word:
            continue
        if word.casefold() not in ("keep", "drop"):
            raise TableError(f"its line {place} says {quote(word)}; write keep, drop or nothing.")
        number = _line_number(line, place)
        decisions.append(_Decision(place, number, id, word.casefold() == "keep", check.lower()))
    return decisions


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _line_number(text: str, place: int) -> int | None:
    if not text:
        return None
    # A spreadsheet may write 1234 as 1234.0 or 1,234.
    whole = re.fullmatch(r"([0-9]{1,12}|[0-9]{1,3}(?:\W[0-9]{3}){1,3})(?:[.,]00?)?", text)
    if whole is None:
        raise TableError(f"its line {place} has {quote(text)} where a line's number belongs.")
    return int(re.sub(r"\W", "", whole[1]))


def _from_labels(
    decisions: list[_Decision],
    table: Table,
    id_column: str | None,
    frame: Any,
    targets: pd.Series | None,
) -> list[_Decision]:
    """Give the decisions from an estimator's report, which go by index label, the table's lines.

    That index was the frame's, the column of ids, or a count of the rows from 0. One of them must
    fit every decision, so that a few rows cannot match by chance.
    """
    theirs = [one for one in decisions if is_label_check(one.check)]
    indexes = [frame.index] if isinstance(frame, pd.DataFrame) else []
    indexes += [] if id_column is None else [pd.Index(table.text(id_column).to_pylist())]
    targets = pd.Series(index=pd.RangeIndex(0)) if targets is None else targets
    for index in [*indexes, pd.RangeIndex(len(table))]:
        positions = targets.index.to_numpy()
        by_check = _group(label_checks(index[positions], targets), positions)
        found = {one: by_check.get(one.check, []) for one in theirs}
        if all(len(rows) == 1 for rows in found.values()):
            lines = {one: int(table.lines[row]) for one, (row,) in found.items()}
            return [
                replace(one, line=lines[one], id="", check="") if one in lines else one
                for one in decisions
            ]
    raise TableError(
        "they come from an estimator's report, and the data has no rows with just those index "
        "labels and targets. Name the column that was the index with --id, or give the decisions "
        "to that estimator's fit, as trusted and excluded."
    )


class _Finder:
    """Finds the row that each decision is about.

    Attributes
    ----------
    changed : set of int
        The rows found by their id whose cells are no longer those that were decided on.
    recovered : set of int
        The rows found by their check alone.
    """

    def __init__(
        self,
        table: Table,
        id_column: str | None,
        checks: Callable[[Ints], list[str]],
        decisions: Sequence[_Decision],
    ) -> None:
        self._table, self._id_column = table, id_column
        self._checks, self._decisions = checks, decisions
        self.changed: set[int] = set()
        self.recovered: set[int] = set()

    def find_all(self) -> list[int]:
        is_by_id = [self._id_column is not None and bool(one.id) for one in self._decisions]
        candidates = [
            alike if by_id else [self._on_line(one)]
            for one, by_id, alike in zip(self._decisions, is_by_id, self._alike(), strict=True)
        ]
        asked = np.array(sorted({row for rows in candidates for row in rows}), dtype=int)
        checks = dict(zip(asked.tolist(), self._checks(asked), strict=True))

        found, unknown = [], []
        for one, by_id, rows in zip(self._decisions, is_by_id, candidates, strict=True):
            same = [row for row in rows if checks[row] == one.check]
            if one.check and not same and not by_id:
                raise TableError(
                    f"line {one.line} of the data is not the row that was decided on, "
                    f"{_OTHER_VERSION}."
                )
            if one.check and not same and may_be_rewritten(one.id):
                same = self._by_check.get(one.check, [])
            if not (same or rows):
                unknown.append(one.id)
                continue
            found.append(self._choose(one, same or rows))
            if one.check and not same:
                self.changed.add(found[-1])
            elif found[-1] not in rows:
                self.recovered.add(found[-1])
        if unknown:
            raise TableError(
                f"no row has the id {some(unknown)} in {quote(self._id_column)}. Check --id, or "
                "delete the decisions on rows that are gone."
            )
        return found

    def _on_line(self, one: _Decision) -> int:
        if one.line is None:
            fix = "name the ids' column with --id" if one.id else "fill in either"
            raise TableError(f"its line {one.place} has no line, and no id to go by; {fix}.")
        row = int(np.searchsorted(self._table.lines, one.line))
        if row == len(self._table) or self._table.lines[row] != one.line:
            raise TableError(f"the data has no row on line {one.line}, {_OTHER_VERSION}.")
        return row

    def _alike(self) -> list[list[int]]:
        """For each decision, the rows with its id, as far as a spreadsheet tells ids apart."""
        if self._id_column is None:
            return [[] for _ in self._decisions]
        wanted = id_keys(pa.chunked_array([[one.id for one in self._decisions]], pa.string()))
        keys = id_keys(self._table.text(self._id_column))
        rows = np.flatnonzero(pc.is_in(keys, wanted.combine_chunks()).to_numpy())
        by_key = _group(keys.take(rows).to_pylist(), rows)
        return [by_key.get(key, []) for key in wanted.to_pylist()]

    @cached_property
    def _by_check(self) -> dict[str, list[int]]:
        rows = np.arange(len(self._table))
        return _group(self._checks(rows), rows)

    def _choose(self, one: _Decision, rows: list[int]) -> int:
        """Among rows that go by one id, take that on the decision's line, or spelled like it."""
        if len(rows) == 1:
            return rows[0]
        lines = self._table.lines[rows].tolist()
        if one.line in lines:
            return rows[lines.index(one.line)]
        ids = self._table.text(str(self._id_column), np.array(rows)).to_pylist()
        spellings = one.id, one.id.removeprefix("'")
        exact = [row for row, id in zip(rows, ids, strict=True) if id.strip() in spellings]
        if len(exact) != 1:
            raise TableError(
                f"the id {quote(one.id)} could be any of {on_lines(lines)} of the data; say which "
                "in the column line."
            )
        return exact[0]


def _group(keys: Sequence[str], rows: Ints) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for key, row in zip(keys, rows.tolist(), strict=True):
        groups.setdefault(key, []).append(row)
    return groups
