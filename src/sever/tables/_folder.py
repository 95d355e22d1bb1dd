"""A folder of Parquet files, whose features are only ever read a block at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sever._common.files import parquet_files
from sever._common.types import Floats, Ints, Mask
from sever._common.words import count
from sever.tables._errors import TableError, quote, some
from sever.tables._formats import parsing
from sever.tables._infer import infer_target, looks_like_id
from sever.tables._numbers import stores_numbers
from sever.tables._schema import Column, Schema
from sever.tables._table import Table

_BLOCK_CELLS = 4_000_000
_HEAD_ROWS = 20_000


@dataclass(frozen=True)
class Block:
    """Some row groups of one file, and the rows of that file which they span."""

    file: Path
    groups: range
    rows: range

    def numbers(self, names: Sequence[str], keep: Mask, complete: bool) -> Floats:
        """Return these columns of the rows to keep. A gap is NaN, or an error if `complete`."""
        with _opened(self.file) as file:
            content = file.read_row_groups(self.groups, names, use_threads=False)
            X = np.column_stack([content[n].cast(pa.float64(), safe=False) for n in names])[keep]
        gaps = ~np.isfinite(X)
        if complete and gaps.any():
            i, j = np.argwhere(gaps)[0]
            raise TableError(
                f"{self.file} has no number for {quote(names[j])} in row "
                f"{self.rows[np.flatnonzero(keep)[i]] + 1}; fill the gaps, or --ignore that column."
            )
        X[gaps] = np.nan
        return X


class Folder:
    """The Parquet files under a folder, as one table.

    Attributes
    ----------
    path : Path
    blocks : list of Block
        All of the rows, in order.
    head : Table
        The first rows, to find columns in and to tell what they hold.
    """

    def __init__(self, path: Path) -> None:
        # A cluster's workers have working folders of their own.
        self.path = path.absolute()
        self.blocks: list[Block] = []
        for name in parquet_files(self.path):
            with _opened(name) as file:
                blocks = list(_blocks(name, file.metadata))
                if blocks and not self.blocks:
                    self.head = _table(pa.table(next(file.iter_batches(_HEAD_ROWS))))
                if blocks and (odd := set(file.schema_arrow.names) ^ set(self.head.names)):
                    raise TableError(
                        f"{name} and {self.blocks[0].file} differ in {some(sorted(odd))}; "
                        "give every file the same columns."
                    )
            self.blocks += blocks
        if not self.blocks:
            raise TableError(f"The folder {path} has no .parquet file with rows; name a file.")

    def read(self, names: Sequence[str]) -> Table:
        """Read a few columns whole. A row's line is its position in the folder, from 1."""
        parts = []
        for block in self.blocks:
            with _opened(block.file) as file:
                parts.append(file.read_row_groups(block.groups, list(dict.fromkeys(names))))
        try:
            return _table(pa.concat_tables(parts, promote_options="permissive"))
        except pa.ArrowException as error:
            raise TableError(f"The files differ in a column's type ({error}).") from error

    def locate(self, rows: Ints) -> tuple[np.ndarray, Ints]:
        """Return the file of the row at each position, and its line in that file."""
        sizes = np.array([len(block.rows) for block in self.blocks])
        which = sizes.cumsum().searchsorted(rows, side="right")
        files = np.array([b.file.relative_to(self.path).as_posix() for b in self.blocks], object)
        shifts = [block.rows.stop for block in self.blocks] - sizes.cumsum()
        return files[which], rows + shifts[which] + 1

    def infer_schema(
        self,
        target: str | None,
        *,
        task: str | None,
        ignore: Sequence[str],
        types: Mapping[str, str],
    ) -> Schema:
        """As `infer_schema`, but every feature is a number. Only the target is read whole."""
        head, notes = self.head, list[str]()
        name = head.find(target)
        goal = infer_target(self.read([name]), name, task, notes)
        if set(types.values()) - {"number"}:
            raise TableError("--type: the columns of a folder can only be of the kind number.")
        skipped = {name, *(head.find(column, "--ignore") for column in ignore)}
        names = [name for name in head.names if name not in skipped]
        forced = {head.find(column, "--type") for column in types}
        ids = [name for name in names if name not in forced and looks_like_id(head, name)]
        names = [name for name in names if name not in ids]
        if not names:
            raise TableError("No column is left to learn from; check --ignore.")
        notes.append(f"{count(len(names), 'number column')}: {some(names)}.")
        if ids:
            notes.append(f"Left out as an id: {some(ids, 10)}.")
        columns = tuple(Column(name, "number", spelling=".") for name in names)
        return Schema(goal, columns, tuple(head.names), notes=tuple(notes))

    def features(self, schema: Schema) -> list[str]:
        """Return the files' names for a schema's columns, which must all be stored as numbers."""
        if schema.sparse_width is not None or any(c.kind != "number" for c in schema.columns):
            raise TableError("The model needs more than columns of numbers; audit single files.")
        names = [self.head.find(column.name, "--model") for column in schema.columns]
        if wrong := [name for name in names if not stores_numbers(self.head, name)]:
            raise TableError(
                f"A folder's features must be stored as numbers, unlike {some(wrong)}; "
                "--ignore those columns, or name a single file."
            )
        return names


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with path.open("rb") as file, parsing("Parquet", str(path)):
        yield pq.ParquetFile(file)


def _blocks(file: Path, metadata: pq.FileMetaData) -> Iterator[Block]:
    """Join small row groups, since each block costs the scheduler a task in every pass."""
    first = start = stop = 0
    for group in range(metadata.num_row_groups):
        stop += metadata.row_group(group).num_rows
        is_last = group + 1 == metadata.num_row_groups
        if stop > start and (is_last or (stop - start) * metadata.num_columns >= _BLOCK_CELLS):
            yield Block(file, range(first, group + 1), range(start, stop))
            first, start = group + 1, stop


def _table(content: pa.Table) -> Table:
    cells = dict(zip(content.column_names, content.columns, strict=True))
    return Table(cells, np.arange(1, len(content) + 1), list(cells), "parquet")
