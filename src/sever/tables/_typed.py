"""Tables whose columns come with types: Parquet files, and frames in memory."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sever._common.types import Ints
from sever.columns import as_arrow, frame_columns, is_string, plain_type
from sever.tables._errors import MAX_CELL_LENGTH, TableError, check_bytes, check_shape, quote
from sever.tables._formats import parsing
from sever.tables._table import Table, unique_names


def typed_table(
    header: list[str], columns: Sequence[Any], lines: Ints, format: str, notes: list[str]
) -> Table:
    """Make a table of columns from any library, or name the one that cannot be read."""
    cells = {}
    for name, column in zip(unique_names(header, notes), columns, strict=True):
        try:
            cells[name] = as_arrow(column)
        except (pa.ArrowException, TypeError) as error:
            kind = getattr(column, "type", getattr(column, "dtype", object))
            raise TableError(
                f"The column {quote(name)} has the type {quote(kind)}, which Sever cannot read; "
                "drop it, or save it as text or numbers."
            ) from error
        if max(_lengths(cells[name]), default=0) > MAX_CELL_LENGTH:
            raise TableError(
                f"The column {quote(name)} has a cell over the limit of {MAX_CELL_LENGTH:,} "
                "characters; shorten it, or drop the column."
            )
    return Table(cells, lines, header, format, notes)


def _lengths(cells: pa.ChunkedArray) -> Iterator[int]:
    """Yield the greatest length of each kind of string in a column, however deep it lies."""
    kind = cells.type
    if is_string(kind):
        yield pc.max(pc.utf8_length(cells)).as_py() or 0
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        yield pc.max(pc.binary_length(cells)).as_py() or 0
    elif pa.types.is_struct(kind):
        for part in cells.flatten():
            yield from _lengths(part)
    elif hasattr(kind, "value_type"):
        for chunk in cells.chunks:
            inner = chunk.dictionary if pa.types.is_dictionary(kind) else chunk.values
            yield from _lengths(pa.chunked_array([inner]))


def read_frame(frame: Any) -> Table:
    """Every row is kept, so that positions agree. The named levels of an index are columns too."""
    named = frame_columns(frame)
    if isinstance(frame, pd.DataFrame):
        levels = [n for n in frame.index.names if n is not None and n not in frame.columns]
        named = [(str(n), pd.Series(frame.index.get_level_values(n))) for n in levels] + named
    if not named or not len(frame):
        raise TableError("There is nothing to read: the frame is empty.")
    check_shape(1, len(named))
    header, columns = zip(*named, strict=True)
    notes = ["A row's line is its position in the frame, from 1."]
    return typed_table(list(header), columns, np.arange(1, len(frame) + 1), "frame", notes)


def read_parquet(data: bytes) -> Table:
    import pyarrow.parquet as pq

    with parsing("Parquet"):
        file = pq.ParquetFile(pa.BufferReader(data))
        meta = file.metadata
        check_shape(meta.num_rows, meta.num_columns)
        check_bytes(sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups)))
        content = file.read()
        content.validate(full=True)
        notes = ["Read as Parquet; a row's line is its position, from 1."]
        table = parquet_table(content, np.arange(1, len(content) + 1), notes)

    empty = np.ones(len(table), dtype=bool)
    for column in table.cells.values():
        empty &= pc.is_null(column, nan_is_null=True).to_numpy()
    return table.take(np.flatnonzero(~empty)) if empty.any() else table


def parquet_table(content: pa.Table, lines: Ints, notes: list[str]) -> Table:
    """Make a table of some or all of a Parquet file."""
    # A file's dictionary may only be its writer's way to save space.
    columns = [
        c.cast(plain_type(c.type.value_type)) if pa.types.is_dictionary(c.type) else c
        for c in content.columns
    ]
    table = typed_table(content.column_names, columns, lines, "parquet", notes)
    table.content = content
    return table


def parquet_rows(content: pa.Table, rows: Ints) -> pa.Table:
    """Return some rows of a Parquet file, with its types and the index of the frame it holds."""
    taken = []
    for column in content.columns:
        try:
            taken.append(column.take(rows))
        except pa.ArrowNotImplementedError:
            taken.append(column.cast(plain_type(column.type)).take(rows).cast(column.type))
    kept = pa.Table.from_arrays(taken, schema=content.schema)

    # pandas stores evenly spaced labels as a range, which no longer fits once a row is gone.
    about = content.schema.pandas_metadata or {}
    index = next((i for i in about.get("index_columns", []) if isinstance(i, dict)), None)
    if index is None or (index["name"], index["start"], index["step"]) == (None, 0, 1):
        return kept
    name = index["name"]
    field = "__index_level_0__" if name is None or name in kept.column_names else str(name)
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    about["columns"].append({"name": name, "field_name": field, **types})
    about["index_columns"] = [field]
    kept = kept.append_column(field, pa.array(index["start"] + index["step"] * rows, pa.int64()))
    return kept.replace_schema_metadata(content.schema.metadata | {b"pandas": json.dumps(about)})
