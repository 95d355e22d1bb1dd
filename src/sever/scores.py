"""Scores turn a fit into one number per row; higher is more suspect.

A score is any function ``score(fit, weights, rng)``. It gets the :class:`~sever.problem.Fit` of one
class's rows, their weights, which are zero for rows already removed, and a NumPy generator. It
returns a number for each of those rows, removed or not. :func:`spectral` is Sever's own, and the
others are the paper's baselines.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sever._common.types import Floats
from sever.gradients import Centered, Gradients, top_directions
from sever.problem import Fit, Problem

__all__ = ["Score", "gradient", "gradient_centered", "l2", "loss", "spectral"]

Score: TypeAlias = Callable[[Fit, Floats, np.random.Generator], Floats]


def spectral(
    fit: Fit, weights: Floats, rng: np.random.Generator, *, tol: float = 1e-10, max_passes: int = 60
) -> Floats:
    """The squared projection of the centered gradient on the top singular direction.

    ``tol`` and ``max_passes`` are those of :func:`sever.gradients.top_directions`.
    """
    centered = _centered(fit.gradients, weights)
    variance, direction = top_directions(
        centered, weights=weights, tol=tol, max_passes=max_passes, random_state=rng
    )
    # Equal gradients leave rounding error after centring, which must not rank the rows.
    if variance[0] <= 1e-26 * (centered.center @ centered.center):
        return np.zeros(len(weights))
    return centered.matmat(direction)[:, 0] ** 2


def l2(fit: Fit, weights: Floats, rng: np.random.Generator) -> Floats:
    """The distance of the row's features from their mean."""
    if fit.features is None:
        raise ValueError("The l2 score needs features, and this learner gives gradients only.")
    return np.sqrt(_centered(fit.features, weights).row_squares())


def loss(fit: Fit, weights: Floats, rng: np.random.Generator) -> Floats:
    """The row's loss."""
    if fit.losses is None:
        raise ValueError("The loss score needs losses, and this learner gives gradients only.")
    return fit.losses


def gradient(fit: Fit, weights: Floats, rng: np.random.Generator) -> Floats:
    """The norm of the row's gradient."""
    return np.sqrt(fit.gradients.row_squares())


def gradient_centered(fit: Fit, weights: Floats, rng: np.random.Generator) -> Floats:
    """The distance of the row's gradient from the mean gradient."""
    return np.sqrt(_centered(fit.gradients, weights).row_squares())


def _centered(rows: Gradients, weights: Floats) -> Centered:
    return Centered(rows, rows.mean(weights))


def score_by_class(
    score: Score, problem: Problem, fit: Fit, weights: Floats, rng: np.random.Generator
) -> Floats:
    """Apply a score to each class of the problem on its own."""
    scores = np.zeros(problem.n_samples)
    for rows in problem.class_rows():
        if weights[rows].any():
            scores[rows] = score(fit.take(rows), weights[rows], rng)
    return scores
