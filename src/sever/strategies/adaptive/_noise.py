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


def standardised(errors: Errors, ordinary: Mask, among: Mask) -> tuple[Floats, Floats]:
    """Return each row's worst residual, and the least noise level that it may be held to.

    The ``ordinary`` rows set the noise. That of a target that is mostly one value is at least the
    scatter of its other values ``among`` all rows, or leaving those out would convict them.
    """
    targets, residuals = errors.fit.targets, errors.fit.residuals
    if targets is None or residuals is None:
        return errors.values / errors.unit, np.full(len(ordinary), LEAST_NOISE)
    worst, least = _of_target(targets[:, 0], residuals[:, 0], ordinary, among)
    for y, misses in zip(targets.T[1:], residuals.T[1:], strict=True):
        scores, floors = _of_target(y, misses, ordinary, among)
        worse = np.abs(scores) > np.abs(worst)
        worst[worse], least[worse] = scores[worse], floors[worse]
    return worst, least


def _of_target(y: Floats, misses: Floats, ordinary: Mask, among: Mask) -> tuple[Floats, Floats]:
    """Read a target as it is or in logarithms, whichever makes the ordinary rows likelier."""
    least, varied = _resolution(y, among)
    is_mostly_one, varied = varied is not among, ordinary if varied is among else varied
    # The sum's last digits depend on the target, and must not deal equal predictions out to bands.
    predicted = np.round((y + misses) / (_NEGLIGIBLE * least)) * (_NEGLIGIBLE * least)

    def read(misses: Floats, floors: Floats | float) -> tuple[Floats, Floats, Floats | float]:
        misses, levels = _by_band(misses, predicted, ordinary)
        if is_mostly_one:
            floors = np.maximum(floors, noise_level(np.abs(misses[varied])))
        np.maximum(levels, floors, out=levels)
        return np.divide(misses, levels, out=misses), levels, floors

    scores, levels, floors = read(misses, least)
    if np.mean((y < 0)[ordinary]) < 0.01 and np.any(ordinary & (y > 0)):
        low = np.quantile(y[ordinary & (y > 0)], 0.05)
        plain, guess = _surprise(scores[varied], levels[varied]), np.maximum(predicted, low)
        # A low target is no further off for a prediction that had to be raised.
        raised = np.maximum(y, np.minimum(y + guess - predicted, low))
        misses = np.arcsinh(guess / low) - np.arcsinh(raised / low)
        logs = read(misses, least / np.hypot(guess, low))
        if _surprise(logs[0][varied], (logs[1] * np.hypot(y, low))[varied]) < plain:
            scores, levels, floors = logs
    return scores, np.maximum(np.divide(floors, levels, out=levels), LEAST_NOISE, out=levels)


def plainly(errors: Errors, ordinary: Mask) -> Floats:
    """Return the residuals in one noise level for all rows."""
    targets, unit = errors.fit.targets, errors.unit
    if errors.family == "targets" and targets is not None:
        if targets.shape[1] > 1:
            return np.zeros(len(ordinary))
        least, varied = _resolution(targets[:, 0], ordinary)
        unit = max(
            unit, least, 0 if varied is ordinary else noise_level(abs(errors.values[varied]))
        )
    return errors.values / unit


def _resolution(y: Floats, ordinary: Mask) -> tuple[float, Mask]:
    """The least noise that such targets can show, and the rows that tell of the noise."""
    values, counts = np.unique(y[ordinary], return_counts=True)
    is_common = _COMMON < counts.max() / counts.sum() < 1
    varied = ordinary & (y != values[counts.argmax()]) if is_common else ordinary
    step = float(np.median(np.diff(values), overwrite_input=True)) if len(values) > 1 else 0.0
    middle = values[[(len(values) - 1) // 2, len(values) // 2]].mean()
    del values, counts
    return max(LEAST_NOISE * step, _NEGLIGIBLE * noise_level(abs(y[ordinary] - middle))), varied


def _surprise(scores: Floats, levels: Floats) -> float:
    """By Student's t with four degrees, so that the bad rows do not choose the scale."""
    misfit = 2.5 * np.log1p(np.minimum(abs(scores), 1e6) ** 2 / 4).mean()
    return float(misfit + np.log(levels).mean())


def _by_band(misses: Floats, predicted: Floats, ordinary: Mask) -> tuple[Floats, Floats]:
    """Take out the trend of the misses along the prediction, and measure what is left."""
    rows = np.flatnonzero(ordinary)
    count = int(np.clip(len(rows) // _BAND, 1, _MOST_BANDS))
    if len(rows) > 500 * _MOST_BANDS:
        rows = rows[np.argsort(predicted[rows])[:: len(rows) // (500 * _MOST_BANDS)]]
    edges = np.quantile(predicted[rows], np.arange(1, count) / count)
    bands = np.unique(edges.searchsorted(predicted[rows]), return_inverse=True)[1]

    def by_band(values: Floats) -> Floats:
        return medians_by(bands, values, bands.max() + 1)

    places, trends = by_band(predicted[rows]), by_band(misses[rows])
    left = np.abs(misses[rows] - np.interp(predicted[rows], places, trends))
    levels = 1.4826 * np.interp(predicted, places, by_band(left))
    np.maximum(levels, LEAST_NOISE * noise_level(left), out=levels)
    return misses - np.interp(predicted, places, trends), levels
