"""Attacks that spoil real rows: wrong labels and wild values."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from sever._common.types import Floats, Ints, Seed
from sever.attacks._planting import (
    Planting,
    Poisoned,
    check_positive,
    class_index,
    column_deviations,
)


def label_flip_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    selection: Literal["random", "confident"] = "random",
    source: Any = None,
    target: Any = None,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Give real rows the wrong class.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame
        Clean features. Random flips never read them, so text and missing cells are fine.
    y : array-like of shape (n_samples,)
        Clean labels, of two or more classes.
    eps : float in [0, 1)
        Plant ``round(eps * n_samples)`` rows, and at least one unless `eps` is 0.
    selection : {"random", "confident"}, default="random"
        "random" gives random rows a random other class. "confident" takes the rows that a
        logistic regression is surest of, and gives each its least likely class.
    source, target : label or None, default=None
        Flip only rows of the class `source`, and only to the class `target`.
    replace : bool, default=False
        Flip the rows themselves instead of adding flipped copies.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    Poisoned
    """
    if selection not in ("random", "confident"):
        raise ValueError(f"selection must be 'random' or 'confident'; got {selection!r}.")
    planting = Planting(X, y, eps, replace, random_state)
    classes, codes = planting.classes()
    allowed = codes[:, None] != np.arange(len(classes))
    if source is not None:
        allowed &= codes[:, None] == class_index(classes, source, "source")
    if target is not None:
        allowed &= np.arange(len(classes)) == class_index(classes, target, "target")
    candidates = np.flatnonzero(allowed.any(axis=1))
    if len(candidates) < planting.count:
        raise ValueError(
            f"eps={eps} asks for {planting.count} flips, but source={source!r} and "
            f"target={target!r} allow only {len(candidates)}. Lower eps or choose other classes."
        )

    if selection == "random":
        appeal = planting.rng.random(allowed.shape)
    else:
        logits = clean_logits(planting.features(), codes)
        appeal = np.take_along_axis(logits, codes[:, None], axis=1) - logits
    appeal[~allowed] = -np.inf
    rows = candidates[np.argsort(-appeal[candidates].max(axis=1), kind="stable")[: planting.count]]
    return planting.relabel(rows, classes[appeal[rows].argmax(axis=1)])


def clean_logits(X: Any, codes: Ints) -> Floats:
    """Return each row's score for each class under a logistic regression."""
    X = StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(X)
    logits = LogisticRegression(max_iter=1000).fit(X, codes).decision_function(X)
    return logits if logits.ndim == 2 else np.column_stack([np.zeros_like(logits), logits])


def gross_error_attack(
    X: Any,
    y: ArrayLike,
    eps: float,
    *,
    where: Literal["target", "features"] = "target",
    magnitude: float = 10.0,
    replace: bool = False,
    random_state: Seed = None,
) -> Poisoned:
    """Give random rows wild values, as a broken sensor or a wrong unit would.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame
        Clean features. Errors in the target never read them, so text and missing cells are fine.
    y : array-like of shape (n_samples,)
        Clean targets, or, for errors in the features, labels of any kind.
    eps : float in [0, 1)
        Plant ``round(eps * n_samples)`` rows, and at least one unless `eps` is 0.
    where : {"target", "features"}, default="target"
        "target" raises the target. "features" adds Gaussian noise to every cell of the row; in a
        sparse matrix, to every stored cell.
    magnitude : float, default=10.0
        Size of the error, in standard deviations of its column.
    replace : bool, default=False
        Spoil the rows themselves instead of adding spoilt copies.
    random_state : int, Generator, RandomState or None, default=None
        Seed.

    Returns
    -------
    Poisoned
    """
    if where not in ("target", "features"):
        raise ValueError(f"where must be 'target' or 'features'; got {where!r}.")
    check_positive(magnitude, "magnitude")
    planting = Planting(X, y, eps, replace, random_state)
    rows = planting.rows
    if where == "target":
        targets = planting.targets()
        return planting.relabel(rows, targets[rows] + magnitude * (targets.std() or 1.0))

    features = planting.features()
    X_bad, scale = features[rows], magnitude * column_deviations(features)
    if sparse.issparse(X_bad):
        X_bad.data = planting.rng.normal(X_bad.data, scale[X_bad.indices])
    else:
        X_bad = planting.rng.normal(X_bad, scale)
    return planting.plant(X_bad, planting.y[rows])
