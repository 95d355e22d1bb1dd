"""Whether a skewed target had better be fitted on a logarithmic scale."""

from typing import Any

import numpy as np
from scipy.special import bdtrc
from sklearn.base import clone

from sever._common.sklearn_private import take_rows
from sever.audit._details import LogGain
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions
from sever.audit._sample import Sample
from sever.learners import Training, unwrap

# A target is skewed if its upper tail is this much longer than its lower one.
_SKEW = 1.2
# How far above its prediction, on a logarithmic scale, a sound row may lie.
_LOG_NOISE_LEVELS = 4
# The share of the flagged rows that must be such sound, high values for them to be called a tail.
_MOSTLY = 0.7
# The trial takes two fits on half of this many rows, whatever the table's size.
_TRIAL_ROWS = 4000
# A smaller gain is not worth another run, and a gain must be more than luck.
_MUCH_BETTER = 0.85
_CHANCE = 0.01


def weigh_logarithm(
    model: Any, sample: Sample, target: Predictions, found: Findings
) -> tuple[bool, LogGain | None]:
    """Return whether the flagged rows are just the upper tail, and any large gain in fit."""
    if found.screened or target.classify or not sample.ordinary.any():
        return False, None
    values = target.actual[found.ordinary]
    low, middle, top = np.quantile(values, [0.05, 0.5, 0.95])
    is_skewed = middle > 0 and top - middle >= _SKEW * (middle - low)
    if not is_skewed or np.mean(values < 0) > 0.01 or not _fits_raw_target(model, sample):
        return False, None
    return _is_upper_tail(target, found, max(low, middle / 10)), _trial(model, sample, target)


def _fits_raw_target(model: Any, sample: Sample) -> bool:
    rows = np.flatnonzero(sample.ordinary)[:100]
    _, seen = unwrap(model, Training(model, take_rows(sample.X, rows), sample.y[rows]))
    return np.array_equal(seen.y, sample.y[rows])


def _is_upper_tail(target: Predictions, found: Findings, floor: float) -> bool:
    if found.flagged.sum() < 3:
        return False
    # A linear model of a skewed target predicts zero or less for some rows, hence the floor.
    ratios = np.log(np.maximum(target.actual, floor) / np.fmax(target.predicted, floor))
    is_sound = ratios < _LOG_NOISE_LEVELS * np.quantile(np.abs(ratios[found.ordinary]), 0.68)
    is_high = (ratios > 0) & (target.actual > np.quantile(target.actual[found.ordinary], 0.75))
    return bool(np.mean((is_sound & is_high)[found.flagged]) >= _MOSTLY)


def _trial(model: Any, sample: Sample, target: Predictions) -> LogGain | None:
    """Fit the learner both ways on some kept rows, and compare its misses on as many others."""
    y = target.actual[sample.rows]
    rows = np.flatnonzero(sample.kept & (sample.weights > 0) & (y >= 0))
    rows = np.random.default_rng(0).permutation(rows)[:_TRIAL_ROWS]
    train, test = np.sort(rows[::2]), np.sort(rows[1::2])
    if sample.y.size != len(y) or not len(test):
        return None
    offset = 0.0 if y[rows].min() > 0 else np.quantile(y[y > 0], 0.01)

    def predict(values: np.ndarray) -> np.ndarray:
        fitted = clone(model).fit(take_rows(sample.X, train), values)
        return np.ravel(fitted.predict(take_rows(sample.X, test)))

    try:
        plain = np.abs(predict(y[train]) - y[test])
        logged = np.abs(np.exp(predict(np.log(y[train] + offset))) - offset - y[test])
    except (ValueError, TypeError):
        # The learner needs all the rows, a positive target or arguments that only `fit` had.
        return None
    gain = LogGain(float(np.median(plain)), float(np.median(logged)))
    is_sure = bdtrc(np.sum(logged < plain) - 1, len(test), 0.5) < _CHANCE
    return gain if is_sure and gain.logged < _MUCH_BETTER * gain.plain else None
