"""A bad source: real rows, each plausible alone, from one careless labeller or biased supplier."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sever._common.types import Seed
from sever.attacks._planting import Planting, Poisoned


def bad_source_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    bias: float | None = None,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Have one source answer at random, or read too high or too low.

    :func:`assign_sources` makes the column to pass to a defence as ``source``.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame
        Clean features. They are never read, so text and missing cells are fine.
    y : array-like of shape (n_samples,)
        Clean labels or numbers.
    eps : float in [0, 1)
        Plant ``round(eps * n_samples)`` rows, and at least one unless `eps` is 0.
    bias : float or None, default=None
        Move each target by this many standard deviations of ``y``. With None, each row gets the
        target of a random row, so that some of the source's labels are right by chance.
    replace : bool, default=False
        Change the rows themselves instead of adding changed copies.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    Poisoned
    """
    if not (bias is None or (isinstance(bias, int | float | np.number) and np.isfinite(bias))):
        raise ValueError(f"bias must be a finite number or None; got {bias!r}.")
    planting = Planting(X, y, eps, replace, random_state)
    rows = planting.rows
    if bias is None:
        return planting.relabel(rows, planting.rng.choice(planting.y, len(rows)))
    targets = planting.targets()
    return planting.relabel(rows, targets[rows] + bias * (targets.std() or 1.0))


def assign_sources(
    planted: ArrayLike, n_honest: int = 20, *, random_state: Seed = None
) -> NDArray[np.object_]:
    """Say where each row of an attacked training set came from.

    Parameters
    ----------
    planted : array-like of bool
        As in :class:`Poisoned`. These rows come from ``"planted"``.
    n_honest : int, default=20
        The others are dealt evenly, at random, to ``"honest 1"``, ``"honest 2"`` and so on.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    ndarray of str
    """
    mask = np.asarray(planted)
    if mask.dtype != bool or mask.ndim != 1:
        raise ValueError("planted must hold one boolean per row, as an attack returns it.")
    if not (isinstance(n_honest, int | np.integer) and n_honest >= 1):
        raise ValueError(f"n_honest must be a whole number, 1 or more; got {n_honest!r}.")
    honest = np.array([f"honest {i + 1}" for i in range(n_honest)], dtype=object)
    sources = np.full(len(mask), "planted", dtype=object)
    order = np.random.default_rng(random_state).permutation(np.sum(~mask))
    sources[~mask] = honest[order % n_honest]
    return sources
