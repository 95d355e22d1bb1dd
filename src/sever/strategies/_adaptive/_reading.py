"""How badly one fit matches each row, free of the target's units and the learner's scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from sever._common.types import Floats, Mask
from sever.problem import Fit, Problem
from sever.strategies._adaptive._blind import Pulls
from sever.strategies._yardstick import margins, noise_level, temperature

# Residuals count towards the noise up to this many robust standard deviations.
_CLIP = 3.0


@dataclass(frozen=True, eq=False)
class Reading:
    """A fit's errors, and what counts as an ordinary one.

    Attributes
    ----------
    fit : Fit
    rows : ndarray of bool
        The rows that were fitted.
    errors : ndarray of shape (n,)
        Minus the margin, the signed residual, or failing these a norm.
    unit : float
        The error worth one unit of log-odds, or one standard deviation of the noise.
    slopes : ndarray of shape (n,)
        The derivative of each row's loss by ``errors / unit``: how hard the row pulls.
    blind : Pulls or None
        Set if gradients are all that the learner offers.
    """

    fit: Fit
    rows: Mask
    errors: Floats
    unit: float
    slopes: Floats
    blind: Pulls | None = None

    @property
    def classifies(self) -> bool:
        return self.fit.logits is not None

    @property
    def saturates(self) -> bool:
        """Whether the loss is a classifier's, be that stated or only plain from the gradients."""
        return self.blind.saturate if self.blind else self.classifies

    @cached_property
    def misfits(self) -> Floats:
        """The log-odds against each row's label, or its residual in standard deviations."""
        return (self.errors if self.classifies else np.abs(self.errors)) / self.unit


def read(fit: Fit, problem: Problem, rows: Mask, ordinary: Mask) -> Reading:
    """Measure every row's error at a fit on ``rows``, on a scale set by the ``ordinary`` rows."""
    weights = problem.weights[ordinary]
    if fit.logits is not None:
        errors = -margins(fit.logits, problem.codes)
        unit = 1 / temperature(-errors[ordinary], weights)
        slopes = expit(errors / unit)
        if fit.deltas is not None:
            # A hinge loss pulls with full force on rows that are well on the right side.
            slopes = np.maximum(slopes, _relative_pulls(fit.deltas, problem))
        return Reading(fit, rows, errors, unit, slopes)

    if fit.residuals is None:
        blind = Pulls(fit.gradients, problem, rows)
        errors = blind.lengths
        # Rows that do not pull at all say nothing about how hard the others should.
        pulling = ordinary & (errors > 0)
        unit = _blind_unit(errors[pulling], problem.weights[pulling]) if pulling.any() else 1.0
        return Reading(fit, rows, errors, unit, errors / unit, blind)

    errors = _one_column(fit.residuals, ordinary)
    sizes = np.abs(errors[ordinary])
    unit = _clipped_rms(sizes, weights, _CLIP * noise_level(sizes))
    return Reading(fit, rows, errors, unit, errors / unit)


def _relative_pulls(deltas: Floats, problem: Problem) -> Floats:
    """Each row's pull as a share of the strongest in its class, which cancels class weights."""
    sizes = np.abs(deltas).max(axis=1)
    for rows in problem.class_rows():
        sizes[rows] /= max(np.quantile(sizes[rows], 0.99), 0.1 * sizes.max(), 1e-300)
    return np.minimum(sizes, 1)


def _one_column(residuals: Floats, ordinary: Mask) -> Floats:
    if residuals.shape[1] == 1:
        return residuals[:, 0]
    levels = [noise_level(np.abs(column)) for column in residuals[ordinary].T]
    scaled = residuals / levels
    return scaled[np.arange(len(scaled)), np.abs(scaled).argmax(axis=1)]


def _blind_unit(sizes: Floats, weights: Floats) -> float:
    # A classifier's gradients are tiny for most rows, so only the very largest are clipped.
    return _clipped_rms(sizes, weights, _CLIP * float(np.quantile(sizes, 0.85)))


def _clipped_rms(sizes: Floats, weights: Floats, limit: float) -> float:
    if not limit:
        return 1.0
    shares = np.minimum(sizes / limit, 1)
    return limit * float(np.sqrt(np.average(shares**2, weights=weights))) or 1.0
