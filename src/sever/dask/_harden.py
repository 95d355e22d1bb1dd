"""Run a strategy on rows that stay on the workers, by way of the code that does it in memory."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from sever._common.types import Floats, Ints, Mask
from sever._common.validation import check_weights
from sever.dask._collections import Table, read
from sever.dask._problem import TableProblem, TableTraining, split
from sever.estimators import SCREEN_SAMPLE, Hardened, extreme_rows, harden, may_be_absurd
from sever.learners import Training
from sever.strategies._base import Contamination

# How many doubtful columns come to the client at a time.
_COLUMNS_AT_ONCE = 4


def prepare(learner: Any, X: Any, *per_row: Any) -> tuple[Callable[..., Hardened], Any, list[Any]]:
    """Turn the arguments of ``fit`` into ones that an estimator can check in memory.

    Returns
    -------
    harden : callable
        Takes the place of :func:`~sever.estimators.harden`, and works on the real rows.
    outline : array, sparse matrix or DataFrame
        Takes the place of ``X``.
    per_row : list
        The other arguments, computed.
    """
    split(learner)
    table, computed = read(X, *per_row)
    return partial(_harden, table), table.outline(), computed


def _harden(
    table: Table,
    training: Training,
    weights: Floats | None,
    trusted: Mask,
    contamination: Contamination,
    **settings: Any,
) -> Hardened:
    if unknown := [key for key in training.params if key.split("__")[-1] != "sample_weight"]:
        raise TypeError(f"On Dask, fit takes only sample_weight and trusted; got {unknown}.")
    params = {key: check_weights(value, len(training.y)) for key, value in training.params.items()}
    training = TableTraining(training.estimator, table, training.y, params)
    with warnings.catch_warnings():
        # The graphs are large because they carry the per-row vectors, as they are meant to.
        warnings.filterwarnings("ignore", "Sending large graph")
        return harden(training, weights, trusted, contamination, TableProblem, **settings)


@extreme_rows.register(Table)
def _extreme_rows(table: Table) -> Mask | None:
    """Screen whole columns, so that a block which holds only bad rows cannot hide them."""
    blocks, n = table.blocks, table.blocks.shape[0]
    if table.sparse:
        return extreme_rows(sp.csr_array(np.concatenate(blocks.map(_largest))[:, None]))
    lows, highs = zip(*blocks.map(_range), strict=True)
    ends = np.stack([np.min(lows, axis=0), np.max(highs, axis=0)])
    sample = blocks.view(np.arange(0, n, max(n // SCREEN_SAMPLE, 1))).gather()
    (doubtful,) = sample.map(partial(_doubtful, ends))
    extreme = np.zeros(n, dtype=bool)
    for start in range(0, len(doubtful), _COLUMNS_AT_ONCE):
        pick = partial(np.take, indices=doubtful[start : start + _COLUMNS_AT_ONCE], axis=1)
        if (found := extreme_rows(np.vstack(blocks.map(pick)))) is not None:
            extreme |= found
    return extreme if extreme.any() else None


def _largest(rows: Any) -> Floats:
    return abs(rows).max(axis=1).toarray().ravel()


def _range(rows: Floats) -> tuple[Floats, Floats]:
    return rows.min(axis=0), rows.max(axis=0)


def _doubtful(ends: Floats, sample: Floats) -> Ints:
    return np.flatnonzero(may_be_absurd(np.vstack([sample, ends])))
