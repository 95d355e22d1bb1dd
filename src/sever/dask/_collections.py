"""Dask arrays and DataFrames in, and Dask arrays of predictions out."""

from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from sever._common.sklearn_private import count_rows, take_rows
from sever.dask._blocks import compute


def predict(model: Any, method: str, X: Any, **params: Any) -> Any:
    """Return a lazy Dask array of what a fitted model's method gives for each block."""
    blocks = row_blocks(X)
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


def row_blocks(X: Any) -> list[Any]:
    """A delayed block for each run of whole rows."""
    if isinstance(X, da.Array):
        whole_rows = {axis: -1 for axis in range(1, X.ndim) if X.numblocks[axis] > 1}
        return list((X.rechunk(whole_rows) if whole_rows else X).to_delayed().ravel())
    if not type(X).__module__.startswith("dask.dataframe"):
        raise TypeError(
            f"X is a Dask {type(X).__name__}. Pass a Dask array or DataFrame, or compute it first."
        )
    return list(X.to_delayed())
