"""Projected gradient descent on a robust mean of the gradients (Appendix D)."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult
from sklearn.utils import check_array, check_scalar

from sever._common.types import Floats, Seed
from sever.algorithms._robust_mean import as_rows, find_inliers
from sever.gradients import Gradients
from sever.strategies import Contamination


def robust_gradient_descent(
    gradients: Callable[[Floats], Any],
    w0: Any,
    *,
    contamination: Contamination = "auto",
    sigma: float | None = None,
    radius: float | None = None,
    project: Callable[[Floats], Any] | None = None,
    step_size: float | None = None,
    max_iter: int = 200,
    tol: float = 1e-3,
    random_state: Seed = None,
) -> OptimizeResult:
    """Minimise a mean of per-row losses by steps along a robust mean of their gradients.

    It needs no learner, but filters all the rows afresh at every step, so it is slower than
    :func:`sever.minimize`. Like any gradient descent, it wants parameters of comparable scale.

    Parameters
    ----------
    gradients : callable
        ``gradients(w)`` returns each row's gradient, any penalty's included, as an array, a sparse
        matrix or a :class:`~sever.gradients.Gradients` of shape (n_samples, len(w)).
    w0 : array-like of shape (n_parameters,)
        The starting point.
    contamination, sigma, random_state
        As for :func:`sever.robust_mean`. ``sigma`` has to hold at every point on the way.
    radius : float, optional
        Keep ``w`` in the ball of this radius around the origin.
    project : callable, optional
        Instead, ``project(w)`` returns the nearest point of your own closed, convex domain.
    step_size : float, optional
        A fixed step. By default it follows the curvature met on the way, and shrinks when the
        steps start to go back and forth.
    max_iter : int
    tol : float
        Stop when three steps running each move ``w`` by at most this share of its norm.

    Returns
    -------
    OptimizeResult
        ``x`` is the last point, ``jac`` the robust mean gradient there, and ``inlier_mask`` the
        rows in that mean. It also has ``nit``, ``success`` and ``message``.
    """
    check_scalar(max_iter, "max_iter", Integral, min_val=1)
    check_scalar(tol, "tol", Real, min_val=0)
    if step_size is not None:
        check_scalar(step_size, "step_size", Real, min_val=0, include_boundaries="neither")
    if np.ndim(w0) != 1:
        raise ValueError(f"w0 must be a vector, and has shape {np.shape(w0)}. Flatten it.")
    onto = _projection(radius, project)
    w = onto(check_array(w0, ensure_2d=False, dtype=np.float64, copy=True, input_name="w0"))
    rng = np.random.default_rng(random_state)

    def robust_gradient(w: Floats) -> tuple[Gradients, Floats, Floats]:
        rows = _evaluate(gradients, w)
        weights = find_inliers(rows, contamination, sigma, rng).astype(np.float64)
        return rows, weights, rows.mean(weights)

    rows, weights, gradient = robust_gradient(w)
    # The first step is a short probe, which measures the curvature.
    step = step_size or 1e-2 * float(np.linalg.norm(w) or 1) / float(np.linalg.norm(gradient) or 1)
    damping, last_move, nit, small_steps = 1.0, np.zeros_like(w), 0, 0
    while nit < max_iter and small_steps < 3:
        nit += 1
        move = onto(w - step * gradient) - w
        w, earlier_rows = w + move, rows
        rows, weights, gradient = robust_gradient(w)
        small_steps = small_steps + 1 if np.linalg.norm(move) <= tol * np.linalg.norm(w) else 0
        if step_size is None and move.any():
            # Comparing the same rows at both points keeps a change of inliers out of the curvature.
            change = float(np.linalg.norm(gradient - earlier_rows.mean(weights)))
            # A filter that takes other rows each time makes the steps jitter, and never settle.
            damping *= 0.7 if move @ last_move < 0 else 1
            step = min(4 * step, damping * float(np.linalg.norm(move)) / (change or 1e-300))
        last_move = move

    success = small_steps == 3
    unfinished = f"Still moving after {max_iter} steps. Raise max_iter, or rescale the parameters."
    return OptimizeResult(
        x=w,
        jac=gradient,
        inlier_mask=weights > 0,
        nit=nit,
        success=success,
        message="The steps fell below tol." if success else unfinished,
    )


def _projection(
    radius: float | None, project: Callable[[Floats], Any] | None
) -> Callable[[Floats], Floats]:
    if project is not None:
        if radius is not None:
            raise ValueError("Give radius or project, not both; project can include the ball.")
        return lambda w: np.asarray(project(w), dtype=np.float64).reshape(w.shape)
    if radius is None or radius == np.inf:
        return lambda w: w
    check_scalar(radius, "radius", Real, min_val=0, include_boundaries="neither")
    return lambda w: w * (radius / max(float(np.linalg.norm(w)), radius))


def _evaluate(gradients: Callable[[Floats], Any], w: Floats) -> Gradients:
    given = gradients(w.copy())
    if len(np.shape(given)) != 2 or np.shape(given)[1] != len(w):
        raise ValueError(
            f"gradients(w) has shape {np.shape(given)}. Return a row for each sample, not their "
            f"mean, and a column for each of the {len(w)} parameters."
        )
    rows = given if isinstance(given, Gradients) else as_rows(given)
    if not np.isfinite(rows.mean(np.ones(rows.shape[0]))).all():
        raise ValueError(
            "gradients(w) holds NaN or infinity. Check that the data is finite, and lower "
            "step_size if you set it."
        )
    return rows
