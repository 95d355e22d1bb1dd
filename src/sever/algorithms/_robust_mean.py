"""The mean of rows of which some are bad, by the same filter as for learning (Theorem D.2)."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from sever._common.types import Floats, Mask, Seed
from sever.gradients import Gradients, Matrix
from sever.problem import Problem
from sever.strategies import (
    Contamination,
    Filter,
    MeanProblem,
    RandomizedFilter,
    removal_cap,
    resolve,
)

# How far the top variance may exceed that of the fully trimmed rows.
_SLACK = 1.25
# Larger entries would overflow when squared and summed.
_HUGE = 1e100


def robust_mean(
    X: Any,
    contamination: Contamination = "auto",
    *,
    sigma: float | None = None,
    random_state: Seed = None,
) -> Floats:
    """Estimate the mean of the good rows, with an error that does not grow with the dimension.

    Rows that move the mean also raise the variance along some direction. The rows furthest along
    the top direction are removed until that variance is close to the good rows' own. The error is
    of the order of ``sigma * sqrt(share of bad rows)``, so put the columns in comparable units.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    contamination : "auto" or float in (0, 0.5)
        An upper bound on the share of bad rows. At most twice that share goes, and under ``"auto"``
        at most a quarter. Not used if ``sigma`` is given.
    sigma : float, optional
        A bound on the good rows' standard deviation along any direction. With it, this is the
        paper's randomised filter. Without it, the bound is estimated from the rows left after the
        most removal allowed, and a long tail in one direction is trimmed like bad rows.
    random_state : int, Generator, RandomState or None

    Returns
    -------
    ndarray of shape (n_features,)
    """
    X = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
    kept = find_inliers(as_rows(X), contamination, sigma, np.random.default_rng(random_state))
    return Matrix(X).mean(kept.astype(np.float64))


def as_rows(X: Any) -> Gradients:
    """An array as an operator, with finite entries cut down to a size that can be squared."""
    X = sp.csr_array(X) if sp.issparse(X) else np.asarray(X)
    values = X.data if sp.issparse(X) else X
    if values.size and _HUGE < max(float(values.max()), -float(values.min())) < np.inf:
        values = np.clip(values, -_HUGE, _HUGE)
        X = sp.csr_array((values, X.indices, X.indptr), X.shape) if sp.issparse(X) else values
    return Matrix(X)


def find_inliers(
    rows: Gradients, contamination: Contamination, sigma: float | None, rng: np.random.Generator
) -> Mask:
    """Mark the rows whose plain mean is the robust mean."""
    # Rows of ever larger size can take a round each, and stopping early would leave some in.
    strategy = _Trim() if sigma is None else RandomizedFilter(sigma, max_rounds=rows.shape[0])
    resolve(strategy, contamination)
    found = strategy.select(MeanProblem(rows), contamination, rng, lambda _: None)
    if not isinstance(strategy, _Trim):
        return found.inlier_mask
    # Undo the rounds after the variance had come down to about where it ended.
    variances = np.array(strategy.variances)
    needed = np.argmax(variances <= _SLACK * variances.min())
    return found.inlier_mask | (found.outlier_groups >= needed)


class _Trim(Filter):
    """Spends the whole allowance of removals, and notes the top variance before each round."""

    def __init__(self) -> None:
        self.variances: list[float] = []

    def _max_rounds(self, problem: Problem) -> int:
        return problem.n_samples

    def _count(
        self,
        problem: Problem,
        contamination: Contamination,
        scores: Floats,
        weights: Floats,
        rng: np.random.Generator,
    ) -> int:
        self.variances.append(float(scores.mean()))
        n = problem.n_samples
        allowance = removal_cap(contamination if contamination == "auto" else 2 * contamination, n)
        # Where a few rows make most of the variance, a full share would waste the allowance.
        dominant = 1 + int(np.searchsorted(np.cumsum(np.sort(scores)[::-1]), scores.sum() / 2))
        return min(dominant, -(-allowance // 10), allowance - (n - len(scores)))

    def _at_floor(self, problem: Problem, codes: set[int]) -> None:
        """The floor is only another end of the allowance, and most rounds will be undone."""
