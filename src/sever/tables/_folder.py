"""A folder of Parquet files, which is only ever read a column or a block of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sever._common.files import PathLike, parquet_files
from sever._common.types import Ints, Mask
from sever.tables._apply import CellProblem
from sever.tables._clean import write_clean_parts
from sever.tables._errors import TableError, quote, some
from sever.tables._formats import parsing
from sever.tables._guess import Guess
from sever.tables._infer import infer_schema
from sever.tables._read import check_spellings, ending
from sever.tables._schema import Schema
from sever.tables._table import Table, unique_names
from sever.tables._typed import parquet_table

_BLOCK_CELLS = 4_000_000
_HEAD_ROWS = 20_000


@dataclass(frozen=True)
class Block:
    """Some row groups of one file.

    Attributes
    ----------
    file : Path
    groups, rows : range
        The groups, and the rows of that file which they span.
    start : int
        The first row's position in the folder.
    """

    file: Path
    groups: range
    rows: range
    start: int

    @property
    def span(self) -> slice:
        """The rows' positions in the folder."""
        return slice(self.start, self.start + len(self.rows))

    def read(self, names: Sequence[str] | None = None) -> Table:
        """Read these columns, or all. A row's line is its position in the folder, from 1."""
        with _opened(self.file) as file:
            header = file.schema_arrow.names
            stored = dict(zip(unique_names(header, []), header, strict=True))
            picked = None if names is None else [stored[name] for name in dict.fromkeys(names)]
            content = file.read_row_groups(self.groups, picked, use_threads=False)
            return parquet_table(content, np.arange(self.span.start, self.span.stop) + 1, [])


class Folder:
    """The Parquet files under a folder, as one table.

    Parameters
    ----------
    path : Path
    decimal, date_order : str, optional
        As for `read_table`.

    Attributes
    ----------
    blocks : list of Block
        All of the rows, in order.
    table : Table
        Reads a column whenever it is asked for one, and keeps only the last.
    """

    def __init__(self, path: Path, decimal: str | None = None, date_order: str | None = None):
        decimal, date_order = check_spellings(decimal, date_order)
        # A cluster's workers have working folders of their own.
        self.path = path.absolute()
        self.blocks: list[Block] = []
        self._schemas: list[pa.Schema] = []
        for name in parquet_files(self.path):
            with _opened(name) as file:
                start = self.blocks[-1].span.stop if self.blocks else 0
                if blocks := list(_blocks(name, file.metadata, start)):
                    self._add(blocks, file.schema_arrow)
        if not self.blocks:
            raise TableError(f"The folder {path} has no .parquet file with rows; name a file.")
        header, lines = self._schemas[0].names, np.arange(1, self.blocks[-1].span.stop + 1)
        cells: Any = _Columns(unique_names(header, []), self.blocks)
        self.table = Table(cells, lines, header, "parquet", decimal=decimal, date_order=date_order)

    def _add(self, blocks: list[Block], schema: pa.Schema) -> None:
        name, header = blocks[0].file, schema.names
        if len(set(header)) < len(header):
            raise TableError(f"{name} has several columns of one name; rename them.")
        if self.blocks and (odd := set(header) ^ set(self._schemas[0].names)):
            raise TableError(
                f"{name} and {self.blocks[0].file} differ in {some(sorted(odd))}; "
                "give every file the same columns."
            )
        self.blocks += blocks
        self._schemas.append(schema)

    def read(self, names: Iterable[str]) -> Table:
        """Read a few columns whole."""
        return replace(self.table, cells={name: self.table.cells[name] for name in names})

    def text(self, rows: Ints) -> Table:
        """Read every cell of the rows at these positions, as text."""
        ranked, places = np.unique(rows, return_inverse=True)
        chunks: dict[str, list[pa.Array]] = {name: [] for name in self.table.names}
        for block in self.blocks:
            if len(own := ranked[slice(*ranked.searchsorted([block.start, block.span.stop]))]):
                table = block.read()
                for name, found in chunks.items():
                    found += table.text(name, own - block.start).chunks
        cells = {name: pa.chunked_array(c, pa.string()).take(places) for name, c in chunks.items()}
        return replace(self.table, cells=cells, lines=self.table.lines[rows])

    def locate(self, rows: Ints) -> tuple[np.ndarray, Ints]:
        """Return the file of the row at each position, and its line in that file."""
        which = np.searchsorted([block.span.stop for block in self.blocks], rows, side="right")
        files = np.array([b.file.relative_to(self.path).as_posix() for b in self.blocks], object)
        shifts = np.array([block.rows.start - block.start for block in self.blocks])
        return files[which], rows + shifts[which] + 1

    def infer_schema(
        self,
        target: str | None,
        *,
        task: str | None,
        ignore: Sequence[str],
        types: Mapping[str, str],
    ) -> Schema:
        """As `infer_schema` of the same rows in one file, but refuse text and embeddings."""
        table = self.table
        skipped = {table.find(target), *(table.find(name, "--ignore") for name in ignore)}
        forced = {table.find(name, "--type"): kind for name, kind in types.items()}
        # One such column may not fit in memory, so a block that is large enough tells first.
        for block in [block for block in self.blocks if len(block.rows) >= _HEAD_ROWS][:1]:
            head = block.read([name for name in table.names if name not in skipped])
            _check_kinds({name: forced.get(name) or Guess(head, name).kind for name in head.names})
        schema = infer_schema(table, target, task=task, ignore=ignore, types=types)
        _check_kinds({column.name: column.kind for column in schema.columns})
        return schema

    def check_clean_path(self, path: PathLike) -> None:
        """Refuse what `write_clean` cannot do, before any long work is done."""
        if ending(path) not in (".parquet", ".csv", ".tsv"):
            raise TableError("--clean writes a folder's rows to one .parquet, .csv or .tsv file.")
        if self.path.resolve() in Path(path).resolve().parents and ending(path) == ".parquet":
            raise TableError("--clean: that file would be read with the folder; put it elsewhere.")
        if ending(path) == ".parquet":
            self._common_schema()

    def write_clean(self, keep: Mask, path: PathLike) -> None:
        """Write the rows where `keep` is true to one file, a block at a time."""
        self.check_clean_path(path)
        parts = ((block.read(self.table.names), keep[block.span]) for block in self.blocks)
        write_clean_parts(
            parts, path, self._common_schema() if ending(path) == ".parquet" else None
        )

    def _common_schema(self) -> pa.Schema:
        try:
            return pa.unify_schemas(self._schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise TableError(
                f"--clean: the files differ in a column's type ({error}); name a .csv file."
            ) from error


class _Columns(Mapping[str, pa.ChunkedArray]):
    def __init__(self, names: list[str], blocks: list[Block]) -> None:
        self._names, self._blocks = dict.fromkeys(names), blocks
        self._last = lru_cache(maxsize=1)(self._read)

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        return self._last(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def _read(self, name: str) -> pa.ChunkedArray:
        parts = [pa.table(block.read([name]).cells) for block in self._blocks]
        try:
            return pa.concat_tables(parts, promote_options="permissive")[name]
        except pa.ArrowException as error:
            raise TableError(
                f"The files differ in a column's type ({error}); save {quote(name)} alike in all."
            ) from error


def pooled(problems: Iterable[CellProblem], names: Sequence[str]) -> list[CellProblem]:
    """Join the blocks' problems that are of one kind and column, in the order of these columns."""
    found: dict[tuple[str, str], list[CellProblem]] = {}
    for problem in sorted(problems, key=lambda problem: names.index(problem.column)):
        found.setdefault((problem.column, problem.kind), []).append(problem)
    return [replace(p[0], lines=np.concatenate([one.lines for one in p])) for p in found.values()]


def _check_kinds(kinds: Mapping[str, str]) -> None:
    if wrong := [name for name, kind in kinds.items() if kind in ("text", "embedding")]:
        raise TableError(
            f"A folder's features are numbers, categories and dates, unlike {some(wrong)}; "
            "--ignore those columns, give them another --type, or name a single file."
        )


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with path.open("rb") as file, parsing("Parquet", str(path)):
        yield pq.ParquetFile(file)


def _blocks(file: Path, metadata: pq.FileMetaData, offset: int) -> Iterator[Block]:
    """Join small row groups, since each block costs the scheduler a task in every pass."""
    first = start = stop = 0
    for group in range(metadata.num_row_groups):
        stop += metadata.row_group(group).num_rows
        is_last = group + 1 == metadata.num_row_groups
        if stop > start and (is_last or (stop - start) * metadata.num_columns >= _BLOCK_CELLS):
            yield Block(file, range(first, group + 1), range(start, stop), offset + start)
            first, start = group + 1, stop
