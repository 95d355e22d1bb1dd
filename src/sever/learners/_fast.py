"""The Problem for linear learners whose rounds need neither a copy of the rows nor a cold start."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils.validation import check_array, validate_data

from sever._typing import Floats, Mask
from sever._validation import check_weights
from sever.gradients import Matrix
from sever.learners._curvature import NARROW
from sever.learners._problem import EstimatorProblem
from sever.learners._registry import describe, family_of
from sever.learners._sums import SumsLearner, obstacle
from sever.learners._training import Training
from sever.problem import Fit, Problem

# With fewer stored entries than this, the learner's own fits are as quick.
_LARGE = 2**21


def problem_of(training: Training, weights: Floats | None, trusted: Mask) -> Problem:
    """Return the quickest Problem that gives this estimator's answers."""
    if _suits(training):
        return SumsProblem(training, weights, trusted)
    general = EstimatorProblem(training, weights, trusted)
    if _suits(general.inner):
        return SumsProblem(general.inner, weights, trusted, general.model)
    return general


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
    return d <= n / 2 or getattr(learner, "alpha", 0) > 0 or getattr(learner, "C", np.inf) < np.inf


class SumsProblem(Problem):
    """Fits each subset from the last one's sums and solution.

    Parameters
    ----------
    training : Training
        A learner without an :func:`~sever.learners._sums.obstacle`, and its rows.
    weights, trusted
        As for :class:`~sever.problem.Problem`.
    whole : callable, optional
        Fits the pipeline or search that the learner is a part of, given a mask.
    """

    gradient_kind = "exact"

    def __init__(
        self,
        training: Training,
        weights: Floats | None,
        trusted: Mask | None,
        whole: Callable[[Mask], Any] | None = None,
    ) -> None:
        learner, n = training.estimator, len(training.y)
        labels = training.y if is_classifier(learner) else None
        super().__init__(n, labels=labels, weights=weights, trusted=trusted)
        X = check_array(
            training.X, "csr", dtype=[np.float64, np.float32], estimator=learner, input_name="X"
        )
        routed = check_weights(training.params.get("sample_weight"), n)
        self._sums = SumsLearner(learner, Matrix(X), training.y, routed, X.dtype)
        self._training, self._whole = training, whole

    def solve(self, mask: Mask) -> Fit:
        return self._sums.fit(mask, rough=True)

    def model(self, mask: Mask) -> Any:
        if self._whole is not None:
            return self._whole(mask)
        training, learner = self._training, self._training.estimator
        solver = getattr(learner, "solver", None)
        if isinstance(learner, Ridge) and solver in ("auto", "cholesky") and learner.alpha:
            # The learner would form the same matrix again, and solve the same system.
            model = copy(self.fit(mask).model)
            validate_data(model, training.X, skip_check_array=True)
            return model
        if not isinstance(learner, Ridge) and solver in ("lbfgs", "newton-cg", "newton-cholesky"):
            # These solvers see only weighted sums, so a row of weight zero is absent.
            weights = self._sums.weights * mask
            model = clone(learner).fit(training.X, training.y, sample_weight=weights)
            fit = describe(model, self._sums.features, training.y, sample_weight=weights)
            self._latest = mask.copy(), fit
            return model
        return training.fit(mask)
