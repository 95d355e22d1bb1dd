"""Fit scikit-learn's commonest linear models from sums over the rows.

The rows are reached through :class:`~sever.gradients.Gradients` alone, so they may be anywhere. A
row is left out by giving it weight zero, and is never copied. The result is the learner's own
class, at the minimum of the learner's own objective.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge

from sever._common.fitted import blank_linear, set_solution
from sever._common.types import Floats, Mask
from sever.gradients import Gradients
from sever.problem import Fit
from sever.solvers import heads, losses
from sever.solvers._curvature import Summarised
from sever.solvers._newton import Newton, Objective
from sever.solvers._settings import class_codes, class_weights, logistic_penalty
from sever.solvers.heads import LossTerms

_DEFAULT_MAX_ITER = 1000


def obstacle(learner: Any) -> str | None:
    """Say what keeps this learner from being fitted from sums, or return None if nothing does."""
    name = type(learner).__name__
    # A subclass may fit in its own way.
    if type(learner) not in _OBJECTIVES:
        return name
    if getattr(learner, "positive", False):
        return f"{name} with positive=True"
    if np.ndim(getattr(learner, "alpha", 0)):
        return f"{name} with an alpha for each target"
    if isinstance(learner, LogisticRegression):
        penalty = getattr(learner, "penalty", "deprecated")
        if penalty == "l1" or (penalty not in ("l2", None) and learner.l1_ratio):
            return f"{name} with an L1 penalty"
        if learner.solver == "liblinear":
            return f"{name} with solver='liblinear', which penalises the intercept,"
    return None


class SumsLearner:
    """A linear learner and its rows, to be fitted on one subset of them after another.

    Each fit starts from a recent one. The learner's ``tol`` and ``max_iter`` hold, and its
    ``solver`` plays no part.

    Parameters
    ----------
    learner : estimator
        One without an :func:`obstacle`.
    features : Gradients of shape (n, d)
        Finite numbers.
    y : array-like of shape (n,) or (n, n_targets)
    weights : ndarray of shape (n,), optional
    dtype : float32 or float64
        The precision of the features, which the coefficients get too.

    Attributes
    ----------
    converged : bool
        Whether the last fit did.
    """

    def __init__(
        self,
        learner: Any,
        features: Gradients,
        y: Any,
        weights: Floats | None = None,
        dtype: Any = np.float64,
    ) -> None:
        self.features = features
        self.y = np.asarray(y)
        self.weights = np.broadcast_to(1.0, len(self.y)) if weights is None else weights
        self._dtype = np.dtype(dtype)
        self._blank = blank_linear(learner, self.y)
        self._targets = (
            class_codes(self._blank, self.y) if is_classifier(learner) else heads.columns(self.y)
        )
        self._newton = Newton(features, learner.fit_intercept, float(np.finfo(self._dtype).eps))
        self.converged = True

    def fit(self, mask: Mask, rough: bool = False) -> Fit:
        """Fit on the rows in ``mask``, which holds some of every class, and describe all rows.

        A ``rough`` fit is good enough to judge rows by, and is not handed to the user.
        """
        model = copy(self._blank)
        objective = _OBJECTIVES[type(model)](model, self._targets, self.weights * mask)
        max_iter = getattr(model, "max_iter", None) or _DEFAULT_MAX_ITER
        point, n_iter, self.converged = self._newton.minimize(objective, model.tol, max_iter, rough)
        hessian = self._newton.hessian
        summed = objective.curvature is None and hessian.complete and hessian.intercept
        if summed and self.features is hessian.features:
            self.features = Summarised(hessian)
        theta = point.theta.astype(self._dtype)
        set_solution(model, theta, n_iter)
        terms = point.head
        if terms.logits is None and is_classifier(model):
            terms = replace(terms, logits=heads.as_logits(point.outputs))
        return terms.on(
            model, self.features, intercept=model.fit_intercept, penalty=objective.penalty
        )


def _least_squares(model: Any, y: np.ndarray, weights: Floats) -> Objective:
    return Objective(
        lambda outputs: heads.regression(outputs, y),
        weights,
        float(getattr(model, "alpha", 0)),
        weights @ y / weights.sum(),
        cutoff=model.tol if isinstance(model, LinearRegression) else None,
    )


def _poisson(model: Any, y: np.ndarray, weights: Floats) -> Objective:
    return Objective(
        lambda outputs: heads.tweedie(heads.exp(outputs), y, power=1),
        weights,
        model.alpha * weights.sum(),
        _log(weights @ y / weights.sum()),
        lambda head: (head.deltas + y)[:, 0],
    )


def _logistic(model: Any, codes: np.ndarray, weights: Floats) -> Objective:
    n_classes = len(model.classes_)
    sizes = np.bincount(codes, weights, n_classes).astype(np.float64)
    # Balanced weights depend on the classes' total weights alone.
    by_class = class_weights(model, model.classes_, sizes)
    by_row = by_class[codes, None]
    priors = _log(sizes * by_class / (sizes @ by_class))

    signs = 2.0 * codes[:, None] - 1
    per_weight = np.divide(1, by_class, out=np.zeros(n_classes), where=by_class > 0)[codes, None]

    def head(outputs: Floats) -> LossTerms:
        if n_classes > 2:
            return heads.softmax(outputs, codes, by_class)
        values, slopes = losses.logistic(outputs, signs)
        return LossTerms(by_row * slopes, (by_row * values)[:, 0])

    def curvature(head: LossTerms) -> Floats:
        if n_classes == 2:
            sizes = np.abs(head.deltas)
            return (sizes * (1 - sizes * per_weight))[:, 0]
        errors = head.deltas * per_weight
        # This is 1 - sum(p**2), for probabilities p that are the errors plus the one-hot label.
        spread = -2 * errors[np.arange(len(codes)), codes] - np.einsum("nc,nc->n", errors, errors)
        return by_row[:, 0] * spread / (n_classes - 1)

    return Objective(
        head,
        weights,
        logistic_penalty(model),
        np.diff(priors) if n_classes == 2 else priors - priors.mean(),
        curvature,
    )


def _log(shares: Floats) -> Floats:
    return np.log(np.maximum(shares, 1e-12))


_OBJECTIVES: dict[type, Callable[[Any, np.ndarray, Floats], Objective]] = {
    LinearRegression: _least_squares,
    Ridge: _least_squares,
    LogisticRegression: _logistic,
    PoissonRegressor: _poisson,
}
