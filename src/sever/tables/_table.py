"""A file's cells as they were, and how to find a column among them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sever._common.types import Ints
from sever.columns import as_text
from sever.tables._errors import TableError, quote, some


@dataclass(eq=False)
class Table:
    """The data rows of a file, untyped and in their order.

    Attributes
    ----------
    cells : dict of str to pyarrow.ChunkedArray
        Each column under a unique name; "column 3" where the file gives none. Text files
        and workbooks give strings; the other formats keep their types.
    lines : ndarray of int
        The line on which each row starts, its sheet row, or its position, from 1.
    header : list of str or None
        The names as the file spells them, or None if it has no header.
    format : {"text", "workbook", "parquet", "jsonl", "json", "frame", "npz", "svmlight"}
    notes : list of str
        What was inferred while reading, as sentences for the user.
    separator, encoding : str or None
        Those of a text file.
    decimal, date_order : str or None
        The user's overrides.
    matrix : sparse matrix or None
        The features of a sparse file, whose `cells` hold the target alone.
    positions : list of int
        Where each column lies in a text file or a sheet, from 0.
    sheet_rows : list of list or None
        A workbook's values with their own types, to write a workbook again.
    content : pyarrow.Table or None
        A Parquet file as it is stored, to write Parquet again.
    records : list of str or None
        The text of each row of a JSON file, to write JSON again.
    """

    cells: dict[str, pa.ChunkedArray]
    lines: Ints
    header: list[str] | None
    format: str
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    matrix: Any = None
    positions: list[int] = field(default_factory=list)
    sheet_rows: list[list[Any]] | None = field(default=None, repr=False)
    content: pa.Table | None = field(default=None, repr=False)
    records: list[str] | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return list(self.cells)

    def match(self, name: str) -> str | None:
        """Return the column called `name`, whatever its letter case and spacing, or None."""
        if name in self.cells:
            return name
        found = self._spellings.get(name_key(name), [])
        if len(found) > 1:
            raise TableError(f"{quote(name)} could be any of {some(found)}; spell it exactly.")
        return found[0] if found else None

    def find(self, column: str | int | None, flag: str = "--target") -> str:
        """Return the name of a column given by name or position (1 is first, -1 is last).

        `flag` is the option that the user gave it with, for the error.
        """
        if column is None:
            raise TableError(f"Name the column to predict with {flag}: {some(self.names, 12)}.")
        if isinstance(column, str) and (name := self.match(column)) is not None:
            return name
        wanted = {"first": "1", "last": "-1"}.get(str(column).lower(), str(column).strip())
        names = self.names
        if re.fullmatch(r"-?[0-9]{1,9}", wanted):
            position = int(wanted)
            if not 1 <= abs(position) <= len(names):
                raise TableError(
                    f"{flag}: there is no column {position}; positions run from 1 to {len(names)}."
                )
            return names[position - (position > 0)]
        raise TableError(f"{flag}: there is no column {quote(column)}. {self.suggest(wanted)}")

    def suggest(self, name: str) -> str:
        """Say what to do about a name that no column has."""
        if self.header is None:
            return f"No header was found: give a position (1 to {len(self.cells)}) or --header 1."
        if close := difflib.get_close_matches(name_key(name), self._spellings, n=1):
            return f"Did you mean {quote(self._spellings[close[0]][0])}?"
        return f"The columns are {some(self.names, 12)}."

    def text(self, name: str, rows: Ints | None = None) -> pa.ChunkedArray:
        """Return a column's cells as strings: "" for an absent value, JSON for a nested one."""
        return as_text(self.column(name, rows))

    def column(self, name: str, rows: Ints | None = None) -> pa.ChunkedArray:
        """Return a column's cells as they are stored, in these rows (positions) or in all."""
        return self.cells[name] if rows is None else self.cells[name].take(rows)

    def take(self, rows: Ints) -> "Table":
        """Return a table of these rows (positions)."""
        return replace(
            self,
            cells={name: self.column(name, rows) for name in self.cells},
            lines=self.lines[rows],
            matrix=None if self.matrix is None else self.matrix[rows],
            sheet_rows=self.sheet_rows and [self.sheet_rows[i] for i in rows],
            records=self.records and [self.records[i] for i in rows],
        )

    def to_frame(
        self, names: Sequence[str] | None = None, rows: Ints | None = None
    ) -> pd.DataFrame:
        """Return some columns of some rows (positions) as text, for ids, sources and examples."""
        names = self.names if names is None else names
        return pd.DataFrame({name: self.text(name, rows).to_pandas() for name in names})

    @cached_property
    def sample(self) -> Ints:
        """Enough rows to tell a column's type from; random, so that no period can hide one."""
        size = min(len(self), 20_000, max(500, 1_000_000 // max(1, len(self.cells))))
        return np.sort(np.random.default_rng(0).choice(len(self), size, replace=False))

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.cells:
            spellings.setdefault(name_key(name), []).append(name)
        return spellings


def name_key(name: str) -> str:
    """Reduce a name to what stays the same when someone types it again."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def unique_names(header: Sequence[str], notes: list[str]) -> list[str]:
    """Give every column a name of its own, and note the repeated ones."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = first = (
            " ".join(re.sub("[\0-\x1f\ufeff]", " ", cell).split()) or f"column {position}"
        )
        while name in names:
            name = f"{name} ({position})"
        if name != first:
            notes.append(f"The name {quote(first)} is repeated; the later one is {quote(name)}.")
        names[name] = None
    return list(names)
