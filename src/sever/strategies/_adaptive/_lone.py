"""Rows that are implausible on their own: a gross residual, or a label against all the evidence.

Real data has long tails and hard examples, so no fixed threshold will do. Each rule here asks
whether there are more bad fits than the moderately bad ones lead one to expect.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sever._common.types import Floats, Mask
from sever.problem import Problem
from sever.strategies._adaptive._reading import Reading
from sever.strategies._yardstick import margins

_LEAST_RESIDUAL = 3.5
_LEAST_PULL = 20.0
_BINS = 120
_TINY = 1e-6


def lone_rows(reading: Reading, problem: Problem, among: Mask) -> Mask:
    """Mark the rows of ``among`` that do not belong to the tail of the rest."""
    lone = np.zeros(problem.n_samples, dtype=bool)
    if reading.fit.logits is not None:
        logits = reading.fit.logits[among] / reading.unit
        codes = problem.codes[among]
        for code in np.unique(codes):
            support = margins(logits, np.full(len(codes), code))
            lone[among] |= _wrong_labels(support, codes == code)
        return lone
    if reading.saturates:
        # A wrong label pulls no harder than a hard example does, so only wild features show.
        for rows in problem.class_rows():
            rows = rows[among[rows]]
            sizes = reading.errors[rows]
            usual = max(float(np.quantile(sizes, 0.95)), reading.unit)
            lone[rows] = sizes / usual >= tail_cut(sizes / usual, _LEAST_PULL)
        return lone
    for sign in (1, -1):
        sizes = sign * reading.errors / reading.unit
        lone |= among & (sizes >= tail_cut(sizes[among], _LEAST_RESIDUAL))
    return lone


def tail_cut(sizes: Floats, least: float) -> float:
    """The cut above ``least`` at which the sizes beyond it most outnumber the octave below it.

    A tail that thins out at least as fast as ``1 / size`` has no such cut, and gets infinity.
    """
    ranked = np.sort(sizes[sizes > least / 2])
    first = np.flatnonzero(ranked > least)
    if not first.size:
        return np.inf
    excess = len(ranked) - first - (first - np.searchsorted(ranked, ranked[first] / 2))
    best = np.argmax(excess)
    return float(ranked[first[best]]) if excess[best] > 0 else np.inf


def _wrong_labels(support: Floats, labelled: Mask) -> Mask:
    """Mark the rows that carry one label although the model's ``support`` for it is too low.

    The label's frequency is fitted as ``floor + (1 - floor - ceiling) * sigmoid(a * support + b)``.
    Honest labels die out as the support falls. Wrong ones are the floor that remains.
    """
    unclipped, support = support, np.clip(support, -15, 15)
    (floor, ceiling, a, b), deviance = _label_curve(support, labelled, 0.45)
    honest = (1 - floor - ceiling) * expit(a * support + b)
    against = labelled & (support < 0)
    wrong = against & (floor > 1.5 * honest)
    enough = wrong.sum() >= max(0.02 * labelled.sum(), 4)
    # At the last few values of discrete data, a floor cannot be told from a curve that fits badly.
    spread = len(np.unique(unclipped[wrong].round(6))) > min(wrong.sum() / 2, 8)
    if enough and spread and _label_curve(support, labelled, _TINY)[1] > deviance + 6:
        return wrong
    return against & (honest * len(support) < np.exp(-3))


def _label_curve(support: Floats, labelled: Mask, max_floor: float) -> tuple[Floats, float]:
    """Return the curve's most likely parameters, and its deviance."""
    totals, edges = np.histogram(support, _BINS, (-15, 15))
    hits = np.histogram(support[labelled], edges)[0]
    centers, misses = (edges[1:] + edges[:-1]) / 2, totals - hits

    def objective(parameters: Floats) -> tuple[float, Floats]:
        floor, ceiling, a, b = parameters
        rise, span = expit(a * centers + b), 1 - floor - ceiling
        chance = floor + span * rise
        by_chance = misses / (1 - chance) - hits / chance
        steepness = span * rise * (1 - rise)
        gradient = np.array([1 - rise, -rise, steepness * centers, steepness]) @ by_chance
        return -(hits @ np.log(chance) + misses @ np.log1p(-chance)), gradient

    bounds = [(_TINY, max_floor), (_TINY, 0.45), (0.2, 5.0), (-10.0, 10.0)]
    start = [min(0.01, max_floor), 0.01, 1, 0]
    best = minimize(objective, start, jac=True, bounds=bounds, method="L-BFGS-B")
    return best.x, 2 * best.fun
