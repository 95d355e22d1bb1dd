"""Gradients for boosted trees, by the values of their leaves.

LightGBM and XGBoost are registered by name, so neither is imported unless a user has done so.
"""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sever.learners._adapters._fallback import fallback, predicted_logits
from sever.learners._adapters._internals import histogram_leaves
from sever.learners._adapters._leaves import MAX_TREES, leaf_fit, tree_input
from sever.learners._registry import Rows, built_in
from sever.problem import Fit
from sever.solvers import LossTerms, class_codes, class_weights, heads, losses

# XGBoost's probabilities are float32, and say nothing below this.
_FLOOR = 1e-7
_POWERS = {"poisson": 1.0, "gamma": 2.0}
_ABSOLUTE = {"absolute_error", "absoluteerror", "regression_l1", "l1", "mae", "mean_absolute_error"}


def _head(
    model: Any, rows: Rows, loss: Any, *, quantile: Any = None, width: Any = None, power: Any = None
) -> LossTerms:
    """The loss of this name; the log loss or the squared error stands in for one not known here."""
    if is_classifier(model):
        weights = class_weights(model, rows.train_y)
        if len(weights) == 2:
            weights = weights * [1, model.get_params().get("scale_pos_weight") or 1]
        codes = class_codes(model, rows.y)
        return heads.softmax(predicted_logits(model, rows.X, _FLOOR), codes, weights)

    outputs, y = heads.columns(model.predict(rows.X)), heads.columns(rows.y)
    name = str(loss).rpartition(":")[2]
    if name in ("poisson", "gamma", "tweedie"):
        return heads.tweedie(outputs, y, _POWERS.get(name, power or 1.5))
    if name in ("quantile", "quantileerror"):
        # XGBoost can predict several quantiles at once.
        quantile = np.array(quantile)
        return heads.regression(outputs, y, partial(losses.pinball, quantile=quantile))
    if name in _ABSOLUTE:
        return heads.regression(outputs, y, partial(losses.insensitive, width=0.0))
    if name == "huber":
        width = width or np.quantile(abs(outputs - y), quantile)
        return heads.regression(outputs, y, partial(losses.huber, width=width))
    return heads.regression(outputs, y)


@built_in(
    "sklearn.GradientBoostingClassifier", "sklearn.GradientBoostingRegressor", memorizes="always"
)
def _gradient_boosting(model: Any, rows: Rows) -> Fit:
    X, trees = tree_input(rows.X), model.estimators_.ravel()[:MAX_TREES]
    leaves = np.column_stack([tree.apply(X, check_input=False) for tree in trees])
    head = _head(model, rows, model.loss, quantile=getattr(model, "alpha", None))
    return leaf_fit(model, head, leaves)


@built_in(
    "sklearn.HistGradientBoostingClassifier",
    "sklearn.HistGradientBoostingRegressor",
    memorizes="always",
)
def _histogram_boosting(model: Any, rows: Rows) -> Fit:
    head = _head(model, rows, model.loss, quantile=getattr(model, "quantile", None))
    return leaf_fit(model, head, histogram_leaves(model, rows.X, MAX_TREES))


@built_in("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor", memorizes="always")
def _lightgbm(model: Any, rows: Rows) -> Fit:
    settings = model.get_params()
    alpha, power = settings.get("alpha", 0.9), settings.get("tweedie_variance_power")
    head = _head(model, rows, model.objective_, quantile=alpha, width=alpha, power=power)
    rounds = -(-MAX_TREES // model.booster_.num_model_per_iteration())
    return leaf_fit(model, head, model.predict(rows.X, pred_leaf=True, num_iteration=rounds))


@built_in("xgboost.XGBClassifier", "xgboost.XGBRegressor", memorizes="always")
def _xgboost(model: Any, rows: Rows) -> Fit:
    if model.booster == "gblinear":
        return fallback(model, rows)
    settings = model.get_params()
    quantile, power = settings.get("quantile_alpha"), settings.get("tweedie_variance_power")
    head = _head(model, rows, model.objective, quantile=quantile, power=power)
    rounds = min(-(-MAX_TREES // head.deltas.shape[1]), model.get_booster().num_boosted_rounds())
    return leaf_fit(model, head, model.apply(rows.X, iteration_range=(0, rounds)))
