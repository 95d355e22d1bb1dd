"""Gradients for any estimator: those of a linear correction to its outputs.

Add ``w @ x`` to the model's output, with ``w = 0``. The gradient by ``w`` is the row's residual, or
its error in probability, times its features, and asks nothing of the model but predictions.
"""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sever._common.types import Floats
from sever.learners._encode import encode
from sever.learners._registry import Rows, built_in
from sever.problem import Fit
from sever.solvers import as_logits, class_codes, class_weights, heads

# Added to probabilities that are shares of a few votes, where 0 does not mean impossible.
VOTE_FLOOR = 0.01


@built_in(object, memorizes="always")
def fallback(model: Any, rows: Rows) -> Fit:
    """Describe the rows by the model's predictions alone."""
    if is_classifier(model):
        weights = class_weights(model, rows.train_y)
        logits = predicted_logits(model, rows.X, VOTE_FLOOR)
        head = heads.softmax(logits, class_codes(model, rows.y), weights)
    else:
        head = heads.regression(_finite_predictions(model, rows.X), rows.y)
    return rows.fit(model, head, lambda: rows.once(encode), kind="fallback")


def _finite_predictions(model: Any, X: Any) -> Floats:
    outputs = heads.columns(model.predict(X))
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
        scores = heads.columns(model.predict_proba(X))
        if scores.shape[1] == n_classes and scores.min() >= 0:
            return np.log(scores + floor)
    if hasattr(model, "decision_function"):
        scores = as_logits(heads.columns(model.decision_function(X)))
        if scores.shape[1] == n_classes and np.isfinite(scores).all():
            return scores
    votes = np.eye(n_classes)[class_codes(model, np.asarray(model.predict(X)))]
    return np.log(votes + VOTE_FLOOR)
