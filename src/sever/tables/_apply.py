"""Reading a table by a schema: X, y, and an account of every cell that did not fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from sever._common.types import Floats, Ints, Mask
from sever._common.words import count
from sever.columns import OTHER, Column, as_vectors, input_values
from sever.tables import _cells, _dates, _numbers
from sever.tables._errors import TableError, on_lines, quote, some
from sever.tables._schema import Schema, Target, class_name
from sever.tables._table import Table

_YES = ("1", "1.0", "1,0", "true", "t", "yes", "y", "x", "trusted", "✓", "✔")
_NO = ("0", "0.0", "0,0", "false", "f", "no", "n", "untrusted", "-")

_WORDING = {
    "unreadable": "{column}: {cells} that cannot be read, such as {example}, taken as missing",
    "censored": "{column}: {cells} censored, such as {example}, taken at the limit",
    "other unit": (
        "{column}: {cells} in another unit than {unit}, such as {example}, taken as missing"
    ),
    "no unit": "{column}: {cells} without a unit, such as {example}, taken to be in {unit}",
    "zone": "{column}: {cells} with an unclear time zone, such as {example}, taken as UTC",
    "unseen": "{column}: {cells} in a category that the model has not seen, such as {example}",
    "no target": "{rows} without a usable {column}, neither learned from nor judged",
}


@dataclass(frozen=True)
class CellProblem:
    """Cells of one column that could not be taken as they stand. `str` gives a sentence.

    Attributes
    ----------
    kind : {"unreadable", "censored", "other unit", "no unit", "zone", "unseen", "no target"}
    column : str
    lines : ndarray of int
        All of their lines.
    example : str
        The first such cell.
    unit : str
        That of the column's numbers, if they have one.
    """

    kind: str
    column: str
    lines: Ints
    example: str
    unit: str = ""

    def __str__(self) -> str:
        sentence = _WORDING[self.kind].format(
            column=quote(self.column),
            cells=count(len(self.lines), "cell"),
            rows=count(len(self.lines), "row"),
            example=quote(self.example),
            unit=quote(self.unit) if self.unit else "the plain numbers",
        )
        return f"{sentence} ({on_lines(self.lines)})."


@dataclass(eq=False)
class Dataset:
    """A table ready for a model.

    Attributes
    ----------
    X : DataFrame or sparse matrix
        The usable rows: floats with NaN, categoricals and strings, for `make_features`.
    y : ndarray or None
        Their targets: floats, or the classes' names in an array of objects.
    rows : ndarray of int
        Each one's position in the table. Only rows without a usable target are absent.
    problems : list of CellProblem
    notes : list of str
        Sentences for the user, one for each problem included.
    unread : list of str
        The schema's columns in which every cell is missing, unreadable or an unseen category.
    """

    X: Any
    y: np.ndarray | None
    rows: Ints
    problems: list[CellProblem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def apply_schema(schema: Schema, table: Table, *, with_target: bool = True) -> Dataset:
    """Read a table, the schema's own or a later one, into X and y.

    Columns are matched by name, or by position if the table has no header. With
    ``with_target=False`` the target may be absent, y is None and every row is kept.
    A row of a class that the schema lacks counts as one without a target.

    Raises
    ------
    TableError
    """
    notes: list[str] = []
    places = locate_columns(schema, table, with_target, notes)
    reader = _Reader(table)
    y, rows = None, np.arange(len(table))
    if with_target:
        y, usable = reader.target(schema.target, places[schema.target.name])
        y, rows = y[usable], rows[usable]
        if schema.target.classes and len(y) >= 10 * len(schema.target.classes):
            notes += _lone_classes(y, table.lines[rows])
    keep = slice(None) if len(rows) == len(table) else rows

    unread: list[str] = []
    if schema.sparse_width is not None:
        X = _resize(table.matrix, schema.sparse_width, notes)[keep]
    else:
        read = {c: reader.values(c, places[c.name]) for c in schema.columns}
        unread = [column.name for column, values in read.items() if _has_no_value(column, values)]
        values = (v for column, values in read.items() for v in input_values(column, values))
        pairs = zip(schema.inputs(), values, strict=True)
        X = pd.DataFrame({column.name: v[keep] for (_, column), v in pairs}, copy=False)
        if dates := [column.name for column in schema.columns if column.kind == "date"]:
            X.attrs["dates"] = dates  # as counts of days, they look like any other number
    pa.default_memory_pool().release_unused()
    return Dataset(X, y, rows, reader.problems, notes + list(map(str, reader.problems)), unread)


def _has_no_value(column: Column, values: Any) -> bool:
    if column.kind == "text":
        return bool(_cells.is_missing(_cells.trim(values)).all())
    if column.kind == "category":
        return bool(np.all(values == -1 if OTHER in column.categories else values < 0))
    return bool(np.isnan(values).all())


def locate_columns(
    schema: Schema, table: Table, with_target: bool, notes: list[str]
) -> dict[str, str]:
    """Map the schema's names to the table's."""
    if (schema.sparse_width is None) != (table.matrix is None):
        wanted = "a table" if schema.sparse_width is None else "svmlight or a sparse .npz"
        raise TableError(f"The model was fitted on {wanted}; give the new rows in that form too.")
    used = [column.name for column in schema.columns]
    needed = used + [schema.target.name] * with_target
    if table.header is None:
        layouts = [list(schema.names)]
        if not with_target:
            layouts += [[name for name in schema.names if name != schema.target.name], used]
        for names in layouts:
            if len(names) == len(table.names):
                if names != table.names:
                    notes.append("With no header, columns are matched to the model's by position.")
                return dict(zip(names, table.names, strict=True))
        raise TableError(
            f"The file has no header and {count(len(table.names), 'column')}, but the model was "
            f"fitted on {len(schema.names)}; add a header, or name its line with --header."
        )
    places = {name: table.match(name) for name in needed}
    if absent := [name for name, place in places.items() if place is None]:
        hint = table.suggest(absent[0])
        if schema.names[-1] == f"column {len(schema.names)}":
            hint = "It was fitted on a file with no header; remove this one's, or pass --header 0."
        raise TableError(f"The file lacks {some(absent)}, which the model needs. {hint}")
    return {name: place for name, place in places.items() if place is not None}


def _lone_classes(y: np.ndarray, lines: Ints) -> list[str]:
    lone = ~pd.Series(y).duplicated(keep=False).to_numpy()
    if not lone.any():
        return []
    where = on_lines(lines[lone])
    return [f"Only one row has the class {some(y[lone].tolist())} ({where}); is it mistyped?"]


def _resize(matrix: Any, width: int, notes: list[str]) -> Any:
    if matrix.shape[1] > width:
        notes.append(f"Features from index {width:,} on are new to the model, and are not used.")
        return matrix[:, :width]
    parts = (matrix.data, matrix.indices, matrix.indptr)
    return sparse.csr_matrix(parts, shape=(matrix.shape[0], width))


@dataclass
class _Reader:
    """Converts a table's columns, and collects their problems."""

    table: Table
    problems: list[CellProblem] = field(default_factory=list)

    def values(self, column: Column, name: str) -> Any:
        """Return a column's values, as `input_values` takes them."""
        if column.kind == "number":
            return self._numbers(name, column)
        if column.kind == "text":
            return self.table.text(name)
        if column.kind == "date":
            order = _dates.date_order(self.table, name, column.spelling)
            return self._checked(name, _dates.parse_dates(self.table, name, order))
        if column.kind == "embedding":
            vectors = as_vectors(self.table.cells[name], len(column.center))
            unread = np.isnan(vectors.sum(axis=1))
            unread[unread] = ~_cells.is_missing(self.table.text(name, np.flatnonzero(unread)))
            self._report("unreadable", name, unread)
            return vectors
        codes = _cells.category_codes(self.table.text(name), column.categories)
        if pa.types.is_nested(self.table.cells[name].type) and (codes == -2).any():
            # Models of format 1 know nested values as Python spells them.
            spelled = pa.chunked_array([list(map(str, self.table.cells[name].to_pylist()))])
            codes = np.where(codes == -2, _cells.category_codes(spelled, column.categories), codes)
        if OTHER not in column.categories:
            self._report("unseen", name, codes == -2)
        return codes

    def target(self, target: Target, name: str) -> tuple[np.ndarray, Mask]:
        """Return every row's target, and which of them can be used."""
        if target.task == "regression":
            y = self._numbers(name, target)
            usable = np.isfinite(y)
        else:
            if target.numeric:
                levels, index = np.unique(self._numbers(name, target), return_inverse=True)
                names = pa.chunked_array([list(map(class_name, levels))], pa.string())
                codes = _cells.category_codes(names, target.classes)[index]
            else:
                codes = _cells.category_codes(self.table.text(name), target.classes, classes=True)
            self._report("unseen", name, codes == -2)
            usable = codes >= 0
            y = np.array([*target.classes, None], dtype=object)[np.maximum(codes, -1)]
        if not usable.any():
            expected = f"one of {some(target.classes)}" if target.classes else "a number"
            expected += f" in {quote(target.unit)}" if target.unit else ""
            first = quote(self.table.text(name)[0].as_py() or "")
            raise TableError(
                f"No row has a usable target: {quote(name)} must be {expected}, and line "
                f"{self.table.lines[0]} has {first}."
            )
        self._report("no target", name, ~usable)
        return y, usable

    def _numbers(self, name: str, column: Column | Target) -> Floats:
        mark = _numbers.decimal_mark(self.table, name, column.spelling)
        parsed = _numbers.parse_numbers(self.table, name, mark, column.unit)
        return self._checked(name, parsed, column.unit or "")

    def _checked(self, name: str, parsed: _cells.Parsed, unit: str = "") -> Floats:
        for kind, mask in parsed.remarks.items():
            self._report(kind, name, mask, unit)
        return parsed.values

    def _report(self, kind: str, name: str, mask: Mask, unit: str = "") -> None:
        if (rows := np.flatnonzero(mask)).size:
            example = self.table.text(name, rows[:1])[0].as_py().strip()
            self.problems.append(CellProblem(kind, name, self.table.lines[rows], example, unit))


def read_trusted(table: Table, column: str | int) -> Mask:
    """Read a yes/no column, with one entry per row of the table. An empty cell means no."""
    name = table.find(column, "--trusted")
    text = pc.utf8_lower(_cells.trim(table.text(name)))
    trusted = pc.is_in(text, pa.array(_YES)).to_numpy()
    if (unclear := np.flatnonzero(~trusted & ~_cells.is_missing(text, _NO))).size:
        raise TableError(
            f"--trusted: {quote(name)} has {quote(table.text(name, unclear[:1])[0].as_py())} on "
            f"line {table.lines[unclear[0]]}; write yes, true, 1 or x for a trusted row, "
            "and no, false, 0 or nothing for the others."
        )
    return trusted
