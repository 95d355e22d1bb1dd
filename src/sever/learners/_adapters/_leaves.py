"""An ensemble of trees as a linear model, whose features say which leaves a row falls in."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from sever._common.types import Ints
from sever.learners._registry import Rows
from sever.problem import Fit
from sever.solvers import LossTerms

# More trees than this cost memory and say little more about which rows are alike.
MAX_TREES = 64
# Added to a booster's probabilities, which can round to zero.
PROBABILITY_FLOOR = 1e-7


def tree_input(X: Any) -> Any:
    """``X`` as scikit-learn's trees take it with ``check_input=False``."""
    return check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)


def leaf_fit(
    model: Any, rows: Rows, terms: LossTerms, leaves: Callable[[], Ints], kind: str = "leaves"
) -> Fit:
    """Describe rows by their gradients with respect to the values of the leaves.

    ``leaves`` gives a column per tree. The inner product of two rows' features is the share of the
    trees in which they meet. Trees have no penalty on that scale, so one row's worth stands in,
    which keeps a leaf of a single row from counting as a direction of its own.
    """
    return rows.fit(model, terms, lambda: _one_hot(leaves()), penalty=1.0, kind=kind)


def _one_hot(leaves: Ints) -> Any:
    leaves = np.asarray(leaves, dtype=np.intp).reshape(len(leaves), -1)[:, :MAX_TREES]
    n, n_trees = leaves.shape
    sizes = leaves.max(axis=0) + 1
    nodes = (leaves + np.cumsum(sizes) - sizes).ravel()
    # Every product reads the indices, so they are no wider than they must be.
    index = sp.get_index_dtype(maxval=len(nodes))
    numbers = np.cumsum(np.bincount(nodes) > 0, dtype=index) - 1
    entries = (
        np.full(len(nodes), n_trees**-0.5),
        numbers[nodes],
        np.arange(n + 1, dtype=index) * n_trees,
    )
    return sp.csr_array(entries)
