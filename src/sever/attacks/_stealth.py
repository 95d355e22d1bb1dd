"""Attacks aimed at the default strategy.

They use real features, so no group is tight or far, and errors small enough to pass for noise, so
no row is implausible. All that is left to find is that the errors lean the same way.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from sever._common.types import Seed
from sever.attacks._corruption import clean_logits
from sever.attacks._planting import Planting, Poisoned, check_positive


def stealth_shift_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    misfit: float = 2.5,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Flatten a regression with targets that are each only a little wrong.

    The rows with the highest predictions get targets below them, and those with the lowest get
    targets above them.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame
        Clean features.
    y : array-like of shape (n_samples,)
        Clean targets.
    eps : float in [0, 1)
        Plant ``round(eps * n_samples)`` rows, and at least one unless `eps` is 0.
    misfit : float, default=2.5
        Each planted row's distance from a linear fit, in standard deviations of its residuals.
    replace : bool, default=False
        Spoil the rows themselves instead of adding spoilt copies.
    random_state : int, Generator, RandomState or None, default=None
        Accepted as by every attack. This one draws nothing at random.

    Returns
    -------
    Poisoned
    """
    check_positive(misfit, "misfit")
    planting = Planting(X, y, eps, replace, random_state)
    features, targets = planting.features(), planting.targets()
    features = StandardScaler(with_mean=not sparse.issparse(features)).fit_transform(features)
    fitted = Ridge().fit(features, targets).predict(features)
    offsets = fitted - fitted.mean()
    rows = np.argsort(-np.abs(offsets), kind="stable")[: planting.count]
    shift = misfit * np.std(targets - fitted)
    return planting.relabel(rows, fitted[rows] - shift * np.sign(offsets[rows]))


def stealth_flip_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Move a classifier's boundaries by flipping the labels that are hardest to doubt.

    The rows nearest to a boundary get their next likeliest class. The classes are ranked at random
    and labels only move up the ranking, so the flips at one boundary all push the same way.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame
        Clean features.
    y : array-like of shape (n_samples,)
        Clean labels, of two or more classes.
    eps : float in [0, 1)
        Plant ``round(eps * n_samples)`` rows, and at least one unless `eps` is 0.
    replace : bool, default=False
        Flip the rows themselves instead of adding flipped copies.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    Poisoned
    """
    planting = Planting(X, y, eps, replace, random_state)
    classes, codes = planting.classes()
    ranks = planting.rng.permutation(len(classes))
    allowed = ranks > ranks[codes, None]
    available = allowed.any(axis=1).sum()
    if available < planting.count:
        raise ValueError(
            f"eps={eps} asks for {planting.count} flips, but only {available} rows are outside "
            "the class that gains them. Lower eps."
        )
    logits = clean_logits(planting.features(), codes)
    gaps = np.where(allowed, np.take_along_axis(logits, codes[:, None], axis=1) - logits, np.inf)
    rows = np.argsort(gaps.min(axis=1), kind="stable")[: planting.count]
    return planting.relabel(rows, classes[gaps[rows].argmin(axis=1)])
