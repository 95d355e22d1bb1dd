"""The paper's score for a model that is already fitted."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from sever._estimators import SeverClassifier, SeverRegressor
from sever._typing import Floats, Seed
from sever._validation import check_weights
from sever.learners import describe
from sever.learners._training import Training, unwrap
from sever.scores import spectral


def outlier_scores(
    fitted: Any, X: Any, y: Any, *, sample_weight: Any = None, random_state: Seed = 0
) -> Floats:
    """Score rows under a fitted model, without refitting it.

    A row's score is the square of its centred gradient's projection on the top singular direction
    of all the gradients. Each class is scored on its own.

    Parameters
    ----------
    fitted : fitted estimator or pipeline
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
    if isinstance(fitted, FrozenEstimator):
        fitted = fitted.estimator
    if isinstance(fitted, SeverClassifier | SeverRegressor):
        fitted = fitted.estimator_
    y = np.asarray(y)
    weights = check_weights(1.0 if sample_weight is None else sample_weight, len(y))
    assert weights is not None
    training = Training(fitted, X, y)
    # Let the model refuse what it cannot take, such as NaN or other columns, in its own words.
    fitted.predict(training.protected().X)
    learner, seen = unwrap(fitted, training)
    fit = describe(learner, seen.X, seen.y)
    if not np.isfinite(fit.gradients.mean(weights)).all():
        raise ValueError("y holds NaN or infinity. Score only the rows that have a target.")

    rng = np.random.default_rng(random_state)
    classes = y.ravel() if is_classifier(fitted) else np.zeros(len(y))
    scores = np.zeros(len(y))
    for label in np.unique(classes[weights > 0]):
        rows = np.flatnonzero(classes == label)
        scores[rows] = spectral(fit.take(rows), weights[rows], rng)
    return scores
