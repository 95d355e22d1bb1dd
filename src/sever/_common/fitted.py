"""The one place where scikit-learn's fitted attributes are set by hand.

Each model is first fitted on a few made-up rows. scikit-learn then checks its settings and makes
whatever ``predict`` needs, and only documented attributes are replaced afterwards.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from sever._common.types import Floats


def blank_linear(learner: Any, y: np.ndarray) -> Any:
    """Return a linear model of these targets, whose copies await `set_solution`."""
    if is_classifier(learner):
        few = np.repeat(np.unique(y), 3)
    else:
        few = np.stack([y.min(axis=0), np.maximum(y.max(axis=0), 1)])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = clone(learner).fit(np.zeros((len(few), 1)), few)
    for name in ("rank_", "singular_"):
        vars(model).pop(name, None)
    return model


def set_solution(model: Any, theta: Floats, n_iter: int) -> None:
    """Give a `blank_linear` parameters of shape (d + 1, c), the intercept's row last."""
    model.n_features_in_ = len(theta) - 1
    model.coef_ = theta[:-1].T.reshape(*model.coef_.shape[:-1], -1)
    if model.fit_intercept:
        model.intercept_ = theta[-1].reshape(np.shape(model.intercept_))[()]
    if getattr(model, "n_iter_", None) is not None:
        model.n_iter_ = np.full_like(model.n_iter_, n_iter)[()]


def set_names(model: Any, X: Any) -> None:
    """Record the names of the columns of ``X``, if scikit-learn would."""
    if all(isinstance(name, str) for name in getattr(X, "columns", [0])):
        model.feature_names_in_ = np.asarray(X.columns, dtype=object)


def set_rows_seen(scaler: Any, counts: Floats) -> None:
    """Tell a scaler how many values of each column its moments stand for."""
    scaler.n_samples_seen_ = counts if np.ptp(counts) else counts[0]


def around_regressor(wrapper: Any, regressor: Any, X: Any, y: np.ndarray) -> Any:
    """Return a `TransformedTargetRegressor` that learns nothing itself, around a fitted model.

    ``X`` and ``y`` are a few rows of the kind that it takes.
    """
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = clone(wrapper).fit(X, y)
    fitted.regressor_ = regressor
    return fitted
