"""Huber regression that does not depend on the target's unit."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import HuberRegressor
from sklearn.utils import Tags

from sever._common.types import Floats
from sever.learners import register
from sever.problem import Fit
from sever.solvers import heads, losses


class UnitFreeHuber(RegressorMixin, BaseEstimator):
    """scikit-learn's `HuberRegressor`, fitted to the standardised target.

    Its loss grows with the target's unit and its penalty with the square of that, so on its own it
    flattens the model of a target in the billions.

    Attributes
    ----------
    coef_, intercept_
        In the target's own unit.
    width_ : float
        The residual beyond which the loss is linear.
    penalty_ : float
        The ridge penalty that this comes to, beside half the squared error.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        center = np.median(y)
        distances = np.abs(y - center)
        unit = np.median(distances[distances > 0]) if distances.any() else 1.0
        huber = HuberRegressor(alpha=1.0, max_iter=1000).fit(X, (y - center) / unit, sample_weight)
        self.coef_, self.intercept_ = unit * huber.coef_, center + unit * huber.intercept_
        self.width_, self.penalty_ = unit * huber.epsilon * huber.scale_, huber.alpha * huber.scale_
        self.n_features_in_ = huber.n_features_in_
        return self

    def predict(self, X: Any) -> Floats:
        return X @ self.coef_ + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@register(UnitFreeHuber)
def _describe(model: UnitFreeHuber, X: Any, y: np.ndarray) -> Fit:
    terms = heads.regression(model.predict(X), y, partial(losses.huber, width=model.width_))
    return terms.on(model, X, penalty=float(model.penalty_))
