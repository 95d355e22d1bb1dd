"""The Problem for linear learners whose rounds need neither a copy of the rows nor a cold start."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils.validation import check_array, validate_data

from sever._common.types import Floats, Mask
from sever._common.validation import check_weights
from sever.clues import Cells
from sever.gradients import Matrix
from sever.learners._problem import EstimatorProblem
from sever.learners._registry import describe, family_of
from sever.learners._stalls import warn_if_stalled
from sever.learners._training import Training
from sever.problem import Fit, Problem
from sever.solvers import NARROW, SumsLearner, logistic_penalty, obstacle

# With fewer stored entries than this, the learner's own fits are as quick.
_LARGE = 2**21
# These see only weighted sums, so a row of weight zero is absent. "auto" is L-BFGS without L1.
# That holds for the log loss. An exponential can overflow, and zero times infinity is not zero.
_SUMMING_SOLVERS = ("auto", "lbfgs", "newton-cg", "newton-cholesky")


def problem_of(training: Training, weights: Floats | None, trusted: Mask) -> Problem:
    """Return the quickest Problem that gives this estimator's answers."""
    return (SumsProblem if _suits(training) else WrappedProblem)(training, weights, trusted)


def _suits(training: Training) -> bool:
    learner, X = training.estimator, training.X
    if obstacle(learner) or not family_of(learner).built_in:
        return False
    if len(getattr(X, "shape", ())) != 2 or set(training.params) - {"sample_weight"}:
        return False
    n, d = X.shape
    if (X.nnz if sp.issparse(X) else n * d) < _LARGE:
        return False
    if isinstance(learner, Ridge | LinearRegression):
        # Otherwise the learner has a quicker way than through the Gram matrix.
        return d <= min(NARROW, n / 2) and not sp.issparse(X)
    # Wide data has many solutions without a penalty, and the learner's choice among them counts.
    penalty = logistic_penalty(learner) if is_classifier(learner) else learner.alpha
    return d <= n / 2 or penalty > 0


def _sums_of(training: Training) -> SumsLearner:
    learner = training.estimator
    check = partial(
        check_array,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        estimator=learner,
        input_name="X",
    )
    X = check(training.X, ensure_all_finite=False)
    # BLAS finds the rows' sums in under half the time of scikit-learn's own search.
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(X @ np.ones(X.shape[1], X.dtype)).all():
            check(X)
    routed = check_weights(training.params.get("sample_weight"), len(training.y))
    return SumsLearner(learner, Matrix(X), training.y, routed, X.dtype)


class WrappedProblem(EstimatorProblem):
    """Any estimator. A linear learner inside a pipeline or a search is refitted from sums."""

    def _refitter(self, inner: Training) -> Callable[[Mask], Fit]:
        if _suits(inner):
            return partial(_sums_of(inner).fit, rough=True)
        return super()._refitter(inner)


class SumsProblem(Problem):
    """Fits each subset from the last one's sums and solution.

    Parameters
    ----------
    training : Training
        A learner without an :func:`~sever.solvers.obstacle`, and its rows.
    weights, trusted
        As for :class:`~sever.problem.Problem`.
    """

    gradient_kind = "exact"

    def __init__(self, training: Training, weights: Floats | None, trusted: Mask | None) -> None:
        labels = training.y if is_classifier(training.estimator) else None
        super().__init__(len(training.y), labels=labels, weights=weights, trusted=trusted)
        self._training, self._sums = training, _sums_of(training)
        self.cells = Cells(training.X)

    def solve(self, mask: Mask) -> Fit:
        return self._sums.fit(mask, rough=True)

    def model(self, mask: Mask) -> Any:
        training, learner = self._training, self._training.estimator
        solver = getattr(learner, "solver", None)
        if isinstance(learner, Ridge) and solver in ("auto", "cholesky") and learner.alpha:
            # The learner would form the same matrix again, and solve the same system.
            model = copy(self.fit(mask).model)
            validate_data(model, training.X, skip_check_array=True)
            return model
        if is_classifier(learner) and solver in _SUMMING_SOLVERS:
            weights = self._sums.weights * mask
            with config_context(assume_finite=True):
                model = clone(learner).fit(training.X, training.y, sample_weight=weights)
            fit = describe(model, self._sums.features, training.y, sample_weight=weights)
            self._latest = mask.copy(), fit
            return model
        model = training.fit(mask)
        warn_if_stalled(model)
        return model
