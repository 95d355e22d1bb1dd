"""The paper's attack on ridge regression."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sever._common.types import Seed
from sever.attacks._planting import Planting, Poisoned, check_positive, column_deviations


def ridge_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    alpha: float = 3.0,
    beta: float | None = None,
    noise: float = 0.1,
    standardize: bool = True,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Plant a cluster of rows that pulls a linear regression's coefficients to zero.

    The m rows lie at ``x = y'X / (alpha m)`` with target ``-beta``. With ``alpha == beta`` and no
    noise they cancel the correlation of X and y, so that the fit is zero whatever its penalty.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Clean features.
    y : array-like of shape (n_samples,)
        Clean targets.
    eps : float in [0, 1)
        Plant ``round(eps * n_samples)`` rows, and at least one unless `eps` is 0.
    alpha : float, default=3.0
        Larger values bring the planted features closer to the center.
    beta : float or None, default=None
        Larger values take the planted targets further from the center. None means `alpha`.
    noise : float, default=0.1
        Size of each row's Gaussian noise, relative to its distance from the center.
    standardize : bool, default=True
        True suits data in any units and a learner with an intercept: the center is the mean, and
        `alpha`, `beta` and `noise` are measured in standard deviations. False is the paper's
        formula as printed: the center is the origin, and the units are the data's own.
    replace : bool, default=False
        Overwrite random rows instead of adding rows.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    Poisoned
    """
    beta = alpha if beta is None else beta
    check_positive(alpha, "alpha")
    check_positive(beta, "beta", or_zero=True)
    check_positive(noise, "noise", or_zero=True)
    planting = Planting(X, y, eps, replace, random_state)
    clean = planting.clean_rows()
    features, targets = planting.features()[clean], planting.targets()[clean]
    (n, d), m = features.shape, planting.count
    if not m:
        return planting.unchanged()

    if standardize:
        x_center, x_unit = features.mean(axis=0), column_deviations(features)
        y_center, y_unit = targets.mean(), targets.std() or 1.0
        # An intercept follows the planted rows part of the way, which weakens their pull.
        pull = m * n / (n + m)
    else:
        x_center, x_unit, y_center, y_unit, pull = 0.0, np.ones(d), 0.0, 1.0, m
    offset = features.T @ (targets - y_center) / (y_unit * alpha * pull)

    varies = x_unit > 0
    spread = np.sqrt(np.mean((offset[varies] / x_unit[varies]) ** 2)) if varies.any() else 0.0
    X_bad = planting.rng.normal(x_center + offset, noise * spread * x_unit, size=(m, d))
    return planting.plant(X_bad, np.full(m, y_center - beta * y_unit))
