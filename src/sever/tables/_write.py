"""Tables out: results that are safe to open in a spreadsheet, and kept rows as they were."""

import codecs
import csv
import gzip
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from sever._common.files import PathLike, atomic_write
from sever._common.types import Ints, Mask
from sever.tables._errors import TableError
from sever.tables._table import Table

_BLOCK = 20_000
_FORMULA = "[\t\r]|\\s*[-=+@\uff1d\uff0b\uff0d\uff20]"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_FORMATS = {
    ".parquet": "parquet",
    ".xlsx": "workbook",
    ".npz": "npz",
    ".csv": "text",
    ".tsv": "text",
}


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write results atomically as UTF-8 CSV, without the index. "-" is standard output.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, in the header too.
    Numbers such as "-1" stay as they are, booleans become true and false, and NA is empty.
    """
    is_piped = str(path) == "-"
    with (
        nullcontext(codecs.getwriter("utf-8")(sys.stdout.buffer))
        if is_piped
        else atomic_write(path)
    ) as file:
        writer = csv.writer(file)
        writer.writerow(_safe_cells(pd.Series(frame.columns, dtype=object)))
        for start in range(0, len(frame), _BLOCK):
            block = frame.iloc[start : start + _BLOCK]
            writer.writerows(zip(*(_safe_cells(cells) for _, cells in block.items()), strict=True))


def _safe_cells(column: pd.Series) -> list[str]:
    text = column.astype("string")
    if pd.api.types.infer_dtype(column) == "boolean":
        text = text.str.lower()
    text = text.fillna("")
    if not pd.api.types.is_numeric_dtype(column):
        risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER)
        text = text.mask(risky, "'" + text)
    return text.tolist()


def check_clean_path(table: Table, path: PathLike) -> str:
    """Return the format that `write_clean` would use, or refuse before any long work is done."""
    suffix = _suffix(path)
    if suffix in (".xls", ".xlsb", ".xlsm", ".ods"):
        raise TableError(f"--clean cannot write {suffix} files; name a .xlsx or .csv file.")
    format = _FORMATS.get(suffix, "text" if table.format in ("workbook", "frame") else table.format)
    if table.matrix is not None and format not in ("npz", "svmlight"):
        raise TableError(f"--clean cannot write sparse data as {suffix}; name a .npz file.")
    if format == "npz" and table.format not in ("npz", "svmlight"):
        raise TableError("--clean cannot write a table as .npz; name a .csv or .parquet file.")
    if format == "workbook" and (len(table) >= 2**20 or len(table.cells) > 2**14):
        raise TableError("--clean: the table is too large for a sheet; name a .csv file.")
    return format


def write_clean(table: Table, keep: Mask, path: PathLike) -> None:
    """Write the rows where `keep` (one entry per row of the table) is true, values unchanged.

    The name's ending chooses the format, or else it is the input's; ".gz" compresses it.
    """
    format = check_clean_path(table, path)
    rows = np.arange(len(table))[np.asarray(keep, dtype=bool)]
    with _output(path) as file:
        if format == "text":
            _write_text(table, rows, file, _suffix(path))
        else:
            _WRITERS[format](table, rows, file)


def _suffix(path: PathLike) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def _output(path: PathLike) -> Iterator[Any]:
    with atomic_write(path, "wb") as file:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield packed
        else:
            yield file


def _text_rows(table: Table, rows: Ints) -> Iterator[Sequence[str]]:
    columns = [table.text(name) for name in table.names]
    for start in range(0, len(table), _BLOCK):
        local = rows[(start <= rows) & (rows < start + _BLOCK)] - start
        block = (column.slice(start, _BLOCK).take(local).to_pylist() for column in columns)
        yield from zip(*block, strict=True)


def _write_text(table: Table, rows: Ints, file: IO[bytes], suffix: str) -> None:
    separator = table.separator or ","
    if suffix == ".tsv" or (suffix == ".csv" and separator == "\t"):
        separator = "\t" if suffix == ".tsv" else ","
    text = io.TextIOWrapper(file, table.encoding or "utf-8", newline="")
    writer = csv.writer(text, delimiter=separator)
    if table.header is not None:
        writer.writerow(table.header)
    writer.writerows(_text_rows(table, rows))
    text.detach()


def _write_parquet(table: Table, rows: Ints, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    pq.write_table(pa.table(table.cells).take(rows), file)


def _write_workbook(table: Table, rows: Ints, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = Workbook()
    sheet = book.active
    stored = table.sheet_rows
    content: Iterable[Any] = [stored[i] for i in rows] if stored else _text_rows(table, rows)
    try:
        if table.header is not None:
            sheet.append(table.header)
        for values in content:
            sheet.append([None if value == "" else value for value in values])
    except IllegalCharacterError as error:
        raise TableError("--clean: a sheet cannot hold control characters; use .csv.") from error
    for cells in sheet.iter_rows():
        for cell in cells:
            if cell.data_type == "f":  # text that starts with "=" must stay text
                cell.data_type = "s"
    book.save(file)


def _write_npz(table: Table, rows: Ints, file: IO[bytes]) -> None:
    columns = {name: cells.to_numpy()[rows] for name, cells in table.cells.items()}
    arrays: dict[str, Any] = {}
    if (y := columns.pop("y", None)) is not None:
        arrays["y"] = np.array(y.tolist()) if y.dtype == object else y
    if table.matrix is None:
        arrays["X"] = np.column_stack(list(columns.values()))
    else:
        X = sparse.csr_matrix(table.matrix[rows])
        arrays.update(format=b"csr", shape=X.shape, data=X.data, indices=X.indices, indptr=X.indptr)
    np.savez_compressed(file, **arrays)


def _write_svmlight(table: Table, rows: Ints, file: IO[bytes]) -> None:
    from sklearn.datasets import dump_svmlight_file

    dump_svmlight_file(table.matrix[rows], table.cells["y"].to_numpy()[rows], file)


_WRITERS = {
    "parquet": _write_parquet,
    "workbook": _write_workbook,
    "npz": _write_npz,
    "svmlight": _write_svmlight,
}
