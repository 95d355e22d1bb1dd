"""Sever inside a ball, repeated on ever smaller balls (Corollary B.4)."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_scalar

from sever._common.types import Floats, Mask, Seed
from sever.algorithms._minimize import minimize
from sever.strategies import RandomizedFilter, Result, Round, SeverWarning

# Another repetition has to shrink the radius to this share of itself.
_WORTHWHILE = 0.9


def minimize_in_ball(
    learn: Callable[[Mask, Floats, float], Any],
    gradients: Callable[[Floats], Any],
    n_samples: int,
    *,
    center: Any,
    radius: float,
    sigma: float,
    sigma_slope: float = 0.0,
    strong_convexity: float | None = None,
    contamination: float | None = None,
    random_state: Seed = None,
) -> Result:
    """Run the randomised filter on parameters in a ball, then on smaller balls around its answer.

    Far from the optimum even good rows' gradients vary widely, so the filter has to be lenient. If
    the loss is strongly convex, its answer still lies near the optimum. A smaller ball around that
    answer allows a stricter filter, until the error no longer depends on the first radius.

    Parameters
    ----------
    learn : callable
        ``learn(mask, center, radius)`` returns the vector within that ball that minimises the loss
        of the rows in the mask.
    gradients, n_samples, random_state
        As for :func:`sever.minimize`.
    center : array-like of shape (n_parameters,)
    radius : float
        The first ball, which must hold the optimum.
    sigma, sigma_slope : float
        At a distance ``r`` from the optimum, the good rows' gradients have a standard deviation of
        at most ``sigma + sigma_slope * r`` along any direction.
    strong_convexity : float, optional
        A lower bound on the curvature of the good rows' mean loss. Without it, the filter runs
        once, in the first ball.
    contamination : float in (0, 0.5), optional
        An upper bound on the share of bad rows, needed with ``strong_convexity``. The next radius
        is ``2 * (sigma + sigma_slope * radius) * sqrt(contamination) / strong_convexity``.

    Returns
    -------
    Result
        That of the last ball. Its history has the rounds of all the balls, named by their radii.
    """
    center = check_array(center, ensure_2d=False, dtype=np.float64, input_name="center")
    for name, value in [("radius", radius), ("sigma", sigma)]:
        check_scalar(value, name, Real, min_val=0, max_val=np.inf, include_boundaries="neither")
    check_scalar(sigma_slope, "sigma_slope", Real, min_val=0)
    reach = _reach(strong_convexity, contamination, sigma_slope)
    rng = np.random.default_rng(random_state)
    history: list[Round] = []
    while True:
        spread = sigma + sigma_slope * radius
        inside = partial(_learn_inside, learn, center, radius)
        strategy = RandomizedFilter(spread)
        result = minimize(inside, gradients, n_samples, strategy=strategy, random_state=rng)
        history += [Round(f"radius {radius:.3g}", r.n_kept, r.n_removed) for r in result.history]
        if not sigma_slope or reach * spread > _WORTHWHILE * radius:
            result.history = history
            return result
        center, radius = result.model, reach * spread


def _reach(strong_convexity: float | None, contamination: float | None, slope: float) -> float:
    """How far from the optimum the filter's answer may be, per unit of its sigma."""
    if strong_convexity is None:
        return np.inf
    check_scalar(
        strong_convexity, "strong_convexity", Real, min_val=0, include_boundaries="neither"
    )
    if not (isinstance(contamination, Real) and 0 < contamination < 0.5):
        raise ValueError(
            "To shrink the ball, contamination must be a share of the rows above 0 and below 0.5, "
            f"such as 0.05 for 5%; got {contamination!r}."
        )
    reach = 2 * float(contamination) ** 0.5 / strong_convexity
    if reach * slope >= _WORTHWHILE:
        warnings.warn(
            "The ball cannot shrink, so the filter runs once. That needs strong_convexity above "
            f"{strong_convexity * reach * slope / _WORTHWHILE:.3g}, or a lower contamination.",
            SeverWarning,
            stacklevel=3,
        )
    return reach


def _learn_inside(
    learn: Callable[[Mask, Floats, float], Any], center: Floats, radius: float, mask: Mask
) -> Floats:
    w = np.asarray(learn(mask, center.copy(), radius), dtype=np.float64)
    if w.shape != center.shape or not np.linalg.norm(w - center) <= 1.001 * radius:
        raise ValueError(
            f"learn(mask, center, radius) must return a vector of shape {center.shape} within "
            f"radius {radius:.3g} of center. Constrain the learner to the ball that it is given."
        )
    return w
