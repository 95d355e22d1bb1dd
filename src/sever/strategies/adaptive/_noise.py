"""Residuals in units of the noise that is usual for such a prediction."""

import numpy as np

from sever._common.types import Floats, Mask
from sever.strategies._yardstick import noise_level
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._neighbours import medians_by
from sever.strategies.adaptive._thresholds import LEAST_NOISE

# The noise is measured in bands of the prediction with at least this many rows.
_BAND, _MOST_BANDS = 100, 20
# A target that this share of the rows have, as zero claims do, says nothing of the noise.
_COMMON = 0.3
# Misses below this share of the target's spread are rounding, or a penalty's shrinkage.
_NEGLIGIBLE = 1e-3


def standardised(errors: Errors, ordinary: Mask) -> tuple[Floats, Floats]:
    """Return the residuals, and the least noise level that each row may be held to.

    The target is read as it is or in logarithms, whichever makes the ``ordinary`` rows likelier.
    """
    targets, residuals = errors.fit.targets, errors.fit.residuals
    if targets is None or residuals is None or targets.shape[1] > 1:
        return errors.values / errors.unit, np.full(len(ordinary), LEAST_NOISE)
    y, predicted = targets[:, 0], targets[:, 0] + residuals[:, 0]
    values, counts = np.unique(y[ordinary], return_counts=True)
    step = float(np.median(np.diff(values))) if len(values) > 1 else 0.0
    least = max(LEAST_NOISE * step, _NEGLIGIBLE * noise_level(abs(y[ordinary] - np.median(values))))
    varied = ordinary
    if _COMMON < counts.max() / counts.sum() < 1:
        varied = ordinary & (y != values[counts.argmax()])

    readings = [(residuals[:, 0], np.ones(len(y)), np.ones(len(y)))]
    if np.mean(y[ordinary] < 0) < 0.01 and values[-1] > 0:
        low = np.quantile(y[ordinary & (y > 0)], 0.05)
        guess = np.maximum(predicted, low)
        # A low target is no further off for a prediction that had to be raised.
        raised = np.maximum(y, np.minimum(y + guess - predicted, low))
        logs = np.arcsinh(guess / low) - np.arcsinh(raised / low)
        readings.append((logs, 1 / np.hypot(y, low), 1 / np.hypot(guess, low)))

    best = []
    for misses, stretch, stretch_of_guess in readings:
        misses, levels = _by_band(misses, predicted, ordinary)
        floors = least * stretch_of_guess
        if varied is not ordinary:
            floors = np.maximum(floors, noise_level(np.abs(misses[varied])))
        levels = np.maximum(levels, floors)
        scores = misses / levels
        # Student's t with four degrees, so that the bad rows do not choose the scale.
        surprise = 2.5 * np.log1p(np.minimum(abs(scores), 1e6) ** 2 / 4) + np.log(levels / stretch)
        best.append((surprise[varied].mean(), scores, np.maximum(floors / levels, LEAST_NOISE)))
    return min(best, key=lambda reading: reading[0])[1:]


def _by_band(misses: Floats, predicted: Floats, ordinary: Mask) -> tuple[Floats, Floats]:
    """Take out the trend of the misses along the prediction, and measure what is left."""
    rows = np.flatnonzero(ordinary)
    count = int(np.clip(len(rows) // _BAND, 1, _MOST_BANDS))
    if len(rows) > 500 * _MOST_BANDS:
        rows = rows[np.argsort(predicted[rows])[:: len(rows) // (500 * _MOST_BANDS)]]
    edges = np.quantile(predicted[rows], np.arange(1, count) / count)
    bands = np.unique(edges.searchsorted(predicted[rows]), return_inverse=True)[1]

    def along(values: Floats) -> Floats:
        places = medians_by(bands, predicted[rows], bands.max() + 1)
        return np.interp(predicted, places, medians_by(bands, values[rows], bands.max() + 1))

    misses = misses - along(misses)
    overall = noise_level(np.abs(misses[rows]))
    return misses, np.maximum(1.4826 * along(np.abs(misses)), LEAST_NOISE * overall)
