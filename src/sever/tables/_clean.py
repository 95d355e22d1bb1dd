"""Writing the kept rows of a table, with their values as they were."""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from sever._common.files import PathLike, atomic_write
from sever._common.types import Ints, Mask
from sever.tables._cells import matches
from sever.tables._errors import TableError, quote
from sever.tables._read import ending
from sever.tables._retype import sheet_column, typed_column
from sever.tables._schema import Schema
from sever.tables._table import Table
from sever.tables._typed import parquet_rows

_Names = set[str | None]

_BLOCK = 20_000
_SHEET_CELL = 32_767
_FORMATS = {
    ".parquet": "parquet",
    ".xlsx": "workbook",
    ".npz": "npz",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "text",
    ".tsv": "text",
}


def check_clean_path(table: Table, path: PathLike) -> str:
    """Return the format that `write_clean` would use, or refuse before any long work is done."""
    suffix = ending(path)
    if suffix in (".xls", ".xlsb", ".xlsm", ".ods"):
        raise TableError(f"--clean cannot write {suffix} files; name a .xlsx or .csv file.")
    format = _FORMATS.get(suffix, "text" if table.format in ("workbook", "frame") else table.format)
    if format == "json" and table.format == "jsonl":  # JSON Lines often goes by that name
        format = "jsonl"
    if table.matrix is not None and format not in ("npz", "svmlight"):
        raise TableError(f"--clean cannot write sparse data as {suffix}; name a .npz file.")
    if format == "npz" and table.format not in ("npz", "svmlight"):
        raise TableError("--clean cannot write a table as .npz; name a .csv or .parquet file.")
    if format == "workbook":
        _check_sheet(table)
    return format


def _check_sheet(table: Table) -> None:
    if len(table) >= 2**20 or len(table.cells) > 2**14:
        raise TableError("--clean: the table is too large for a sheet; name a .csv file.")
    for name in table.names:
        text = table.text(name)
        # Excel counts a character beyond the first 65,536, such as an emoji, as two.
        lengths = pc.add(pc.utf8_length(text), pc.count_substring_regex(text, r"[^\x00-\x{ffff}]"))
        faults = {
            f"over {_SHEET_CELL:,} characters": lengths.to_numpy() > _SHEET_CELL,
            "a control character": matches(text, r"[\x00-\x08\x0b\x0c\x0e-\x1f]"),
        }
        for fault, found in faults.items():
            if found.any():
                raise TableError(
                    f"--clean: line {table.lines[found.argmax()]}, column {quote(name)} has "
                    f"{fault}, which a sheet's cell cannot hold; name a .csv or .parquet file."
                )


def write_clean(table: Table, keep: Mask, path: PathLike, *, schema: Schema | None = None) -> None:
    """Write the rows where `keep` (one entry per row of the table) is true, values unchanged.

    The name's ending chooses the format, or else it is the input's; ".gz" compresses it. Where that
    format has types, text that spells numbers or dates is written as those, except in the columns
    that `schema` reads as labels.
    """
    format = check_clean_path(table, path)
    rows = np.arange(len(table))[np.asarray(keep, dtype=bool)]
    labels = set() if schema is None else _labels(table, schema)
    with _output(path) as file:
        if format == "text":
            _write_text(table, rows, file, ending(path))
        elif format in ("json", "jsonl"):
            _write_json(table, rows, file, labels, format)
        elif format == "parquet":
            _write_parquet(table, rows, file, labels)
        elif format == "workbook":
            _write_workbook(table, rows, file, labels)
        else:
            (_write_npz if format == "npz" else _write_svmlight)(table, rows, file)


def write_clean_parts(
    parts: Iterable[tuple[Table, Mask]], path: PathLike, schema: pa.Schema | None
) -> None:
    """Write the kept rows of Parquet tables to one file: Parquet of this `schema`, or else text."""
    import pyarrow.parquet as pq

    with _output(path) as file:
        if schema is None:
            for number, (table, keep) in enumerate(parts):
                headed = replace(table, header=None) if number else table
                _write_text(headed, np.flatnonzero(keep), file, ending(path))
            return
        with pq.ParquetWriter(file, schema) as writer:
            for table, keep in parts:
                assert table.content is not None
                kept = parquet_rows(table.content, np.flatnonzero(keep))
                writer.write_table(kept.select(schema.names).cast(schema))


def _labels(table: Table, schema: Schema) -> _Names:
    names = [column.name for column in schema.columns if column.kind == "category"]
    names += [schema.target.name] * (not schema.target.numeric)
    return set(map(table.match, names))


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
    text = io.TextIOWrapper(file, table.encoding if table.format == "text" else "utf-8", newline="")
    writer = csv.writer(text, delimiter=separator)
    if table.header is not None:
        writer.writerow(table.header)
    writer.writerows(_text_rows(table, rows))
    text.detach()


def _write_json(table: Table, rows: Ints, file: IO[bytes], labels: _Names, format: str) -> None:
    records = table.records
    objects: Iterable[str] = (
        _objects(table, rows, labels) if records is None else (records[i] for i in rows)
    )
    is_copy = table.format == format
    text = io.TextIOWrapper(file, table.encoding if is_copy else "utf-8", newline="")
    if format == "json":
        text.write("[")
        text.writelines(f"{',' * bool(i)}\n{row.strip()}" for i, row in enumerate(objects))
        text.write("\n]\n")
    elif is_copy:
        text.writelines(objects)
    else:
        text.writelines(re.sub(r"[\r\n]\s*", "", row) + "\n" for row in objects)
    text.detach()


def _objects(table: Table, rows: Ints, labels: _Names) -> Iterator[str]:
    columns = {}
    for name in table.names:
        cells = typed_column(table, name, rows, is_label=name in labels, dates=False)
        if pa.types.is_floating(cells.type):  # JSON has no NaN, and a float32's 0.1 stays 0.1
            cells = pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()).cast(pa.float64())
        columns[name] = cells
    for block in pa.table(columns).to_batches(_BLOCK):
        for row in block.to_pylist():
            yield json.dumps(row, ensure_ascii=False, default=_spelled)


def _spelled(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _write_parquet(table: Table, rows: Ints, file: IO[bytes], labels: _Names) -> None:
    import pyarrow.parquet as pq

    if table.content is not None:
        kept = parquet_rows(table.content, table.lines[rows] - 1)
    else:
        kept = pa.table(
            {n: typed_column(table, n, rows, is_label=n in labels) for n in table.names}
        )
    pq.write_table(kept, file)


def _write_workbook(table: Table, rows: Ints, file: IO[bytes], labels: _Names) -> None:
    from openpyxl import Workbook
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = Workbook()
    sheet = book.active
    content: Iterable[Sequence[Any]]
    if table.sheet_rows:
        content = (table.sheet_rows[i] for i in rows)
    else:
        columns = (sheet_column(table, n, rows, is_label=n in labels) for n in table.names)
        content = zip(*columns, strict=True)
    try:
        if table.header is not None:
            sheet.append(table.header)
    except IllegalCharacterError as error:
        raise TableError("--clean: a sheet cannot hold control characters; use .csv.") from error
    for values in content:
        sheet.append([None if value == "" else value for value in values])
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
