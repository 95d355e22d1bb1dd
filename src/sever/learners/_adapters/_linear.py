"""Exact gradients for scikit-learn's linear models.

Every objective is rescaled to ``sum(sample_weight * losses) + penalty / 2 * |w|**2``, plus any L1
term, so an objective that is an average has a penalty that grows with the training set.
"""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model as lm
from sklearn.svm import LinearSVC, LinearSVR

from sever._common.types import Floats, Ints
from sever.gradients import Gradients, Matrix
from sever.learners._registry import Rows, built_in
from sever.problem import Fit
from sever.solvers import (
    LossTerms,
    as_logits,
    class_codes,
    class_weights,
    heads,
    logistic_penalty,
    losses,
    setting,
)


def outputs(model: Any, features: Gradients) -> Floats:
    """The model's decision values, a column per output."""
    coef = model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_
    return features.matmat(np.atleast_2d(coef).T) + model.intercept_


def _features(rows: Rows) -> Gradients:
    return rows.X if isinstance(rows.X, Gradients) else rows.once(Matrix)


def _fit(model: Any, features: Gradients, head: LossTerms, penalty: float) -> Fit:
    return head.on(model, features, intercept=model.fit_intercept, penalty=float(penalty))


def _regressor(model: Any, rows: Rows, loss: losses.Loss, penalty: float) -> Fit:
    features = _features(rows)
    return _fit(model, features, heads.regression(outputs(model, features), rows.y, loss), penalty)


@built_in(lm.Ridge, lm.RidgeCV)
def _ridge(model: Any, rows: Rows) -> Fit:
    return _regressor(model, rows, losses.squared, setting(model, "alpha"))


@built_in(
    lm.LinearRegression,
    lm.Lars,
    lm.LassoCV,
    lm.MultiTaskLassoCV,
    lm.OrthogonalMatchingPursuit,
    lm.OrthogonalMatchingPursuitCV,
    lm.ARDRegression,
)
def _least_squares(model: Any, rows: Rows) -> Fit:
    return _regressor(model, rows, losses.squared, 0.0)


@built_in(lm.ElasticNet, lm.ElasticNetCV, lm.MultiTaskElasticNetCV)
def _elastic_net(model: Any, rows: Rows) -> Fit:
    penalty = setting(model, "alpha") * (1 - setting(model, "l1_ratio"))
    return _regressor(model, rows, losses.squared, penalty * rows.train_weights.sum())


@built_in(lm.BayesianRidge)
def _bayesian_ridge(model: Any, rows: Rows) -> Fit:
    return _regressor(model, rows, losses.squared, model.lambda_ / model.alpha_)


@built_in(lm.HuberRegressor)
def _huber(model: Any, rows: Rows) -> Fit:
    loss = partial(losses.huber, width=model.epsilon * model.scale_)
    return _regressor(model, rows, loss, model.alpha * model.scale_)


@built_in(lm.QuantileRegressor)
def _quantile(model: Any, rows: Rows) -> Fit:
    return _regressor(model, rows, partial(losses.pinball, quantile=model.quantile), 0.0)


@built_in(LinearSVR)
def _linear_svr(model: Any, rows: Rows) -> Fit:
    return _regressor(model, rows, losses.named(model.loss, model.epsilon), 1 / model.C)


@built_in(lm.SGDRegressor, "sklearn.PassiveAggressiveRegressor")
def _sgd_regressor(model: Any, rows: Rows) -> Fit:
    loss = losses.named(model.loss, model.epsilon)
    return _regressor(model, rows, loss, _sgd_penalty(model, rows))


def _sgd_penalty(model: Any, rows: Rows) -> float:
    share = 1 - model.l1_ratio if model.penalty == "elasticnet" else model.penalty == "l2"
    return model.alpha * share * len(rows.train_y)


@built_in(lm.PoissonRegressor, lm.GammaRegressor, lm.TweedieRegressor)
def _generalised(model: Any, rows: Rows) -> Fit:
    power = getattr(model, "power", 1 if isinstance(model, lm.PoissonRegressor) else 2)
    link = getattr(model, "link", "log")
    log_link = link == "log" or (link == "auto" and power > 0)
    features = _features(rows)
    linear = outputs(model, features)
    head = heads.tweedie(heads.exp(linear) if log_link else linear, rows.y, power, log_link)
    return _fit(model, features, head, model.alpha * rows.train_weights.sum())


@built_in(lm.LogisticRegression)
def _logistic(model: Any, rows: Rows) -> Fit:
    features = _features(rows)
    head = heads.softmax(
        as_logits(outputs(model, features)),
        class_codes(model, rows.y),
        class_weights(model, rows.train_y, rows.train_weights),
    )
    return _fit(model, features, head, logistic_penalty(model))


@built_in(lm.RidgeClassifier, lm.RidgeClassifierCV)
def _ridge_classifier(model: Any, rows: Rows) -> Fit:
    features, codes = _features(rows), class_codes(model, rows.y)
    weights = class_weights(model, rows.train_y)[codes, None]
    head = heads.one_vs_rest(outputs(model, features), codes, losses.squared, weights)
    return _fit(model, features, head, setting(model, "alpha"))


@built_in(lm.SGDClassifier, lm.Perceptron, "sklearn.PassiveAggressiveClassifier")
def _sgd_classifier(model: Any, rows: Rows) -> Fit:
    features, codes = _features(rows), class_codes(model, rows.y)
    weights = _on_positives(class_weights(model, rows.train_y), codes)
    loss = losses.named(model.loss, model.epsilon)
    head = heads.one_vs_rest(outputs(model, features), codes, loss, weights)
    return _fit(model, features, head, _sgd_penalty(model, rows))


@built_in(LinearSVC)
def _linear_svc(model: Any, rows: Rows) -> Fit:
    features, codes = _features(rows), class_codes(model, rows.y)
    decisions, weights = (
        outputs(model, features),
        class_weights(model, rows.train_y, rows.train_weights),
    )
    if model.multi_class == "ovr":
        loss = losses.named(model.loss)
        head = heads.one_vs_rest(decisions, codes, loss, _on_positives(weights, codes))
    elif decisions.shape[1] == 1:
        head = heads.one_vs_rest(decisions, codes, losses.hinge, weights[codes, None])
    else:
        head = _crammer_singer(decisions, codes, weights[codes])
    return _fit(model, features, head, 1 / model.C)


def _on_positives(weights: Floats, codes: Ints) -> Floats:
    """From three classes up, a class's weight counts only in that class's own problem."""
    if len(weights) == 2:
        return weights[codes, None]
    return np.where(heads.signs(codes, len(weights)) > 0, weights, 1.0)


def _crammer_singer(decisions: Floats, codes: Ints, weights: Floats) -> LossTerms:
    """``max(0, 1 + max(f[other classes]) - f[y])``"""
    identity = np.eye(decisions.shape[1])
    own = identity[codes]
    handicapped = decisions + 1 - own
    values = handicapped.max(axis=1) - (decisions * own).sum(axis=1)
    deltas = identity[handicapped.argmax(axis=1)] - own
    return LossTerms(weights[:, None] * deltas, weights * values, logits=decisions)
