"""Find the rows whose values would break the first fit.

One cell of 1e150 makes a scaler flatten every other row and leaves its own residual tiny, so no
score could find it afterwards. Such a value is known by the gap under it, which even a very
heavy-tailed column does not have.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from sever._common.types import Floats, Mask

# How many times further from the median than the next value a value must be.
_GAP = 1e4
_TARGET_GAP = 1e2
# The share of a column's values above the gap, at most, and the fewest values below it.
_MAX_SHARE = 0.15
_MIN_ORDINARY = 8
# Smaller deviations are rounding error around a constant.
_ROUNDING = 1e-12
_SAMPLE = 2000
_CACHE_ENTRIES = 2**18


def extreme_rows(X: Any) -> Mask | None:
    """Mark the rows of a table or vector with an absurd number, or return None if none has one."""
    if sp.issparse(X):
        X = sp.csr_array(X)
        if not may_be_absurd(X.data[:, None])[0]:
            return None
        entries = np.flatnonzero(_absurd(X.data, center=0.0))
        rows = np.searchsorted(X.indptr, entries, side="right") - 1
        return np.isin(np.arange(X.shape[0]), rows) if len(rows) else None
    marks = [
        _absurd(block[:, column])
        for block in _numeric_blocks(X)
        for column in np.flatnonzero(may_be_absurd(block))
    ]
    return np.any(marks, axis=0) if np.any(marks) else None


def extreme_targets(y: Floats, n_features: int) -> Mask | None:
    """As :func:`extreme_rows`, but stricter where the rows are so few that a fit bends to any."""
    if len(y) > max(10 * n_features, 200):
        return extreme_rows(y)
    return np.any([_absurd(column, gap=_TARGET_GAP) for column in y.reshape(len(y), -1).T], axis=0)


def without_marks(X: Any, marks: set[float]) -> Iterator[Any]:
    """Yield the numeric parts of a table, with NaN for the numbers that mark a gap."""
    block: Any
    for block in [sp.csr_array(X)] if sp.issparse(X) else _numeric_blocks(X):
        values = block.data if sp.issparse(block) else block
        # One comparison at a time, so that a mark is rounded as the column's numbers were.
        values = np.where(np.any([values == mark for mark in marks], axis=0), np.nan, values)
        if sp.issparse(block):
            yield sp.csr_array((values, block.indices, block.indptr), shape=block.shape)
        else:
            yield values


def _numeric_blocks(X: Any) -> Iterator[np.ndarray]:
    if hasattr(X, "columns"):
        columns = X.iter_columns() if hasattr(X, "iter_columns") else (c for _, c in X.items())
        blocks = (np.asarray(column) for column in columns if _is_number(column))
    elif isinstance(X, list | tuple) and isinstance(X[0], str | dict):
        return
    else:
        blocks = (block for block in [np.asarray(X)])
    yield from (block.reshape(len(block), -1) for block in blocks if block.dtype.kind in "fiu")


def _is_number(column: Any) -> bool:
    dtype = column.dtype
    return dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "fiu"


def may_be_absurd(block: np.ndarray) -> Mask:
    """Rule out most columns in one pass, by their range against a sample's typical deviation."""
    if not block.size:
        return np.zeros(block.shape[1], dtype=bool)
    sample = np.sort(block[:: max(len(block) // _SAMPLE, 1)], axis=0).astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(sample, axis=0)
        middle = sample[3 * len(sample) // 4] - sample[len(sample) // 4]
        finest = np.min(steps, axis=0, initial=np.inf, where=steps > _ROUNDING)
        spread = np.where(middle > _ROUNDING, middle, finest)
        return _extent(block) > _GAP / 10 * spread


def _extent(block: np.ndarray) -> Floats:
    """Each column's range. Both of its ends are found while a run of rows is in the cache."""
    step = max(_CACHE_ENTRIES // block.shape[1], 1) if block.flags.c_contiguous else len(block)
    low, high = block[0], block[0]
    for start in range(0, len(block), step):
        rows = block[start : start + step]
        low, high = np.fmin(low, np.fmin.reduce(rows)), np.fmax(high, np.fmax.reduce(rows))
    return high.astype(np.float64) - low


def _absurd(values: Floats, center: float | None = None, gap: float = _GAP) -> Mask:
    # NaN and infinity are left to the learner, which accepts them or says that it does not.
    finite = np.isfinite(values)
    values = values.astype(np.float64)
    distance = np.abs(values - (np.median(values[finite]) if center is None else center))
    ordered = np.sort(distance[finite & (distance > _ROUNDING)])
    start = max(len(ordered) - max(int(_MAX_SHARE * len(ordered)), 1), _MIN_ORDINARY)
    gaps = np.flatnonzero(ordered[start:] / gap > ordered[start - 1 : -1])
    if not len(gaps):
        return np.zeros(len(values), dtype=bool)
    return finite & (distance >= ordered[start + gaps[0]])
