"""Sever around a black-box learner, as the paper states it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sever._common.types import Mask, Seed
from sever._common.validation import check_rows
from sever.clues import read_sources
from sever.gradients import Gradients, Matrix
from sever.problem import Fit, Problem
from sever.strategies import Contamination, Result, Strategy, run


def minimize(
    learn: Callable[[Mask], Any],
    gradients: Callable[[Any], Any],
    n_samples: int,
    *,
    contamination: Contamination = "auto",
    strategy: str | Strategy = "adaptive",
    strict: bool = False,
    labels: Any = None,
    trusted: Any = None,
    source: Any = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> Result:
    """Minimise a sum of per-row losses while leaving out the rows that corrupt it.

    Parameters
    ----------
    learn : callable
        ``learn(mask)`` fits on the rows where the boolean mask is true, and returns the model in
        any form.
    gradients : callable
        ``gradients(model)`` returns the gradient of each row's loss for *all* the rows, as an
        array, a sparse matrix or a :class:`~sever.gradients.Gradients` of shape (n_samples, d).
        It may return a :class:`~sever.problem.Fit` to offer more than gradients.
    n_samples : int
    contamination, strategy, strict, random_state, verbose
        As for :class:`sever.SeverRegressor`.
    labels : array-like of shape (n_samples,), optional
        Each row's class, for classification. Classes are scored apart and none is emptied.
    trusted : array-like of bool or of int, optional
        Rows that are never removed, as a mask or as positions.
    source : array-like of shape (n_samples,) or a frame, optional
        Where each row came from, as for :meth:`sever.SeverRegressor.fit`.

    Returns
    -------
    Result
        With ``model``, ``inlier_mask``, ``review_mask`` and ``outlier_scores``.
    """
    if n_samples < 1:
        raise ValueError(f"n_samples must be at least 1, got {n_samples}.")
    if labels is not None and np.shape(labels) != (n_samples,):
        raise ValueError(f"labels has shape {np.shape(labels)}; give one for each of {n_samples}.")
    problem = _BlackBox(
        learn, gradients, n_samples, labels=labels, trusted=check_rows(trusted, n_samples)
    )
    problem.sources = read_sources(source, n_samples)
    return run(
        problem,
        contamination=contamination,
        strategy=strategy,
        strict=strict,
        random_state=random_state,
        verbose=verbose,
    )


class _BlackBox(Problem):
    def __init__(
        self,
        learn: Callable[[Mask], Any],
        gradients: Callable[[Any], Any],
        n_samples: int,
        **rows: Any,
    ) -> None:
        super().__init__(n_samples, **rows)
        self._learn = learn
        self._gradients = gradients

    def solve(self, mask: Mask) -> Fit:
        model = self._learn(mask.copy())
        given = self._gradients(model)
        if not isinstance(given, Fit):
            given = Fit(model, given if isinstance(given, Gradients) else Matrix(given))
        if given.gradients.shape[0] != self.n_samples:
            raise ValueError(
                f"gradients(model) has {given.gradients.shape[0]} rows, but n_samples is "
                f"{self.n_samples}. Return a row for every sample, also those outside the mask."
            )
        if not np.isfinite(given.gradients.mean(self.weights)).all():
            raise ValueError(
                "gradients(model) holds NaN or infinity. Check that the data is finite and that "
                "learn converges."
            )
        return given
