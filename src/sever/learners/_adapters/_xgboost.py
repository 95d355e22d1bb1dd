"""Gradients for XGBoost. It is registered by name, so it is not imported until a user does so."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from sever.learners._adapters._leaves import MAX_TREES, PROBABILITY_FLOOR, leaf_fit
from sever.learners._encode import encode
from sever.learners._registry import Rows, built_in
from sever.problem import Fit
from sever.solvers import LossTerms, as_logits, class_codes, heads, losses

_LOGISTIC = ("binary:logistic", "binary:logitraw", "reg:logistic")


@built_in("xgboost.XGBClassifier", "xgboost.XGBRegressor", memorizes="always", offset="base_margin")
def _xgboost(model: Any, rows: Rows) -> Fit:
    terms = (_classifier if is_classifier(model) else _regressor)(model, rows)
    if model.booster == "gblinear":
        return rows.fit(model, terms, partial(rows.once, encode), kind="fallback")
    rounds = min(-(-MAX_TREES // terms.deltas.shape[1]), model.get_booster().num_boosted_rounds())
    return leaf_fit(model, rows, terms, partial(model.apply, rows.X, iteration_range=(0, rounds)))


def _classifier(model: Any, rows: Rows) -> LossTerms:
    objective, codes = model.objective, class_codes(model, rows.y)
    # `predict_proba` gives no probabilities under "binary:logitraw" or "binary:hinge".
    margins = heads.columns(model.predict(rows.X, output_margin=True, base_margin=rows.offset))
    weights = np.ones(len(model.classes_))
    if objective == "binary:hinge":
        return heads.one_vs_rest(margins, codes, losses.hinge, weights[codes, None])
    if objective in _LOGISTIC:
        weights[1] = model.scale_pos_weight or 1
    elif isinstance(objective, str) and not objective.startswith("multi:"):
        shares = np.clip(model.predict_proba(rows.X, base_margin=rows.offset), 0, 1)
        margins = np.log(heads.columns(shares) + PROBABILITY_FLOOR)
    return heads.softmax(as_logits(margins), codes, weights)


def _regressor(model: Any, rows: Rows) -> LossTerms:
    objective, setting = model.objective, model.get_params().get
    outputs = heads.columns(model.predict(rows.X, base_margin=rows.offset))
    if objective in _LOGISTIC:
        return heads.shares(expit(outputs) if objective == "binary:logitraw" else outputs, rows.y)
    loss: losses.Loss = losses.squared
    match objective:
        case "count:poisson" | "reg:gamma":
            return heads.tweedie(outputs, rows.y, power=1 if objective == "count:poisson" else 2)
        case "reg:tweedie":
            return heads.tweedie(outputs, rows.y, setting("tweedie_variance_power") or 1.5)
        case "reg:quantileerror":
            # XGBoost can predict several quantiles at once.
            loss = partial(losses.pinball, quantile=np.array(setting("quantile_alpha")))
        case "reg:absoluteerror":
            loss = losses.absolute
        case "reg:pseudohubererror":
            loss = partial(losses.pseudo_huber, width=setting("huber_slope") or 1)
    return heads.regression(outputs, rows.y, loss)
