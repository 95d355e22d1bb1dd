"""A matrix whose rows stay on Dask's workers, as an operator.

Every product is a task per block, which wraps the block in :class:`~sever.gradients.Matrix`. A
task's vectors travel inside it and nothing is scattered, so the scheduler can always compute again
what a dead worker held.
"""

import warnings
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp
from dask.base import get_scheduler

from sever._common.types import Floats, Ints
from sever.gradients import Gradients, Matrix

# A subset of up to this many entries is gathered on one worker, where a product is a single task.
_GATHER_ENTRIES = 2**22
# Gathered subsets are kept for the next time that they are asked for, up to this many entries.
_KEPT_ENTRIES = 2**23
_KEPT_SUBSETS = 64
# The most partial sums that go to any one place.
_FAN_IN = 32
# A cluster spills what it cannot hold. Without one, more than this is made again at every pass.
_HELD_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class BlockReader:
    """How a task turns a block into the rows that it works on.

    Attributes
    ----------
    dtype : float32 or float64
    fingerprint : ndarray, optional
        What :func:`fingerprint` gave when the block was first read.
    rows : ndarray of int, optional
        The rows to keep; by default, all.
    transform : callable, optional
        Applied to them.
    columns : list, optional
        The columns of a frame to read; by default, all.
    """

    dtype: Any
    fingerprint: Floats | None = None
    rows: Ints | None = None
    transform: Callable[[Any], Any] | None = None
    columns: list[Any] | None = None

    def __call__(self, block: Any) -> Any:
        block = as_numbers(block if self.columns is None else block[self.columns], self.dtype)
        if self.fingerprint is not None:
            found = fingerprint(block)
            if found[0] != self.fingerprint[0] or not np.allclose(found, self.fingerprint, atol=0):
                raise ValueError(
                    "X gave other rows, or the same rows in another order, when Dask computed it "
                    "again, as it can after a shuffle or a join. Write the table to Parquet and "
                    "read it back, or persist it before you take X and y from it."
                )
        block = block if self.rows is None else block[self.rows]
        return block if self.transform is None else self.transform(block)

    def whole_rows(self, block: Any) -> Any:
        """Return the same rows of a frame, with all their cells as they are."""
        self(block)  # checks that they are the same
        return block if self.rows is None else block.iloc[self.rows]


@dataclass(frozen=True, eq=False)
class Piece:
    """A delayed block, how to read it, and how many rows that gives."""

    block: Any
    reader: BlockReader
    size: int

    def take(self, rows: Ints) -> "Piece":
        """Return these rows of the piece."""
        if len(rows) == self.size:
            return self
        rows = rows if self.reader.rows is None else self.reader.rows[rows]
        # The positions travel with every task.
        rows = rows.astype(np.min_scalar_type(rows[-1]))
        return Piece(self.block, replace(self.reader, rows=rows), len(rows))


class Blocks(Gradients):
    """Blocks of rows, one under another, that are computed where and when Dask sees fit.

    Parameters
    ----------
    pieces : sequence of Piece
        None of them empty.
    n_columns : int
    width : float
        Stored entries per row.
    gathered : bool
        Whether the one piece is a subset that is kept on a worker from its first use.
    """

    def __init__(
        self, pieces: Sequence[Piece], n_columns: int, width: float, gathered: bool = False
    ) -> None:
        self._pieces = list(pieces)
        self.starts = np.cumsum([0, *(piece.size for piece in pieces)])
        self._width = width
        self._gathered = self._pending = gathered
        self._subsets: OrderedDict[bytes, Blocks] = OrderedDict()
        self.shape = (int(self.starts[-1]), n_columns)

    def matmat(self, V: Floats) -> Floats:
        return self._stack(partial(Matrix.matmat, V=V), (0, V.shape[1]))

    def rmatmat(self, U: Floats) -> Floats:
        return self._sum(Matrix.rmatmat, (self.shape[1], U.shape[1]), U=U)

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        return self._stack(partial(Matrix.row_squares, column_weights=column_weights), (0,))

    def column_squares(self, weights: Floats) -> Floats:
        return self._sum(Matrix.column_squares, (self.shape[1],), weights=weights)

    def round_trip(self, V: Floats, weights: Floats, extra: Floats) -> tuple[Floats, Floats]:
        trip = partial(_on_matrix, partial(Matrix.round_trip, V=V))
        results = self.map(trip, weights=weights, extra=extra)
        outputs = np.concatenate([extra[:0], *(outputs for outputs, _ in results)])
        return outputs, sum((sums for _, sums in results), np.zeros(V.shape))

    def map_rows(self, V: Floats, function: Callable[[Floats], np.ndarray]) -> np.ndarray:
        parts = self.map(partial(_on_matrix, partial(Matrix.map_rows, V=V, function=function)))
        return np.concatenate(parts) if parts else function(np.zeros((0, V.shape[1])))

    def gram(self, weights: Floats, center: Floats | None = None) -> Floats:
        shape = (self.shape[1], self.shape[1])
        return self._sum(partial(Matrix.gram, center=center), shape, weights=weights)

    def take(self, rows: Ints) -> "Blocks":
        if len(rows) == self.shape[0]:
            return self
        if self._gathered or not 0 < len(rows) * self._width <= _GATHER_ENTRIES:
            subset = self.view(rows)
            subset._gathered = self._gathered
            return subset
        key = np.asarray(rows, dtype=np.intp).tobytes()
        subset = self._subsets.pop(key) if key in self._subsets else self.view(rows).gather()
        self._subsets[key] = subset
        while len(self._subsets) > _KEPT_SUBSETS or self._kept_entries() > _KEPT_ENTRIES:
            self._subsets.popitem(last=False)
        return subset

    def view(self, rows: Ints) -> "Blocks":
        """Return these rows, which stay in their blocks."""
        parts = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        pieces = [
            piece.take(part - start)
            for piece, part, start in zip(self._ready(), parts, self.starts, strict=False)
            if len(part)
        ]
        return Blocks(pieces, self.shape[1], self._width)

    def gather(self) -> "Blocks":
        """Return the same rows as one block."""
        parts = self._tasks(_unchanged, {})
        reader = BlockReader(self._pieces[0].reader.dtype)
        piece = Piece(dask.delayed(_concatenate)(*parts), reader, self.shape[0])
        return Blocks([piece], self.shape[1], self._width, gathered=True)

    def transformed(self, transform: Callable[[Any], Any]) -> "Blocks":
        """Return the rows after a function that keeps their shape, applied at every reading."""
        pieces = [replace(p, reader=replace(p.reader, transform=transform)) for p in self._ready()]
        return Blocks(pieces, self.shape[1], self._width)

    def map(self, function: Callable[..., Any], **per_row: np.ndarray) -> list[Any]:
        """Call a function on each block's rows, with their part of each keyword's array."""
        return compute(self._tasks(function, per_row))

    def each(self, functions: Sequence[Callable[[Any], Any]]) -> list[Any]:
        """Call a function of its own on each block's rows."""
        pairs = zip(functions, self._ready(), strict=True)
        return compute([dask.delayed(partial(_sever, f, p.reader, {}))(p.block) for f, p in pairs])

    def frames(self, function: Callable[[Any], Any]) -> list[Any]:
        """Return a delayed call of a function on each block's rows, as the frame that they were."""
        return [
            dask.delayed(partial(_on_frame, function, piece.reader))(piece.block)
            for piece in self._ready()
        ]

    def _stack(self, method: Callable[..., Floats], empty: tuple[int, ...]) -> Floats:
        return np.concatenate([np.zeros(empty), *self.map(partial(_on_matrix, method))])

    def _sum(self, method: Callable[..., Floats], shape: Any, **per_row: np.ndarray) -> Floats:
        tasks = self._tasks(partial(_on_matrix, method), per_row)
        while len(tasks) > _FAN_IN:
            groups = range(0, len(tasks), _FAN_IN)
            tasks = [dask.delayed(sum)(tasks[start : start + _FAN_IN]) for start in groups]
        return np.asarray(sum(compute(tasks), np.zeros(shape)))

    def _tasks(self, function: Callable[..., Any], per_row: dict[str, np.ndarray]) -> list[Any]:
        tasks = []
        for piece, start in zip(self._ready(), self.starts, strict=False):
            part = {name: values[start : start + piece.size] for name, values in per_row.items()}
            # Inside a partial, Dask does not search the arguments for collections or keys.
            call = partial(_sever, function, piece.reader, part)
            tasks.append(dask.delayed(call)(piece.block))
        return tasks

    def _ready(self) -> list[Piece]:
        if self._pending:
            (block,) = dask.persist(self._pieces[0].block, optimize_graph=False)
            self._pieces, self._pending = [replace(self._pieces[0], block=block)], False
        return self._pieces

    def _kept_entries(self) -> float:
        return self._width * sum(subset.shape[0] for subset in self._subsets.values())


def compute(tasks: Sequence[Any]) -> list[Any]:
    """Run delayed tasks on the current scheduler."""
    with warnings.catch_warnings():
        # The graphs are large because they carry the per-row vectors, as they are meant to.
        warnings.filterwarnings("ignore", "Sending large graph")
        # The blocks' graph was optimised once already, and must not differ from pass to pass.
        return list(dask.compute(*tasks, optimize_graph=False))


def held(blocks: Sequence[Any], n_bytes: float) -> list[Any]:
    """Keep delayed blocks that are slow to make, if there is room for this many bytes."""
    is_cluster = hasattr(getattr(get_scheduler(), "__self__", None), "scheduler_info")
    if is_cluster or n_bytes <= _HELD_BYTES:
        return list(dask.persist(*blocks, optimize_graph=False))
    return list(blocks)


def as_numbers(block: Any, dtype: Any) -> Any:
    """A block of any kind as a float array or a CSR array, without a copy if it is one."""
    if sp.issparse(block):
        return sp.csr_array(block, dtype=dtype)
    if hasattr(block, "to_numpy"):
        return block.to_numpy(dtype=dtype, na_value=np.nan)
    return np.asarray(block, dtype=dtype)


def fingerprint(block: Any) -> Floats:
    """The number of rows, and the sizes of a few of them."""
    n = block.shape[0]
    sizes = abs(block[:: max(n // 8, 1)])
    if not sp.issparse(sizes):
        sizes[np.isnan(sizes)] = 0
    return np.append(n, sizes.sum(axis=1, dtype=np.float64))


def _sever(
    function: Callable[..., Any], reader: BlockReader, part: dict[str, Any], block: Any
) -> Any:
    # Dask's dashboard names the tasks after this function.
    return function(reader(block), **part)


def _on_frame(function: Callable[[Any], Any], reader: BlockReader, block: Any) -> Any:
    return function(reader.whole_rows(block))


def _on_matrix(method: Callable[..., Any], rows: Any, **part: Any) -> Any:
    return method(Matrix(rows), **part)


def _unchanged(rows: Any) -> Any:
    return rows


def _concatenate(*parts: Any) -> Any:
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.vstack(parts)
