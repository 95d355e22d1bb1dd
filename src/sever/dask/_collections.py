"""Dask arrays and DataFrames in, and Dask arrays of predictions out."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import scipy.sparse as sp

from sever._common.sklearn_private import count_rows, take_rows
from sever._common.types import Floats, Mask
from sever.dask._blocks import Blocks, Piece, Reading, as_numbers, compute, fingerprint


@dataclass(frozen=True, eq=False)
class Table:
    """Features on the workers, and what the client knows of them.

    Attributes
    ----------
    blocks : Blocks
    dtype : float32 or float64
    sparse : bool
    columns : pandas.Index, optional
        A DataFrame's column names.
    source : Dask collection
        The workers keep a persisted collection's rows only for as long as it is referred to.
    """

    blocks: Blocks
    dtype: Any
    sparse: bool
    columns: Any
    source: Any

    def like(self, values: Floats) -> Any:
        """Return these rows under the table's column names, if it has any."""
        if self.columns is None:
            return values
        return pd.DataFrame(values, columns=self.columns, copy=False)

    def outline(self) -> Any:
        """Return zeros that have the table's shape, kind and names, and fill no memory."""
        if self.sparse:
            return sp.csr_array(self.blocks.shape)
        return self.like(np.broadcast_to(0.0, self.blocks.shape))


@dataclass(frozen=True, eq=False)
class _Survey:
    size: int
    entries: int
    sparse: bool
    fingerprint: Floats
    unusable: Mask


def read(X: Any, *per_row: Any) -> tuple[Table, list[Any]]:
    """Check ``X`` in one pass, and bring any Dask vectors among the other values to the client."""
    blocks = _row_blocks(X)
    if X.ndim != 2:
        raise ValueError(
            f"X must have a row per sample and a column per feature, but it has {X.ndim} "
            "dimension(s). For a single feature, pass X[:, None] or X.to_frame()."
        )
    columns = getattr(X, "columns", None)
    dtype = _precision(X, columns)
    tasks = [dask.delayed(_survey)(block, dtype) for block in blocks]
    surveys: list[_Survey] = compute(tasks)
    if not X.shape[1] or not any(survey.size for survey in surveys):
        raise ValueError("X is empty. Give it at least one row and one column.")
    unusable = np.flatnonzero(np.any([survey.unusable for survey in surveys], axis=0))
    if len(unusable):
        names = unusable if columns is None else columns[unusable]
        raise ValueError(
            f"X contains NaN or infinity in {_listed(names)}. Fill the gaps or drop those rows "
            "first, for example with fillna or dropna."
        )
    pieces = [
        Piece(block, Reading(dtype, survey.fingerprint), survey.size)
        for block, survey in zip(blocks, surveys, strict=True)
        if survey.size
    ]
    width = sum(survey.entries for survey in surveys) / sum(piece.size for piece in pieces)
    sparse = any(survey.sparse for survey in surveys)
    table = Table(Blocks(pieces, X.shape[1], max(width, 1)), dtype, sparse, columns, X)
    return table, [v.compute() if dask.is_dask_collection(v) else v for v in per_row]


def predict(model: Any, method: str, X: Any, **params: Any) -> Any:
    """Return a lazy Dask array of what a fitted model's method gives for each block."""
    blocks = _row_blocks(X)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan]
    if np.isnan(sizes).any():
        # Without lengths, the result could not be scored or compared with the targets.
        sizes = compute([dask.delayed(count_rows)(block) for block in blocks])
    filled = [(block, size) for block, size in zip(blocks, sizes, strict=True) if size]
    if not filled:
        raise ValueError("X is empty. Give it at least one row.")
    apply = dask.delayed(partial(_predict, model, method, params))
    # One row shows the result's type, and any mistake in the columns, before the rest is read.
    (first,) = compute([apply(dask.delayed(take_rows)(filled[0][0], slice(0, 1)))])
    shape, dtype = first.shape[1:], first.dtype
    return da.concatenate(
        [da.from_delayed(apply(block), (size, *shape), dtype) for block, size in filled]
    )


def _predict(model: Any, method: str, params: dict[str, Any], block: Any) -> np.ndarray:
    return np.asarray(getattr(model, method)(block, **params))


def _row_blocks(X: Any) -> list[Any]:
    """A delayed block for each run of whole rows."""
    if isinstance(X, da.Array):
        whole_rows = {axis: -1 for axis in range(1, X.ndim) if X.numblocks[axis] > 1}
        return list((X.rechunk(whole_rows) if whole_rows else X).to_delayed().ravel())
    if not type(X).__module__.startswith("dask.dataframe"):
        raise TypeError(
            f"X is a Dask {type(X).__name__}. Pass a Dask array or DataFrame, or compute it first."
        )
    return list(X.to_delayed())


def _precision(X: Any, columns: Any) -> Any:
    dtypes = [X.dtype] if columns is None else list(X.dtypes)
    wrong = [dtype.kind not in "fiub" for dtype in dtypes]
    if any(wrong):
        where = f"its type is {X.dtype}" if columns is None else f"{_listed(columns[wrong])} do not"
        raise ValueError(
            f"On Dask, X must hold numbers only, and {where}. Convert with astype(float), encode "
            "categories with dask.dataframe.get_dummies, or leave such columns out."
        )
    return np.float32 if all(dtype == np.float32 for dtype in dtypes) else np.float64


def _survey(block: Any, dtype: Any) -> _Survey:
    block = as_numbers(block, dtype)
    if sparse := sp.issparse(block):
        unusable = np.zeros(block.shape[1], dtype=bool)
        unusable[block.indices[~np.isfinite(block.data)]] = True
    else:
        unusable = ~np.isfinite(block).all(axis=0)
    return _Survey(block.shape[0], block.size, sparse, fingerprint(block), unusable)


def _listed(columns: Any) -> str:
    more = f" and {len(columns) - 5} more" if len(columns) > 5 else ""
    return f"columns {columns[:5].tolist()}{more}"
