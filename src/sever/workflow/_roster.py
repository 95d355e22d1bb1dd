"""Which row is which, and what the user knows of each, whatever the features are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sever._common.files import PathLike
from sever._common.types import Ints, Mask
from sever._common.validation import check_rows
from sever.columns import is_string
from sever.tables import Schema, Table, check_clean_path, on_lines, read_trusted, write_clean
from sever.workflow._decisions import read_decisions
from sever.workflow._keys import fingerprints
from sever.workflow._pictures import Pictures
from sever.workflow._settings import Settings


@dataclass(frozen=True)
class RoleColumns:
    """The columns that describe a row and are not learned from, under the table's own names."""

    id: str | None = None
    sources: tuple[str, ...] = ()
    trusted: str | None = None

    @classmethod
    def find(cls, table: Table, settings: Settings, usual_id: str | None = None) -> "RoleColumns":
        """Look the columns up. `usual_id` serves if the table has it and no other is named."""
        id = table.match(usual_id) if usual_id and table.header else None
        if settings.id is not None:
            id = table.find(settings.id, "--id")
        sources = (table.find(name, "--source") for name in split_names(table, settings.source))
        is_column = isinstance(settings.trusted, str)
        trusted = table.find(settings.trusted, "--trusted") if is_column else None
        return cls(id, tuple(dict.fromkeys(sources)), trusted)

    @property
    def flags(self) -> dict[str, str]:
        """Each column, and a flag that named it."""
        pairs = [(self.id, "--id"), *((name, "--source") for name in self.sources)]
        pairs.append((self.trusted, "--trusted"))
        return {name: flag for name, flag in pairs if name is not None}


def split_names(table: Table, given: Sequence[str]) -> list[str]:
    """Split lists of columns at their commas, unless the comma is part of a column's name."""
    parts = ([names] if table.match(names) else names.split(",") for names in given)
    return [name for names in parts for name in names if name]


@dataclass(eq=False)
class Roster:
    """A table's rows, with their ids, sources and decisions. Rows go by position in the table.

    Attributes
    ----------
    table : Table
    roles : RoleColumns
    trusted, excluded : ndarray of bool
        The rows that are never removed, and those never learned from.
    kept_by_decision, dropped_by_decision : ndarray of bool
        Those of them that a file of decisions named.
    pictures : dict of str to Pictures
        The columns whose images a model sees.
    """

    table: Table
    roles: RoleColumns
    trusted: Mask = field(init=False)
    excluded: Mask = field(init=False)
    kept_by_decision: Mask = field(init=False)
    dropped_by_decision: Mask = field(init=False)
    pictures: dict[str, Pictures] = field(init=False, default_factory=dict)

    def mark(
        self, settings: Settings, frame: Any = None, targets: pd.Series | None = None
    ) -> list[str]:
        """Mark the trusted and the excluded rows, and return notes.

        `frame` is the user's own, and `targets` go by their rows' positions.
        """
        n, notes = len(self.table), list[str]()
        if self.roles.trusted is None:
            trusted = check_rows(settings.trusted, n, "trusted", frame)
        else:
            trusted = read_trusted(self.table, self.roles.trusted)
        keep = drop = np.zeros(n, dtype=bool)
        if settings.decisions is not None:
            keep, drop = read_decisions(
                settings.decisions, self.table, self.roles.id, self.checks, notes, frame, targets
            )
        self.kept_by_decision, self.dropped_by_decision = keep, drop
        self.trusted = trusted | keep
        self.excluded = check_rows(settings.excluded, n, "excluded", frame) | drop
        if (both := self.table.lines[self.trusted & self.excluded]).size:
            raise ValueError(
                f"A row cannot be both trusted and dropped, as on {on_lines(both)} of the data; "
                "take back one or the other."
            )
        return notes

    def labels(self, rows: Ints | None = None) -> pd.DataFrame:
        """What identifies these rows, or all: their lines, ids and sources."""
        lines = pd.DataFrame({"line": self.table.lines if rows is None else self.table.lines[rows]})
        names = list(filter(None, [self.roles.id, *self.roles.sources]))
        theirs = self.table.to_frame(names, rows).rename(columns={"line": "line (input)"})
        return pd.concat([lines, theirs], axis=1) if names else lines

    def cells(self, rows: Ints) -> pd.DataFrame:
        """These rows, as the file spells them, without the bytes of any images."""
        raw = {name for name, one in self.pictures.items() if not is_string(one.cells.type)}
        return self.table.to_frame([name for name in self.table.names if name not in raw], rows)

    def thumbnails(self, rows: Ints) -> dict[str, list[bytes | None]]:
        """Small JPEGs of these rows' images, by column."""
        return {name: column.thumbnails(rows) for name, column in self.pictures.items()}

    def sources(self, rows: Ints) -> pd.DataFrame | None:
        """Where these rows came from, as an estimator's ``source`` takes it."""
        if not self.roles.sources:
            return None
        return self.table.to_frame(self.roles.sources, rows)

    def checks(self, rows: Ints) -> list[str]:
        """A fingerprint of each of these rows."""
        matrix = None if self.table.matrix is None else self.table.matrix[rows]
        return fingerprints((self.table.text(name, rows) for name in self.table.names), matrix)

    def check_clean_path(self, path: PathLike) -> None:
        """Refuse a file that `write_clean` cannot write."""
        check_clean_path(self.table, path)

    def write_clean(self, keep: Mask, path: PathLike, schema: Schema | None) -> None:
        """Write these rows with their values as they were."""
        write_clean(self.table, keep, path, schema=schema)

    def keys(self, rows: Ints) -> pd.DataFrame:
        """How a file of decisions names these rows."""
        ids = "" if self.roles.id is None else self.table.text(self.roles.id, rows).to_pylist()
        return pd.DataFrame({"line": self.table.lines[rows], "id": ids, "check": self.checks(rows)})

    def decisions(self) -> pd.DataFrame:
        """The decisions that were given, by this table's lines, for the report to carry on."""
        rows = np.flatnonzero(self.kept_by_decision | self.dropped_by_decision)
        words = np.where(self.kept_by_decision[rows], "keep", "drop")
        return self.keys(rows).assign(decision=words)[["line", "id", "decision", "check"]]


def beside(labels: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Join `Roster.labels` and results. A user's column gives way where its name is taken."""
    return pd.concat([give_way(labels, results), results], axis=1)


def give_way(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Rename those of a user's columns whose names are taken."""
    taken, names = {*ours, *theirs}, {}
    for name in theirs.columns.intersection(ours.columns):
        names[name] = f"{name} (input)"
        while names[name] in taken:
            names[name] += "'"
    return theirs.rename(columns=names)
