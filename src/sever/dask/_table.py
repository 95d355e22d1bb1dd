"""A Dask array or DataFrame, checked in one pass, and what the client may ask of its numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import dask
import numpy as np
import pandas as pd
import scipy.sparse as sp

from sever._common.types import Floats, Ints, Mask
from sever.dask._blocks import BlockReader, Blocks, Piece, compute, fingerprint, held
from sever.dask._collections import row_blocks
from sever.dask._steps import numeric_columns, split

# How many whole columns come to the client at a time.
_COLUMNS_AT_ONCE = 2
_GLANCE = 2000


@dataclass(frozen=True, eq=False)
class BlockTable:
    """Rows on the workers, and what the client knows of them.

    Attributes
    ----------
    blocks : Blocks
        The numbers that a fit reads. They have gaps only if a step fills those.
    dtype : float32 or float64
    sparse : bool
    names : pandas.Index, optional
        A DataFrame's names for the columns of ``blocks``.
    example : DataFrame, optional
        The first row with all its columns, if a `ColumnTransformer` is to read them.
    source : object
        The workers keep persisted rows only for as long as they are referred to.
    """

    blocks: Blocks
    dtype: Any
    sparse: bool
    names: Any = None
    example: Any = None
    source: Any = None

    @property
    def shape(self) -> tuple[int, int]:
        n, d = self.blocks.shape
        return n, d if self.example is None else self.example.shape[1]

    def like(self, values: Floats) -> Any:
        """Return rows with these numbers, in the form of the table's own."""
        if self.example is not None:
            rows = self.example.iloc[[0] * len(values)].reset_index(drop=True)
            rows[self.names] = values.astype(self.dtype)
            return rows
        return values if self.names is None else pd.DataFrame(values, columns=self.names)

    def outline(self) -> Any:
        """Return zeros that have the table's shape, kind and names, and fill no memory."""
        if self.sparse:
            return sp.csr_array(self.shape)
        zeros = np.broadcast_to(0.0, self.shape)
        names = self.names if self.example is None else self.example.columns
        return zeros if names is None else pd.DataFrame(zeros, columns=names, copy=False)

    def take(self, rows: Ints) -> "BlockTable":
        """Return these rows, which stay in their blocks."""
        return replace(self, blocks=self.blocks.view(rows))

    def encoded(self, transformer: Any) -> "BlockTable":
        """Return the features that a fitted `ColumnTransformer` makes of the rows."""
        row = transformer.transform(self.like(np.zeros((1, len(self.names)))))
        # A sparse entry has an index too, and a row one entry at most for each of its cells.
        row_bytes = 24 * self.shape[1] if sp.issparse(row) else 8 * row.shape[1]
        blocks = held(self.blocks.frames(transformer.transform), self.shape[0] * row_bytes)
        is_single = (row if sp.issparse(row) else np.asarray(row)).dtype == np.float32
        table, unusable = _surveyed(blocks, BlockReader(np.float32 if is_single else np.float64))
        if unusable.any():
            raise _not_finite(transformer.get_feature_names_out()[unusable])
        return table

    @cached_property
    def glance(self) -> Floats:
        """A few thousand evenly spaced dense rows, and then each column's two `ends`."""
        step, blocks = max(self.shape[0] // _GLANCE, 1), self.blocks
        starts = -blocks.starts[:-1] % step
        found = blocks.each([partial(_glance, start, step) for start in starts])
        rows, ends = map(np.vstack, zip(*found, strict=True))
        return np.vstack([rows, _ends(ends)])

    def ends(self) -> Floats:
        """Return each dense column's least and greatest value, or NaN if it has a gap."""
        found = np.vstack(self.blocks.map(partial(np.quantile, q=[0, 1], axis=0, method="lower")))
        return np.stack([found.min(axis=0), found.max(axis=0)])

    def columns(self, which: Ints) -> Iterator[Floats]:
        """Yield these whole columns of dense rows."""
        for start in range(0, len(which), _COLUMNS_AT_ONCE):
            pick = partial(np.take, indices=which[start : start + _COLUMNS_AT_ONCE], axis=1)
            yield from np.vstack(self.blocks.map(pick)).T

    def largest(self) -> Floats:
        """Return the size of each sparse row's largest entry."""
        return np.concatenate(self.blocks.map(_largest))


def read(X: Any, learner: Any = None) -> BlockTable:
    """Check that this learner, or else the default, can be fitted on ``X``, and survey it."""
    step = None if learner is None else split(learner)[0]
    blocks = row_blocks(X)
    if X.ndim != 2:
        raise ValueError(
            f"X must have a row per sample and a column per feature, but it has {X.ndim} "
            "dimension(s). For a single feature, pass X[:, None] or X.to_frame()."
        )
    if not X.shape[1]:
        raise ValueError("X is empty. Give it at least one row and one column.")
    names = getattr(X, "columns", None)
    picked = numeric_columns(step, names)
    names = names if picked is None else pd.Index(picked)
    reader = BlockReader(_precision(X, names), columns=picked)
    table, unusable = _surveyed(blocks, reader, gaps=picked is not None)
    if unusable.any():
        raise _not_finite(np.flatnonzero(unusable) if names is None else names[unusable])
    example = None
    if picked is not None:
        (example,) = compute(table.blocks.view(np.array([0])).frames(pd.DataFrame.copy))
    return replace(table, names=names, example=example, source=X)


def _surveyed(
    blocks: Sequence[Any], reader: BlockReader, gaps: bool = False
) -> tuple[BlockTable, Mask]:
    """Return the blocks as a table, and which columns hold what no fit can take."""
    found = compute([dask.delayed(partial(_survey, reader, gaps))(block) for block in blocks])
    sizes, entries, sparse, fingerprints, unusable = zip(*found, strict=True)
    if not any(sizes):
        raise ValueError("X is empty. Give it at least one row and one column.")
    pieces = [
        Piece(block, replace(reader, fingerprint=mark), size)
        for block, mark, size in zip(blocks, fingerprints, sizes, strict=True)
        if size
    ]
    matrix = Blocks(pieces, len(unusable[0]), max(sum(entries) / sum(sizes), 1))
    return BlockTable(matrix, reader.dtype, any(sparse)), np.any(unusable, axis=0)


def _survey(reader: BlockReader, gaps: bool, block: Any) -> tuple[int, int, bool, Floats, Mask]:
    block = reader(block)
    if sparse := sp.issparse(block):
        unusable = np.zeros(block.shape[1], dtype=bool)
        unusable[block.indices[~np.isfinite(block.data)]] = True
    else:
        unusable = np.isinf(block).any(axis=0) if gaps else ~np.isfinite(block).all(axis=0)
    return block.shape[0], block.size, sparse, fingerprint(block), unusable


def _precision(X: Any, names: Any) -> Any:
    dtypes = [X.dtype] if names is None else list(X.dtypes[names])
    wrong = [dtype.kind not in "fiub" for dtype in dtypes]
    if any(wrong):
        where = f"its type is {X.dtype}" if names is None else f"{_listed(names[wrong])} do not"
        raise ValueError(
            f"On Dask, X must hold numbers only, and {where}. Convert with astype(float), start "
            "the learner with a ColumnTransformer that encodes them, or leave such columns out."
        )
    return np.float32 if all(dtype == np.float32 for dtype in dtypes) else np.float64


def _not_finite(columns: Any) -> ValueError:
    return ValueError(
        f"X contains NaN or infinity in {_listed(columns)}. Fill the gaps or drop those rows "
        "first, for example with fillna or dropna."
    )


def _listed(columns: Any) -> str:
    more = f" and {len(columns) - 5} more" if len(columns) > 5 else ""
    return f"columns {columns[:5].tolist()}{more}"


def _glance(start: int, step: int, rows: Floats) -> tuple[Floats, Floats]:
    return rows[start::step].copy(), _ends(rows)


def _ends(rows: Floats) -> Floats:
    return np.stack([np.fmin.reduce(rows), np.fmax.reduce(rows)])


def _largest(rows: Any) -> Floats:
    return abs(rows).max(axis=1).toarray().ravel()
