"""The paper's score for a model that is already fitted."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import indexable
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from sever._common.types import Floats, Seed
from sever._common.validation import check_weights
from sever.estimators._sever import SeverClassifier, SeverRegressor
from sever.learners import Training, describe, family_of, unwrap
from sever.scores import spectral


def outlier_scores(
    fitted: Any, X: Any, y: Any, *, sample_weight: Any = None, random_state: Seed = 0
) -> Floats:
    """Score rows under a fitted model, without refitting it.

    A row's score is the square of its centered gradient's projection on the top singular direction
    of all the gradients. Each class is scored on its own.

    Parameters
    ----------
    fitted : fitted estimator or pipeline
        A forest that is given its training rows, in their order, scores them out of bag.
    X, y
        The rows, as the model takes them.
    sample_weight : array-like of shape (n_samples,), optional
    random_state : int, Generator or None
        Seeds the start of the iterative solver.

    Returns
    -------
    ndarray of shape (n_samples,)
        Higher is more suspect.
    """
    check_is_fitted(fitted)
    check_consistent_length(X, y)
    y = np.asarray(y)
    weights = check_weights(1.0 if sample_weight is None else sample_weight, len(y))
    assert weights is not None
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("y holds NaN or infinity. Score only the rows that have a target.")
    if is_classifier(fitted) and y.size != len(y):
        raise ValueError(f"y has shape {y.shape}, and Sever takes one label per row.")
    (X,) = indexable(X)
    learner, seen = _learner_inside(Training(fitted, X, y))
    # Let the model refuse what it cannot take, such as NaN or other columns, in its own words.
    predicted = np.asarray(learner.predict(seen.protected().X))
    fit = describe(learner, seen.X, seen.y, sample_weight=weights)
    if not np.isfinite(fit.gradients.mean(weights)).all():
        raise ValueError(
            "The loss is not finite for some rows. Check that every row has a target that the "
            "model could have been fitted on."
        )
    if family_of(learner).memorizes(learner) == "always" and _reproduces(predicted, seen.y):
        warnings.warn(
            f"{type(learner).__name__} reproduces every target, so a bad training row may look "
            "like any other. SeverClassifier and SeverRegressor judge each row by a model that has "
            "not seen it; use their outlier_scores_.",
            stacklevel=2,
        )

    rng = np.random.default_rng(random_state)
    classes = y.ravel() if is_classifier(fitted) else np.zeros(len(y))
    scores = np.zeros(len(y))
    for label in np.unique(classes[weights > 0]):
        rows = np.flatnonzero(classes == label)
        scores[rows] = spectral(fit.take(rows), weights[rows], rng)
    return scores


def _learner_inside(training: Training) -> tuple[Any, Training]:
    """Unwrap as for a fit, and also the wrappers that only a fitted model can be found in."""
    model = training.estimator
    while isinstance(model, FrozenEstimator | SeverClassifier | SeverRegressor):
        model = model.estimator if isinstance(model, FrozenEstimator) else model.estimator_
    learner, seen = unwrap(model, training)
    if learner is model:
        return learner, seen
    return _learner_inside(replace(seen, estimator=learner))


def _reproduces(predicted: np.ndarray, y: np.ndarray) -> bool:
    if predicted.dtype.kind == "f":
        return bool(np.abs(predicted.ravel() - y.ravel()).max() <= 1e-6 * np.std(y))
    return np.array_equal(predicted.ravel(), y.ravel())
