"""Targets that are off as a whole, though each of them may be plausible."""

from typing import Any

import numpy as np
from scipy.special import logit
from scipy.stats import rankdata

from sever._common.types import Floats
from sever._common.words import number, percent, quoted
from sever.model_file import Model
from sever.workflow._gate._fault import Fault, critical_z, is_too_many
from sever.workflow._gate._forecast import Forecast, outcomes

# An offset of this many noise levels adds a quarter to the squared error.
_LEAST_OFFSET = 0.5
# A class's odds must be off by this factor, as when half of a rare class is mislabelled.
_LEAST_ODDS = 2.0
# Format 1 has the forecast alone, and boosting may expect a third of a rare class's true share.
_LEAST_ODDS_BY_FORECAST = 5.0
# Targets follow sound predictions with a slope of 1, overfitted ones with less, and shuffled
# targets with 0. A fault needs a slope below the first of these, and surely below the second.
_NO_SLOPE, _WEAK_SLOPE = 0.15, 0.5
# Fewer rows than this are not a whole, and screening judges each of them.
_LEAST_ROWS = 20


def target_faults(model: Model, X: Any, y: np.ndarray) -> list[Fault]:
    """Return at most one fault: the targets are too high or low, or unrelated to their rows."""
    if len(y) < _LEAST_ROWS:
        return []
    forecast, actual = Forecast.of(model, X), outcomes(model, y)
    if model.predictor.classes:
        fault = _class_shares(model, forecast, actual)
    else:
        fault = _offset(model, forecast, actual, X, y)
    fault = fault or _unrelated(model, forecast, actual)
    return [fault] if fault else []


def _class_shares(model: Model, forecast: Forecast, actual: Floats) -> Fault | None:
    """A class's share must be far from the forecast, which allows for another mix of rows, and
    from its share in training, which allows for a model that is badly calibrated."""
    name, classes, n = model.schema.target.name, model.predictor.classes, len(actual)
    found, least = [], np.log(_LEAST_ODDS if model.profile else _LEAST_ODDS_BY_FORECAST)
    for label, given, expected in zip(classes, actual.sum(0), forecast.means.mean(0), strict=True):
        usual = model.profile.classes[label] if model.profile else expected
        low, high = np.clip(sorted([expected, usual]), 0.5 / n, 1 - 0.5 / n)
        odds, count, n_tests = logit(given / n), int(given), 2 * len(classes)
        few = odds < logit(low) - least and is_too_many(n - count, n, 1 - low, n_tests)
        many = odds > logit(high) + least and is_too_many(count, n, high, n_tests)
        if few or many:
            found.append((abs(odds - logit(low if few else high)), few, label, given / n, expected))
    if not found:
        return None
    _, _, label, share, expected = max(found, key=lambda one: (round(one[0], 6), one[1]))
    sentence = (
        f"{quoted(name)} is {quoted(label)} in {percent(share)} of the rows, where the model "
        f"expects {percent(expected)} of such rows."
    )
    return Fault("targets", name, sentence, {"share": share, "expected share": expected}, True)


def _offset(
    model: Model, forecast: Forecast, actual: Floats, X: Any, y: np.ndarray
) -> Fault | None:
    """Mean and median must both be off: skewed noise moves one, a few wrong rows the other."""
    limit = model.yardstick.limit
    residuals = (actual - forecast.means) / forecast.noise
    clipped = np.clip(residuals, -limit, limit)
    low, high = sorted([clipped.mean(), np.median(residuals)])
    error = max(clipped.std(), 1) / np.sqrt(len(y))
    if max(low, -high) < _LEAST_OFFSET + critical_z() * error:
        return None
    name, predicted = model.schema.target.name, model.pipeline.predict(X)
    gap, expected = float(np.median(y - predicted)), float(np.median(predicted))
    sentence = (
        f"{quoted(name)} is too {'high' if low > 0 else 'low'} as a whole: typically by "
        f"{number(abs(gap))}, where the model expects {number(expected)}."
    )
    figures = {"offset": gap, "noise levels": float(np.median(residuals))}
    return Fault("targets", name, sentence, figures, True)


def _unrelated(model: Model, forecast: Forecast, actual: Floats) -> Fault | None:
    """Regress the targets on the predictions. A column that was sorted alone leaves no slope."""
    means = forecast.means
    if not model.predictor.classes:
        means, actual = (np.clip(v, *np.quantile(v, [0.025, 0.975])) for v in (means, actual))
    spread = means - means.mean(axis=0)
    if not (total := np.sum(spread**2)) > 1e-12 * np.sum(forecast.noise**2):
        return None
    products = np.sum(spread * (actual - actual.mean(axis=0)), axis=1)
    if model.predictor.classes:
        variances = np.sum(means * spread**2, axis=1) - np.sum(means * spread, axis=1) ** 2
    else:
        variances = (spread * forecast.noise) ** 2
    # The targets' own scatter says little of a rare class, and the model's may be too hopeful.
    error = np.sqrt(max(variances.sum(), len(products) * products.var())) / total
    slope = float(products.sum() / total)
    if not slope < min(_NO_SLOPE, _WEAK_SLOPE - critical_z() * error):
        return None
    # An overconfident model has hardly any slope either, but it still puts the rows in order.
    if _rank_agreement(means, actual) > 2:
        return None
    name = model.schema.target.name
    if slope < -critical_z() * error:
        how = "runs against the model's predictions, as if it were coded the other way round"
    else:
        how = (
            "has nothing to do with the model's predictions: it belongs to other rows, or the "
            "model has learned nothing"
        )
    return Fault("unrelated", name, f"{quoted(name)} {how}.", {"slope": slope}, True)


def _rank_agreement(means: Floats, actual: Floats) -> float:
    """How far the two orders agree, in standard deviations of that under shuffling."""
    a, b = (rankdata(values, axis=0) - (len(values) + 1) / 2 for values in (means, actual))
    variance = np.sum((a.T @ a) * (b.T @ b)) / len(a)
    return float(np.sum(a * b) / np.sqrt(variance)) if variance > 0 else 0.0
