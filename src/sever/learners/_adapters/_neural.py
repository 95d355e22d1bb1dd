"""Exact gradients for scikit-learn's multi-layer perceptrons, by back-propagation."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from sever.gradients import Gradients, Matrix, Outer, Stack
from sever.learners._registry import Rows, built_in
from sever.problem import Fit
from sever.solvers import as_logits, class_codes, heads

# Each activation, and its derivative in terms of its own value.
_ACTIVATIONS: dict[str, tuple[Any, Any]] = {
    "identity": (lambda z: z, lambda a: 1.0),
    "relu": (lambda z: np.maximum(z, 0), lambda a: a > 0),
    "tanh": (np.tanh, lambda a: 1 - a**2),
    "logistic": (expit, lambda a: a * (1 - a)),
}


@built_in("sklearn.MLPClassifier", "sklearn.MLPRegressor", memorizes="sometimes")
def _perceptron(model: Any, rows: Rows) -> Fit:
    """The gradients are by each layer's weights and then its biases, first layer first."""
    activate, derivative = _ACTIVATIONS[model.activation]
    inputs, hidden = [rows.once(Matrix)], []
    for weights, biases in zip(model.coefs_[:-1], model.intercepts_, strict=False):
        hidden.append(activate(inputs[-1].matmat(weights) + biases))
        inputs.append(Matrix(hidden[-1]))
    outputs = inputs[-1].matmat(model.coefs_[-1]) + model.intercepts_[-1]

    if is_classifier(model):
        codes = class_codes(model, rows.y)
        head = heads.softmax(as_logits(outputs), codes, np.ones(len(model.classes_)))
    elif model.loss == "poisson":
        head = heads.tweedie(heads.exp(outputs), rows.y, power=1)
    else:
        head = heads.regression(outputs, rows.y)

    deltas = [head.deltas]
    for weights, values in zip(model.coefs_[:0:-1], hidden[::-1], strict=True):
        deltas.insert(0, deltas[0] @ weights.T * derivative(values))
    parts: list[Gradients] = []
    for delta, features in zip(deltas, inputs, strict=True):
        parts += [Outer(delta, features), Matrix(delta)]
    fit = head.on(model, inputs[-1], penalty=model.alpha * _batches(model, len(rows.train_y)))
    return replace(fit, gradients=Stack(parts))


def _batches(model: Any, n_samples: int) -> int:
    """How many times the penalty is paid in one pass over the rows."""
    if model.solver == "lbfgs":
        return 1
    return -(-n_samples // (200 if model.batch_size == "auto" else model.batch_size))
