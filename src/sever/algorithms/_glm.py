"""Linear models with the user's own convex loss, optionally confined to a ball (Appendix C)."""

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.optimize import brentq, minimize
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sever._common.types import Floats
from sever._common.validation import check_weights
from sever.gradients import Matrix
from sever.learners import register
from sever.problem import Fit
from sever.solvers import as_logits, class_codes

RowFunction: TypeAlias = Callable[[Floats, Floats], Floats]

_ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
_SHARED_DOC = """

    It minimises ``mean(loss(X @ coef + intercept, y)) + alpha / 2 * |coef|**2`` by L-BFGS, and is
    not robust by itself: wrap it in :class:`{wrapper}`. Standardise the features first.

    Parameters
    ----------
    loss : callable
        ``loss(f, y)`` takes arrays of outputs and {targets}, and returns each row's loss. It must
        be convex in ``f``.
    derivative : callable
        ``derivative(f, y)`` returns each row's derivative by ``f``, or a subgradient.
    alpha : float
        The strength of the penalty.
    radius : float, optional
        Keep ``|coef|`` at most this. The intercept is free.
    fit_intercept : bool
    tol : float
        Stop when a step lowers the objective by less than this share.
    max_iter : int

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    n_iter_ : int
    """


class _GLM(BaseEstimator):
    def __init__(
        self,
        loss: RowFunction,
        derivative: RowFunction,
        *,
        alpha: float = 1e-4,
        radius: float | None = None,
        fit_intercept: bool = True,
        tol: float = 1e-10,
        max_iter: int = 1000,
    ) -> None:
        self.loss = loss
        self.derivative = derivative
        self.alpha = alpha
        self.radius = radius
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def _fit(self, X: Any, targets: Floats, sample_weight: Any) -> Self:
        check_scalar(self.alpha, "alpha", Real, min_val=0)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        if self.radius is not None:
            check_scalar(self.radius, "radius", Real, min_val=0, include_boundaries="neither")
        given = check_weights(sample_weight, len(targets))
        weights = np.ones(len(targets)) if given is None else given
        features, shares = Matrix(X), weights / weights.sum()
        self._check_functions(targets)
        # Dividing by the starting loss frees the solver's tolerance from the unit of the targets.
        unit = abs(shares @ self.loss(np.zeros(len(targets)), targets)) or 1.0

        def objective(theta: Floats, alpha: float) -> tuple[float, Floats]:
            coef = theta[:-1]
            outputs = features.matmat(coef[:, None])[:, 0] + theta[-1]
            slopes = shares * self.derivative(outputs, targets)
            value = shares @ self.loss(outputs, targets) + alpha / 2 * coef @ coef
            gradient = features.rmatmat(slopes[:, None])[:, 0] + alpha * coef
            return value / unit, np.append(gradient, self.fit_intercept * slopes.sum()) / unit

        def solve(alpha: float) -> Any:
            options = {"ftol": self.tol, "gtol": 0, "maxiter": self.max_iter}
            start = np.zeros(X.shape[1] + 1)
            return minimize(objective, start, (alpha,), "L-BFGS-B", jac=True, options=options)

        found = solve(self.alpha)
        if self.radius is not None and np.linalg.norm(found.x[:-1]) > self.radius:
            found = _on_sphere(solve, self.alpha, self.radius)
        if found.nit >= self.max_iter:
            warnings.warn(
                f"L-BFGS did not converge in {self.max_iter} steps. Standardise the features, or "
                "raise max_iter or alpha.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self.coef_, self.intercept_, self.n_iter_ = found.x[:-1], float(found.x[-1]), found.nit
        return self

    def _check_functions(self, targets: Floats) -> None:
        origin = np.zeros(len(targets))
        losses, slopes = self.loss(origin, targets), self.derivative(origin, targets)
        for name, values in [("loss", losses), ("derivative", slopes)]:
            if np.shape(values) != targets.shape or not np.isfinite(values).all():
                raise ValueError(
                    f"{name}(f, y) must return a finite number for each of the {len(targets)} "
                    f"rows, not their sum; at f = 0 it gave {np.asarray(values)!r}."
                )
        # A convex function lies above its tangents, also at a kink.
        for step in (-0.01, 0.01):
            tangent = losses + step * slopes
            leeway = 1e-6 * np.abs(losses) + 0.05 * np.abs(step * slopes) + 1e-12
            if np.any(self.loss(origin + step, targets) < tangent - leeway):
                raise ValueError(
                    "derivative(f, y) is not the derivative of loss(f, y) at f = 0, or the loss is "
                    "not convex there. Check its sign and any constant factor."
                )

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_ARRAYS) @ self.coef_ + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _on_sphere(solve: Callable[[float], Any], alpha: float, radius: float) -> Any:
    """The fit on the ball's surface: by duality, a fit with just enough more penalty."""

    def excess(log_extra: float) -> float:
        return float(np.linalg.norm(solve(alpha + np.exp(log_extra)).x[:-1]) - radius)

    low = high = 0.0
    while excess(high) > 0:
        low, high = high, high + 4
    while low > -60 and excess(low) <= 0:
        low, high = low - 4, low
    found = solve(alpha + np.exp(brentq(excess, low, high, xtol=1e-6) if low > -60 else low))
    found.x[:-1] *= radius / max(float(np.linalg.norm(found.x[:-1])), radius)
    return found


class GLMRegressor(RegressorMixin, _GLM):
    __doc__ = "A linear regressor with any convex loss." + _SHARED_DOC.format(
        wrapper="SeverRegressor", targets="targets"
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the penalised, weighted mean loss."""
        X, y = validate_data(self, X, y, y_numeric=True, **_ARRAYS)
        return self._fit(X, y.astype(np.float64), sample_weight)

    def predict(self, X: Any) -> Floats:
        """Return ``X @ coef_ + intercept_``. A link function in the loss is not undone."""
        return self._outputs(X)


class GLMClassifier(ClassifierMixin, _GLM):
    __doc__ = "A linear classifier of two classes with any convex loss." + _SHARED_DOC.format(
        wrapper="SeverClassifier", targets="signs (+1 for ``classes_[1]``, else -1)"
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the penalised, weighted mean loss."""
        X, y = validate_data(self, X, y, **_ARRAYS)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {len(self.classes_)} "
                "class(es). For more, wrap the whole model in OneVsRestClassifier."
            )
        return self._fit(X, 2.0 * codes - 1, sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Return ``X @ coef_ + intercept_``, which is positive for ``classes_[1]``."""
        return self._outputs(X)

    def predict(self, X: Any) -> Any:
        """Return each row's class."""
        is_second = self._outputs(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@register(GLMRegressor, GLMClassifier)
def _own_loss(model: _GLM, X: Any, y: np.ndarray) -> Fit:
    features = Matrix(X)
    outputs = features.matmat(model.coef_[:, None]) + model.intercept_
    more: dict[str, Any] = {}
    if isinstance(model, GLMClassifier):
        targets, more["logits"] = 2.0 * class_codes(model, y) - 1, as_logits(outputs)
    else:
        # There are no residuals to offer: under a link, outputs and targets differ in scale.
        targets = y.ravel().astype(np.float64)
    return Fit.from_deltas(
        model,
        features,
        model.derivative(outputs[:, 0], targets),
        intercept=model.fit_intercept,
        losses=model.loss(outputs[:, 0], targets),
        penalty=model.alpha * len(targets),
        **more,
    )
