"""Losses of a model's outputs ``f`` against targets ``y``, entry by entry.

Each returns its values and their derivatives by ``f``. At a kink the derivative is the subgradient
nearest to zero, except for the hinge. Classifiers' targets are -1 and 1.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import xlogy

from sever._common.types import Floats

Terms: TypeAlias = tuple[Floats, Floats]
Loss: TypeAlias = Callable[[Floats, Floats], Terms]

# A row within 2% of the hinge's margin counts as on it.
_KINK_REACH = 1.02
# Beyond this, adding 1 to an exponential changes nothing.
_MAX_EXPONENT = 40


def squared(f: Floats, y: Floats) -> Terms:
    """``(f - y)**2 / 2``"""
    slopes = f - y
    return slopes**2 / 2, slopes


def huber(f: Floats, y: Floats, width: float) -> Terms:
    """``(f - y)**2 / 2`` within ``width`` of the target, and its tangent beyond"""
    slopes = np.clip(f - y, -width, width)
    return slopes * (f - y - slopes / 2), slopes


def pseudo_huber(f: Floats, y: Floats, width: float) -> Terms:
    """``width**2 * (sqrt(1 + ((f - y) / width)**2) - 1)``"""
    root = np.hypot(1, (f - y) / width)
    return width**2 * (root - 1), (f - y) / root


def fair(f: Floats, y: Floats, width: float) -> Terms:
    """``width**2 * (z - log(1 + z))``, where ``z = abs(f - y) / width``"""
    z = np.abs(f - y) / width
    return width**2 * (z - np.log1p(z)), (f - y) / (1 + z)


def absolute(f: Floats, y: Floats) -> Terms:
    """``abs(f - y)``"""
    return np.abs(f - y), np.sign(f - y)


def relative(f: Floats, y: Floats) -> Terms:
    """``abs(f - y) / max(1, abs(y))``"""
    sizes = np.maximum(np.abs(y), 1)
    return np.abs(f - y) / sizes, np.sign(f - y) / sizes


def pinball(f: Floats, y: Floats, quantile: float | Floats) -> Terms:
    """``quantile * (y - f)`` below the target, and ``(1 - quantile) * (f - y)`` above"""
    slopes = (1 - quantile) * (f > y) - quantile * (f < y)
    return slopes * (f - y), slopes


def insensitive(f: Floats, y: Floats, width: float, power: int = 1) -> Terms:
    """``max(0, abs(f - y) - width)**power``"""
    return _raised(np.maximum(np.abs(f - y) - width, 0), np.sign(f - y), power)


def hinge(f: Floats, y: Floats, margin: float = 1.0, power: int = 1) -> Terms:
    """``max(0, margin - y f)**power``"""
    values, slopes = _raised(np.maximum(margin - y * f, 0), -y, power)
    if power == 1:
        # Support vectors pull from the kink itself, and a solver leaves them on either side of it.
        # Planted rows often sit there, and would have no gradient to be found by.
        slopes = -y * (y * f < _KINK_REACH * margin)
    return values, slopes


def _raised(slack: Floats, direction: Floats, power: int) -> Terms:
    return slack**power, power * slack ** (power - 1) * (slack > 0) * direction


def modified_huber(f: Floats, y: Floats) -> Terms:
    """The squared hinge down to ``y f = -1``, and ``-4 y f`` beyond"""
    slack = np.maximum(1 - y * f, 0)
    capped = np.minimum(slack, 2)
    return capped * (2 * slack - capped), -2 * y * capped


def logistic(f: Floats, y: Floats) -> Terms:
    """``log(1 + exp(-y f))``"""
    # One exponential serves both, in a fraction of the time of `logaddexp` and `expit`.
    wrong = -y * f
    capped = np.minimum(wrong, _MAX_EXPONENT)
    odds = np.exp(capped)
    totals = odds + 1
    odds /= totals
    odds *= y
    wrong -= capped
    wrong += np.log(totals, out=totals)
    return wrong, np.negative(odds, out=odds)


def deviance(mean: Floats, y: Floats, power: float) -> Terms:
    """Half the deviance of a Tweedie distribution, whose variance is ``mean**power``"""
    if power == 0:
        return squared(mean, y)
    if power == 1:
        values = xlogy(y, y / mean) - y + mean
    elif power == 2:
        values = np.log(mean / y) + y / mean - 1
    else:
        a, b = 1 - power, 2 - power
        values = np.maximum(y, 0) ** b / (a * b) - y * mean**a / a + mean**b / b
    return values, (mean - y) / mean**power


def named(name: str, epsilon: float = 0.0) -> Loss:
    """The loss that scikit-learn's SGD and liblinear models know by this name."""
    losses: dict[str, Loss] = {
        "squared_error": squared,
        "huber": partial(huber, width=epsilon),
        "epsilon_insensitive": partial(insensitive, width=epsilon),
        "squared_epsilon_insensitive": partial(insensitive, width=epsilon, power=2),
        "hinge": hinge,
        "squared_hinge": partial(hinge, power=2),
        "perceptron": partial(hinge, margin=0.0),
        "modified_huber": modified_huber,
        "log_loss": logistic,
    }
    return losses[name]
