"""How badly a model fits a row, on a scale that can be stored and used on later rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sever._common.types import Floats, Ints, Mask
from sever.problem import Fit

# The least misfit that makes a new row suspect: noise levels, and log-odds against its label.
_LEAST_RESIDUAL = 5.0
_LEAST_LOG_ODDS = 3.0
_SHARE_OF_KEPT = 0.998
# The share of that least misfit from which a new row may be for review.
_REVIEW = 0.8


def margins(logits: Floats, codes: Ints) -> Floats:
    """How far each row's own class is ahead of the best other class."""
    rows = np.arange(len(codes))
    if logits.shape[1] == 2:
        return (logits[:, 1] - logits[:, 0]) * (2 * codes - 1)
    others = logits.copy()
    others[rows, codes] = -np.inf
    return logits[rows, codes] - others.max(axis=1)


def temperature(margins: Floats, weights: Floats) -> float:
    """The factor that turns margins into log-odds, allowing for a few wrong labels."""
    typical = float(np.median(np.abs(margins)) or np.abs(margins).max() or 1)
    mass, edges = np.histogram(np.clip(margins / typical, -6, 6), 600, (-6, 6), weights=weights)
    factors = np.geomspace(0.3, 12, 40)
    right = 0.02 + 0.96 * expit(np.outer(factors, (edges[1:] + edges[:-1]) / 2))
    return float(factors[np.argmax(np.log(right) @ mass)]) / typical


def noise_level(sizes: Floats) -> float:
    """The standard deviation that residuals of these sizes would have if they were normal."""
    # Where most rows are fitted exactly, the rest set the level.
    level = np.quantile(sizes, 0.68)
    return float(level if level > 1e-9 * sizes.mean() else sizes.mean()) or 1.0


@dataclass(frozen=True)
class Yardstick:
    """Plain numbers by which a fitted model judges rows that it has not seen.

    Attributes
    ----------
    unit : float or tuple of float
        The noise level of a regressor's residuals, or the margin worth one unit of log-odds.
        Several targets have a level each.
    limit : float
        The misfit above which a row is suspect. Hardly any kept training row is above it.
    review_limit : float, optional
        A lower misfit, above which a row is for review.
    """

    unit: float | tuple[float, ...]
    limit: float
    review_limit: float | None = None

    @classmethod
    def measure(cls, fit: Fit, codes: Ints, kept: Mask, passed: Mask | None = None) -> "Yardstick":
        """Calibrate on the kept training rows, so that none of those that ``passed`` is flagged."""
        levels: tuple[float, ...] = ()
        if fit.logits is None and fit.residuals is not None and fit.residuals.shape[1] > 1:
            # On one scale, the target with the largest unit hides no other.
            levels = tuple(noise_level(column) for column in np.abs(fit.residuals[kept]).T)
        raw = cls(levels or 1.0, 0.0).misfits(fit, codes)[kept]
        if fit.logits is None:
            unit, least = noise_level(raw), _LEAST_RESIDUAL
        else:
            unit, least = 1 / temperature(-raw, np.ones(len(raw))), _LEAST_LOG_ODDS
        limit = max(least, float(np.quantile(raw, _SHARE_OF_KEPT)) / unit)
        units = tuple(unit * level for level in levels) or unit
        if passed is None:
            return cls(units, limit)
        # The margin is for rounding, and for a final model that is not quite the last fit.
        highest = 1.01 * float(raw[passed[kept]].max(initial=0)) / unit
        return cls(units, max(limit, highest), max(_REVIEW * least, highest))

    def misfits(self, fit: Fit, codes: Ints) -> Floats:
        """Each row's residual in noise levels, or the log-odds against its label."""
        if fit.logits is not None:
            return -margins(fit.logits, codes) / self.unit
        if fit.residuals is not None:
            return np.linalg.norm(fit.residuals / self.unit, axis=1)
        return np.sqrt(fit.gradients.row_squares()) / self.unit
