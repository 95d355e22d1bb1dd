"""How badly one fit matches each row, free of the target's units and the learner's scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from sever._common.types import Floats, Mask
from sever.problem import Fit, Problem
from sever.strategies._yardstick import margins, noise_level, temperature

# Residuals count towards the noise up to this many robust standard deviations.
_CLIP = 3.0


@dataclass(frozen=True, eq=False)
class Errors:
    """A fit's errors on all rows, and what counts as an ordinary one.

    Attributes
    ----------
    fit : Fit
    fitted : ndarray of bool
        The rows that the fit learned from.
    family : {"targets", "labels", "gradients"}
        The most telling thing that the learner offers.
    values : ndarray of shape (n,)
        The signed residual, minus the margin, or the gradient's length.
    unit : float
        The error worth one standard deviation of the noise, or one unit of log-odds.
    slopes_given : ndarray of shape (n,), optional
        The `slopes`, unless they are ``values / unit``.
    """

    fit: Fit
    fitted: Mask
    family: Literal["targets", "labels", "gradients"]
    values: Floats
    unit: float
    slopes_given: Floats | None = None

    @cached_property
    def slopes(self) -> Floats:
        """The derivative of each row's loss by ``values / unit``: how hard the row pulls."""
        return self.values / self.unit if self.slopes_given is None else self.slopes_given

    @cached_property
    def misfits(self) -> Floats:
        """The log-odds against each row's label, or the size of its error in noise levels."""
        return (self.values if self.family == "labels" else np.abs(self.values)) / self.unit


def errors_of(fit: Fit, problem: Problem, fitted: Mask, ordinary: Mask) -> Errors:
    """Measure every row's error at a fit, on a scale set by the ``ordinary`` rows."""
    # Several fits are held at once, and their losses are never read.
    fit, weights = replace(fit, losses=None), problem.weights[ordinary]
    against = _against_labels(fit, problem)
    if against is not None:
        unit = 1 / temperature(-against[ordinary], weights)
        slopes = expit(against / unit)
        if fit.deltas is not None:
            # A hinge loss pulls with full force on rows that are well on the right side.
            slopes = np.maximum(slopes, _relative_pulls(fit.deltas, problem))
        return Errors(fit, fitted, "labels", against, unit, slopes)

    if fit.residuals is None:
        lengths = _lengths(fit, problem, fitted)
        # A classifier's gradients are tiny for most rows, so only the very largest are clipped.
        level = float(np.quantile(lengths[ordinary], 0.85)) or lengths.max()
        unit = _clipped_rms(lengths[ordinary], weights, _CLIP * level)
        return Errors(fit, fitted, "gradients", lengths, unit)

    values = fit.residuals[:, 0]
    if fit.residuals.shape[1] > 1:
        scaled = fit.residuals / [noise_level(abs(column)) for column in fit.residuals[ordinary].T]
        values = scaled[np.arange(len(scaled)), np.abs(scaled).argmax(axis=1)]
    sizes = np.abs(values[ordinary])
    unit = _clipped_rms(sizes, weights, _CLIP * noise_level(sizes))
    return Errors(fit, fitted, "targets", values, unit)


def _against_labels(fit: Fit, problem: Problem) -> Floats | None:
    """How far the likeliest other label, or set of labels, is ahead of each row's own."""
    if fit.logits is not None:
        return -margins(fit.logits, problem.codes)
    if fit.targets is None or fit.residuals is None or fit.targets.shape[1] < 2:
        return None
    chances = fit.targets + fit.residuals
    if not np.isin(fit.targets, (0, 1)).all() or np.abs(chances - 0.5).max() > 0.5 + 1e-6:
        return None
    each = logit(np.clip(np.abs(fit.residuals), 1e-7, 1 - 1e-7))
    return np.maximum(each, 0).sum(axis=1) + np.minimum(each.max(axis=1), 0)


def _relative_pulls(deltas: Floats, problem: Problem) -> Floats:
    """Each row's pull as a share of the strongest in its class, which cancels class weights."""
    sizes = np.abs(deltas).max(axis=1)
    for rows in problem.class_rows():
        sizes[rows] /= max(np.quantile(sizes[rows], 0.99), 0.1 * sizes.max(), 1e-300)
    return np.minimum(sizes, 1)


def _lengths(fit: Fit, problem: Problem, fitted: Mask) -> Floats:
    """With the columns on one scale, or that with the largest unit would stand in for the rest."""
    squares = fit.gradients.column_squares(problem.weights * fitted)
    # A column that few rows use is not blown up.
    squares = np.maximum(squares, np.median(squares))
    scales = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
    return np.sqrt(fit.gradients.row_squares(scales))


def _clipped_rms(sizes: Floats, weights: Floats, limit: float) -> float:
    if not limit:
        return 1.0
    shares = np.minimum(sizes / limit, 1)
    return limit * float(np.sqrt(np.average(shares**2, weights=weights))) or 1.0
