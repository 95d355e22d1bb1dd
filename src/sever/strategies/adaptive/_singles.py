"""Rows that are implausible on their own: a gross residual, or a label against all the evidence.

Real data has long tails and hard examples, so no fixed threshold will do. Each rule here asks
whether there are more bad fits than the moderately bad ones lead one to expect.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sever._common.types import Floats, Mask
from sever.strategies._base import Evidence
from sever.strategies._yardstick import margins
from sever.strategies.adaptive._candidate import MIN_ROWS
from sever.strategies.adaptive._noise import plainly
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._tails import crowded_cut
from sever.strategies.adaptive._thresholds import (
    CHANCE,
    CROWDED,
    DOUBTFUL_LABEL,
    FITS,
    GAP,
    GROSS,
    LEAST_WRONG,
    LONG_TAIL,
)

_BINS, _TINY = 120, 1e-6


def choose_singles(state: State, gross_only: bool = False) -> bool:
    """Choose the single rows afresh, and say whether the choice changed."""
    errors, ledger = state.errors, state.ledger
    among = ledger.ungrouped
    if errors.family == "labels":
        lone = among & _wrong_labels(state, among)
        sizes = state.opinion.errors(errors, among) if lone.any() else errors.misfits
        lone &= sizes > FITS
    else:
        # Gross errors that are out already must not vouch for one another.
        signed = state.opinion.errors(errors, among & (ledger.kept | (errors.misfits < GROSS)))
        sizes, lone = np.abs(signed), np.zeros(len(among), dtype=bool)
        low, high = np.quantile(sizes[among], [0.2, 0.9])
        if errors.family == "gradients" and (state.problem.classes is not None or low < high / 30):
            # A wrong label pulls no harder than a hard example does, so only wild features show.
            signed = signed / max(float(np.quantile(sizes[among], 0.95)), 1) / 2
            signed *= signed > GROSS
        least = GROSS / 2 if gross_only else CROWDED
        # Logarithms hide a sum that was added. A skewed target's tail is heavy, but has no gap.
        plain = plainly(errors, among)
        for side, far in ((signed, plain), (-signed, -plain)):
            lone |= side >= min(crowded_cut(side[among], least, LONG_TAIL, 2), GROSS)
            lone |= (far >= crowded_cut(far[among], CROWDED, GAP, 2)) & (side > FITS)
        lone &= among

    ledger.restore(~ledger.kept & among)
    if lone.any():
        what = "label goes against" if errors.family == "labels" else "error is far larger than"
        reason = f"Each row's {what} what the other rows lead one to expect."
        figures = {"misfit": float(np.median(sizes[lone]))}
        ledger.remove(np.flatnonzero(lone), sizes, Evidence("lone", reason, figures))
    return state.settle("single rows")


def _wrong_labels(state: State, among: Mask) -> Mask:
    errors, codes = state.errors, state.problem.codes
    if errors.fit.logits is None:
        return errors.misfits > np.log(among.sum() / CHANCE) / 2
    wrong, logits = np.zeros(len(codes), dtype=bool), errors.fit.logits[among] / errors.unit
    for code in np.unique(codes[among & (errors.misfits > DOUBTFUL_LABEL)]):
        support = margins(logits, np.full(len(logits), code))
        wrong[among] |= _beyond_honest(
            support, codes[among] == code, CHANCE / (logits.shape[1] - 1)
        )
    return wrong


def _beyond_honest(support: Floats, labelled: Mask, chance: float) -> Mask:
    """Mark the rows that carry one label although the model's ``support`` for it is too low.

    The label's frequency is fitted as ``floor + (1 - floor - ceiling) * sigmoid(a * support + b)``.
    Honest labels die out as the support falls. Wrong ones are the floor that remains.
    """
    unclipped, support = support, np.clip(support, -15, 15)
    (floor, ceiling, a, b), deviance = _label_curve(support, labelled, 0.45)
    honest = (1 - floor - ceiling) * expit(a * support + b)
    against = labelled & (support < 0)
    wrong = against & (floor > 1.5 * honest)
    # Copies are one witness: at a few values, a floor cannot be told from a curve that fits badly.
    distinct = len(np.unique(unclipped[wrong].round(6)))
    enough = distinct >= max(LEAST_WRONG * labelled.sum(), MIN_ROWS)
    if enough and floor < chance / 2:
        # A rare class turns up now and then anywhere, as a disease does without its usual signs.
        return np.zeros_like(wrong)
    if enough and _label_curve(support, labelled, _TINY)[1] > deviance - 2 * np.log(chance):
        return wrong
    return against & (honest * len(support) < chance)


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
