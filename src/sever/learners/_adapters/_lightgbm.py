"""Gradients for LightGBM. It is registered by name, so it is not imported until a user does so."""

import re
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from sever._common.types import Floats
from sever.learners._adapters._fallback import predicted_logits
from sever.learners._adapters._leaves import MAX_TREES, PROBABILITY_FLOOR, leaf_fit
from sever.learners._registry import Rows, built_in
from sever.problem import Fit
from sever.solvers import LossTerms, as_logits, class_codes, class_weights, heads, losses


@built_in(
    "lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor", memorizes="always", offset="init_score"
)
def _lightgbm(model: Any, rows: Rows) -> Fit:
    booster = model.booster_
    if "settings" not in rows.memo:
        # A setting has many aliases. The model's text gives each under one name, or its default.
        found = re.findall(r"^\[(\w+): (.*)\]$", booster.model_to_string(1), re.MULTILINE)
        rows.memo["settings"] = dict(found)
    settings = rows.memo["settings"]
    margins = heads.columns(model.predict(rows.X, raw_score=True))
    if settings["boosting"] == "rf":
        margins /= booster.best_iteration or booster.current_iteration()
    if rows.offset is not None:
        margins += rows.offset
    terms = (_classifier if is_classifier(model) else _regressor)(model, rows, margins, settings)
    rounds = -(-MAX_TREES // booster.num_model_per_iteration())
    leaves = partial(model.predict, rows.X, pred_leaf=True, num_iteration=rounds)
    return leaf_fit(model, rows, terms, leaves)


def _classifier(model: Any, rows: Rows, margins: Floats, settings: dict[str, str]) -> LossTerms:
    codes, weights = class_codes(model, rows.y), class_weights(model, rows.train_y)
    if settings["objective"] in ("multiclass", "cross_entropy", "custom"):
        return heads.softmax(as_logits(margins), codes, weights)
    if settings["objective"] not in ("binary", "multiclassova"):
        return heads.softmax(predicted_logits(model, rows.X, PROBABILITY_FLOOR), codes, weights)

    # Each output sets one class against the others, and may weigh the two sides differently.
    n_outputs = margins.shape[1]
    sides = np.array([[1], [float(settings["scale_pos_weight"])]])
    if settings["is_unbalance"] == "1":
        own = np.bincount(class_codes(model, rows.train_y), minlength=len(weights))[-n_outputs:]
        counts = np.maximum([len(rows.train_y) - own, own], 1)
        sides = counts.max(axis=0) / counts
    by_row = weights[codes, None] * np.where(heads.signs(codes, n_outputs) > 0, sides[1], sides[0])
    return heads.one_vs_rest(float(settings["sigmoid"]) * margins, codes, losses.logistic, by_row)


def _regressor(model: Any, rows: Rows, margins: Floats, settings: dict[str, str]) -> LossTerms:
    objective, y, alpha = settings["objective"], heads.columns(rows.y), float(settings["alpha"])
    powers = {"poisson": 1, "gamma": 2, "tweedie": float(settings["tweedie_variance_power"])}
    if objective in powers:
        return heads.tweedie(heads.exp(margins), y, powers[objective])
    if objective in ("cross_entropy", "binary"):
        slope = float(settings["sigmoid"]) if objective == "binary" else 1
        return heads.shares(expit(slope * margins), y)
    known: dict[str, losses.Loss] = {
        "regression": losses.squared,
        "regression_l1": losses.absolute,
        "huber": partial(losses.huber, width=alpha),
        "fair": partial(losses.fair, width=float(settings["fair_c"])),
        "quantile": partial(losses.pinball, quantile=alpha),
        "mape": losses.relative,
        "custom": losses.squared,
    }
    if objective not in known:
        return heads.regression(model.predict(rows.X), y)
    if settings["reg_sqrt"] == "1" and objective not in ("huber", "custom"):
        y = np.sign(y) * np.sqrt(np.abs(y))
    return heads.regression(margins, y, known[objective])
