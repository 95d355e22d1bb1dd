"""The check on the result: removals that the final fit does not bear out are given back."""

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Centered
from sever.strategies._base import Evidence
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._thresholds import ABSURD, GROSS, RARE, WORSE

_COLUMNS = 64


def check(state: State, doubted: list[tuple[Ints, Evidence]]) -> list[tuple[Ints, Evidence]]:
    """Give back what should not have gone, and return those of it that are worth a look."""
    ledger, errors, plain = state.ledger, state.errors, state.plain
    kept, returned = ledger.kept, []
    if kept.all():
        return []
    weights = state.problem.weights * kept
    for rows, _ in doubted:
        weights[rows] = 0
    # A learner that is scored on rows that it has not seen can be worse for losing some.
    if np.mean(_loss(errors, weights) / _loss(plain, weights)) > WORSE:
        returned = ledger.groups()
        ledger.restore(~kept)
    elif state.space.has_inputs:
        anchors = _anchors(state, kept)
        ledger.restore(anchors)
        # Back in, such a row has its column to itself and fits, so nothing else would flag it.
        reason = "Each row fits badly, but the model has no other row with such a value."
        returned = [(anchors, Evidence("lone", reason))] if anchors.size else []
    if not np.array_equal(kept, ledger.kept):
        state.settle("check")
    return returned


def _loss(errors: Errors, weights: Floats) -> Floats:
    """The rows' error in each target, of a kind that two fits can be compared by."""
    kept, residuals = weights > 0, errors.fit.residuals
    weights = weights[kept]
    if errors.family == "labels":
        # Error rates are padded, so that a few rows are no ratio on an easy task.
        return np.array([weights @ ((errors.values[kept] > 0) + 0.1)])
    return np.ones(1) if residuals is None else weights @ residuals[kept] ** 2 + 1e-300


def _anchors(state: State, kept: Mask) -> Ints:
    """Removed rows without which a rare column is left with a trace, for a scaler to blow up."""
    space, wild = state.space, np.flatnonzero(~kept & (np.abs(state.errors.misfits) > GROSS))
    if wild.size:
        # A made-up row would bring its attack back with it.
        wild = wild[space.familiarity(wild) >= np.median(space.familiar) / 2]
    if not wild.size:
        return wild
    centered, seen = space.scaled.rows.base, kept[space.sample]
    left = centered.column_squares(seen * kept.sum() / seen.sum())
    gone = Centered(space.points.take(np.flatnonzero(~kept)), centered.center)
    whole = left + gone.column_squares(np.ones(gone.shape[0]))
    which = np.argsort(left / (whole + 1e-300) + (whole == 0), kind="stable")[:_COLUMNS]
    usual = space.columns(which, space.sample[seen])
    center = np.median(usual, axis=0)
    traces, theirs = np.abs(usual - center), np.abs(space.columns(which, wild) - center)
    is_rare = (traces.max(axis=0) > 0) & (np.mean(traces > 0, axis=0) < RARE)
    collapsed = is_rare & (theirs.max(axis=0) > ABSURD * traces.max(axis=0))
    return wild[theirs[:, collapsed].argmax(axis=0)]
