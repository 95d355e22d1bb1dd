"""Exact gradients for scikit-learn's linear models."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_class_weight

from sever._typing import Floats, Ints
from sever.gradients import Matrix
from sever.learners._registry import register
from sever.problem import Fit


def outputs(model: Any, features: Matrix) -> Floats:
    """The model's decision values, a column per output."""
    return features.matmat(np.atleast_2d(model.coef_).T) + model.intercept_


def class_codes(model: Any, y: np.ndarray) -> Ints:
    """Each label's position in the model's classes."""
    y = y.ravel()
    known = np.isin(y, model.classes_)
    if not known.all():
        raise ValueError(
            f"The label {y[~known][:1].tolist()[0]!r} is not one of the model's classes, "
            f"{model.classes_.tolist()}. Correct it, or fit the model again with that class."
        )
    return np.searchsorted(model.classes_, y)


def class_weights(model: Any, codes: Ints) -> Floats:
    """The weight that the model gives each of its classes."""
    if model.class_weight == "balanced":
        counts = np.bincount(codes, minlength=len(model.classes_))
        return len(codes) / (len(counts) * np.maximum(counts, 1))
    classes = model.classes_
    return compute_class_weight(model.class_weight, classes=classes, y=classes)


def as_logits(decisions: Floats) -> Floats:
    """A column per class; a binary model's one column speaks for the second class."""
    return np.hstack([-decisions, decisions]) / 2 if decisions.shape[1] == 1 else decisions


@register(LinearRegression, Ridge)
def _least_squares(model: Any, X: Any, y: np.ndarray) -> Fit:
    """``loss = (f - y)**2 / 2``"""
    features = Matrix(X)
    residuals = outputs(model, features) - y.reshape(len(y), -1).astype(np.float64)
    return Fit.from_deltas(
        model,
        features,
        residuals,
        intercept=model.fit_intercept,
        losses=(residuals**2).sum(axis=1) / 2,
        residuals=residuals,
        penalty=float(np.mean(getattr(model, "alpha", 0.0))),
    )


@register(LogisticRegression)
def _logistic(model: Any, X: Any, y: np.ndarray) -> Fit:
    """``loss = -log softmax(f)[y]``"""
    features, codes = Matrix(X), class_codes(model, y)
    weights, rows = class_weights(model, codes)[codes], np.arange(len(codes))
    logits = as_logits(outputs(model, features))
    log_p = log_softmax(logits, axis=1)
    deltas = np.exp(log_p)
    deltas[rows, codes] -= 1
    return Fit.from_deltas(
        model,
        features,
        weights[:, None] * deltas[:, -len(model.coef_) :],
        intercept=model.fit_intercept,
        losses=-weights * log_p[rows, codes],
        logits=logits,
        penalty=1 / model.C,
    )


@register(LinearSVC)
def _hinge(model: Any, X: Any, y: np.ndarray) -> Fit:
    """``loss = max(0, 1 - t f)``, or its square, summed over one-vs-rest problems"""
    features, codes = Matrix(X), class_codes(model, y)
    decisions = outputs(model, features)
    own = (codes[:, None] == np.arange(len(model.classes_)))[:, -decisions.shape[1] :]
    weights = class_weights(model, codes)[codes, None]
    if decisions.shape[1] > 1:
        weights = np.where(own, weights, 1.0)
    signs = np.where(own, 1.0, -1.0)
    slack = np.maximum(1 - signs * decisions, 0)
    losses, slopes = (slack, slack > 0) if model.loss == "hinge" else (slack**2, 2 * slack)
    return Fit.from_deltas(
        model,
        features,
        -weights * signs * slopes,
        intercept=model.fit_intercept,
        losses=(weights * losses).sum(axis=1),
        logits=as_logits(decisions),
        penalty=1 / model.C,
    )
