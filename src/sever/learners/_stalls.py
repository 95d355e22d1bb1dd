"""Notice a generalised linear model whose solver never left its start.

L-BFGS first tries a step of unit length. On a column in the thousands the exponential overflows,
and scikit-learn then returns coefficients of zero, without a ``ConvergenceWarning``. One far row is
enough, and under such a model it looks like any other.
"""

import warnings
from dataclasses import replace
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.pipeline import Pipeline

from sever._common.types import Mask
from sever.learners._training import Training
from sever.solvers import NARROW


def _has_stalled(model: Any) -> bool:
    is_glm = isinstance(model, PoissonRegressor | GammaRegressor | TweedieRegressor)
    # A start that is already the minimum takes no iteration.
    return is_glm and model.solver == "lbfgs" and model.n_iter_ > 0 and not model.coef_.any()


def unstalled(model: Any, training: Training, mask: Mask) -> Any:
    """Return this model of the rows in ``mask`` or, if it stalled, one by Newton's method."""
    if not _has_stalled(model) or model.n_features_in_ > NARROW:
        return model
    return replace(training, estimator=clone(model).set_params(solver="newton-cholesky")).fit(mask)


def warn_if_stalled(model: Any) -> None:
    """Tell the user if the model that they get, or the learner inside it, has learned nothing."""
    inner = model[-1] if isinstance(model, Pipeline) else getattr(model, "best_estimator_", None)
    if inner is not None:
        warn_if_stalled(inner)
    elif _has_stalled(model):
        warnings.warn(
            f"{type(model).__name__} stopped at its first step, with every coefficient zero, as it "
            "does on columns of large numbers. Put a StandardScaler before it, or pass "
            "solver='newton-cholesky'.",
            ConvergenceWarning,
            stacklevel=2,
        )
