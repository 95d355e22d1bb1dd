"""Workbooks, .npz and svmlight. Libraries parse them; this checks and arranges."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from sever._common.types import Ints
from sever.tables._errors import (
    MAX_CELLS,
    MAX_SPARSE_COLUMNS,
    TableError,
    check_bytes,
    check_shape,
    quote,
    some,
)
from sever.tables._layout import build_table
from sever.tables._table import Table, name_key

_SVMLIGHT = re.compile(rb"[-+.\deE]+([ \t]+(qid|\d+):[-+.\deE]+)*\s*")


@contextmanager
def parsing(kind: str, name: str = "The file") -> Iterator[None]:
    """Parsers raise nearly anything on a damaged file, and a Rust panic is no Exception."""
    try:
        yield
    except (TableError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise TableError(
            f"{name} is not a readable {kind} file ({str(error)[:120].strip()}); "
            "save it again, or as CSV."
        ) from error


def _check_archive(data: bytes) -> None:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))


def read_workbook(
    data: bytes, sheet: str | int | None, header: int | None, expect: Sequence[str]
) -> Table:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with parsing("Excel"):
        _check_archive(data)
        _check_extent(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        if sheet is not None:
            name = _find_sheet(book.sheet_names, sheet)
        else:
            shown = [
                entry.name
                for entry in book.sheets_metadata
                if entry.visible == SheetVisibleEnum.Visible
                and entry.typ == SheetTypeEnum.WorkSheet
            ]
            # A cover sheet or a sheet of notes has a single column, or no rows to speak of.
            sheets = map(load, shown)
            name = next((s.name for s in sheets if s.width > 1 and s.height > 1), shown[0])
        grid = load(name).to_python(skip_empty_area=False)
        _restore_errors(data, name, grid)

    rows = ((line, [_cell_text(value) for value in row]) for line, row in enumerate(grid, 1))
    table = build_table(rows, header, expect, "workbook")
    table.sheet_rows = [[grid[line - 1][j] for j in table.positions] for line in table.lines]
    others = [other for other in book.sheet_names if other != name]
    hint = f"; --sheet chooses among the others: {some(others)}" if others else ""
    table.notes.insert(0, f"Read the sheet {quote(name)}{hint}.")
    return table


def _check_extent(data: bytes) -> None:
    """Refuse a sheet with a far-off stray cell, whose whole rectangle the parser would allocate."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.namelist():
            if member.startswith("xl/worksheets/"):
                with archive.open(member) as file:
                    extent = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
                # The declared extent includes cells that have only a format, which cost nothing.
                if extent and int(extent[2]) * _column_number(extent[1]) > MAX_CELLS:
                    _check_filled(archive.read(member))


def _check_filled(sheet: bytes) -> None:
    cells = re.findall(rb'<c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>\s*<(?!/)', sheet)
    letters = max({column for column, _ in cells}, key=_column_number, default=b"A")
    height = max((int(row) for _, row in cells), default=0)
    if height * _column_number(letters) > MAX_CELLS:
        raise TableError(
            f"A sheet has values as far as column {letters.decode()} and row {height:,}, which is "
            f"over the limit of {MAX_CELLS:,} cells; delete any stray cell out there."
        )


def _column_number(letters: bytes) -> int:
    return sum((c - 64) * 26**k for k, c in enumerate(letters[::-1]))


def _restore_errors(data: bytes, sheet: str, grid: list[list[Any]]) -> None:
    """Put back cells such as #DIV/0!, which the fast parser gives as empty."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        if not any(b' t="e"' in archive.read(name) for name in sheets):
            return
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
        cells = load_workbook(io.BytesIO(data), read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()
        for cell in (cell for row in cells.rows for cell in row if cell.data_type == "e"):
            grid[cell.row - 1][cell.column - 1] = cell.value or ""


def _find_sheet(names: list[str], sheet: str | int) -> str:
    for name in names:
        if isinstance(sheet, str) and name_key(name) == name_key(sheet):
            return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise TableError(f"--sheet: there is no sheet {quote(sheet)}; there are {some(names, 12)}.")


def _cell_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def is_npz(data: bytes) -> bool:
    """Tell by the name of the archive's first member."""
    length = int.from_bytes(data[26:28], "little")
    return data.startswith(b"PK\x03\x04") and data[30 : 30 + length].endswith(b".npy")


def read_npz(data: bytes) -> Table:
    with parsing(".npz"):
        _check_archive(data)
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            keys = {key.lower(): key for key in arrays.files}
            if "indptr" in keys:
                X = sparse.load_npz(io.BytesIO(data))
                X.check_format(full_check=True)
            elif "x" in keys:
                X = arrays[keys["x"]]
            else:
                raise TableError(
                    f"The .npz file holds {some(arrays.files)} but no X; "
                    "save it with numpy.savez(file, X=X, y=y)."
                )
            y = arrays[keys["y"]] if "y" in keys else None
        if X.ndim != 2 or X.dtype.kind not in "biuf":
            raise TableError(f"X must be a 2-D array of numbers, not {X.ndim}-D of {X.dtype}.")
        if y is not None and y.shape not in ((X.shape[0],), (X.shape[0], 1)):
            raise TableError(f"y must hold one value per row of X {X.shape}; it is {y.shape}.")
        check_shape(X.shape[0], 1)
        return _array_table(X, y, np.arange(1, X.shape[0] + 1), "npz")


def is_svmlight(data: bytes) -> bool:
    lines = [line.partition(b"#")[0].strip() for line in data[:100_000].splitlines()[:50]]
    if len(data) > 100_000:
        lines[-1] = lines[-1].rpartition(b" ")[0]
    lines = [line for line in lines if line]
    return any(b":" in line for line in lines) and all(map(_SVMLIGHT.fullmatch, lines))


def read_svmlight(data: bytes) -> Table:
    from sklearn.datasets import load_svmlight_file

    with parsing("svmlight"):
        # Guessing the first index per file could shift a later batch by one column.
        X, y = load_svmlight_file(io.BytesIO(data), zero_based=True)
        lines = [i for i, line in enumerate(io.BytesIO(data), 1) if line.partition(b"#")[0].strip()]
        return _array_table(X, y, np.array(lines), "svmlight")


def _array_table(X: Any, y: Any, lines: Ints, format: str) -> Table:
    columns = {}
    matrix = None
    if sparse.issparse(X):
        if X.shape[1] > MAX_SPARSE_COLUMNS:
            raise TableError(
                f"The matrix has {X.shape[1]:,} columns and the limit is "
                f"{MAX_SPARSE_COLUMNS:,}; renumber or hash the features."
            )
        matrix = sparse.csr_matrix(X, dtype=np.float64)
        if (bad := np.flatnonzero(~np.isfinite(matrix.data))).size:
            line = lines[np.searchsorted(matrix.indptr, bad[0], side="right") - 1]
            raise TableError(f"Line {line} holds NaN or infinity; sparse data must be finite.")
    else:
        check_shape(*X.shape)
        X = X.astype(np.float32) if X.dtype == np.float16 else X
        columns = {f"x{j}": X[:, j] for j in range(X.shape[1])}
    if y is not None:
        columns["y"] = y.ravel()
    cells = {name: pa.chunked_array([pa.array(values)]) for name, values in columns.items()}
    notes = [f"Read as {format}: X is {X.shape[0]:,} by {X.shape[1]:,}."]
    return Table(cells, lines, list(cells), format, notes, matrix=matrix)
