"""Gradients for scikit-learn's boosted trees, by the values of their leaves."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sever._common.types import Ints
from sever.learners._adapters._fallback import predicted_logits
from sever.learners._adapters._internals import histogram_leaves
from sever.learners._adapters._leaves import MAX_TREES, PROBABILITY_FLOOR, leaf_fit, tree_input
from sever.learners._registry import Rows, built_in
from sever.problem import Fit
from sever.solvers import LossTerms, class_codes, class_weights, heads, losses


def _terms(model: Any, rows: Rows, quantile: Any) -> LossTerms:
    """The model's own loss, but that the log loss stands in for the exponential one."""
    if is_classifier(model):
        logits = predicted_logits(model, rows.X, PROBABILITY_FLOOR)
        return heads.softmax(logits, class_codes(model, rows.y), class_weights(model, rows.train_y))
    outputs, y = heads.columns(model.predict(rows.X)), heads.columns(rows.y)
    loss: losses.Loss = losses.squared
    match model.loss:
        case "poisson" | "gamma":
            return heads.tweedie(outputs, y, power=1 if model.loss == "poisson" else 2)
        case "quantile":
            loss = partial(losses.pinball, quantile=quantile)
        case "absolute_error":
            loss = losses.absolute
        case "huber":
            loss = partial(losses.huber, width=np.quantile(abs(outputs - y), quantile))
    return heads.regression(outputs, y, loss)


@built_in(
    "sklearn.GradientBoostingClassifier", "sklearn.GradientBoostingRegressor", memorizes="always"
)
def _gradient_boosting(model: Any, rows: Rows) -> Fit:
    def leaves() -> Ints:
        X, trees = rows.once(tree_input), model.estimators_.ravel()[:MAX_TREES]
        return np.column_stack([tree.apply(X, check_input=False) for tree in trees])

    return leaf_fit(model, rows, _terms(model, rows, getattr(model, "alpha", None)), leaves)


@built_in(
    "sklearn.HistGradientBoostingClassifier",
    "sklearn.HistGradientBoostingRegressor",
    memorizes="always",
)
def _histogram_boosting(model: Any, rows: Rows) -> Fit:
    terms = _terms(model, rows, getattr(model, "quantile", None))
    return leaf_fit(model, rows, terms, partial(histogram_leaves, model, rows.X, MAX_TREES))
