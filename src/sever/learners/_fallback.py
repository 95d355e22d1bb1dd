"""Gradients for any estimator: those of a linear correction to its outputs.

Add ``w @ x`` to the model's output, with ``w = 0``. The gradient by ``w`` is the row's residual, or
its error in probability, times its features, and asks nothing of the model but predictions.
"""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sever._common.types import Floats
from sever.learners import _heads
from sever.learners._encode import encode
from sever.learners._registry import Rows, built_in
from sever.problem import Fit

# Added to probabilities that are shares of a few votes, where 0 does not mean impossible.
VOTE_FLOOR = 0.01


@built_in(object, memorizes="always")
def fallback(model: Any, rows: Rows) -> Fit:
    """Describe the rows by the model's predictions alone."""
    if is_classifier(model):
        weights = _heads.class_weights(model, rows, by_weight=False)
        logits = predicted_logits(model, rows.X, VOTE_FLOOR)
        head = _heads.softmax(logits, _heads.class_codes(model, rows.y), weights)
    else:
        head = _heads.regression(_finite_predictions(model, rows.X), rows.y)
    return head.on(model, encode(rows.X), kind="fallback")


def _finite_predictions(model: Any, X: Any) -> Floats:
    outputs = _heads.columns(model.predict(X))
    if not np.isfinite(outputs).all():
        raise ValueError(
            f"{type(model).__name__} predicts NaN or infinity for some rows, so they cannot be "
            "scored. Set it to predict a number for any row, also one outside its training set."
        )
    return outputs


def predicted_logits(model: Any, X: Any, floor: float) -> Floats:
    """A finite score per class, from the most telling of the classifier's methods."""
    n_classes = len(model.classes_)
    if hasattr(model, "predict_proba"):
        scores = _heads.columns(model.predict_proba(X))
        if scores.shape[1] == n_classes and scores.min() >= 0:
            return np.log(scores + floor)
    if hasattr(model, "decision_function"):
        scores = _heads.as_logits(_heads.columns(model.decision_function(X)))
        if scores.shape[1] == n_classes and np.isfinite(scores).all():
            return scores
    votes = np.eye(n_classes)[_heads.class_codes(model, np.asarray(model.predict(X)))]
    return np.log(votes + VOTE_FLOOR)
