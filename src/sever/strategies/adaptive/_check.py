"""The check on the result: removals that the final fit does not bear out are given back."""

import numpy as np

from sever._common.types import Floats, Ints
from sever.strategies._base import Evidence
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._thresholds import FITS, GROSS, WORSE


def check(state: State, doubted: list[tuple[Ints, Evidence]]) -> list[tuple[Ints, Evidence]]:
    """Give back what should not have gone, and return those of it that are worth a look."""
    ledger, errors, plain = state.ledger, state.errors, state.plain
    kept = ledger.kept
    if kept.all():
        return []
    groups, returned = ledger.groups(), []
    # A learner that is scored on rows that it has not seen can be worse for losing some.
    weights = state.problem.weights * kept
    for rows, _ in doubted:
        weights[rows] = 0
    if np.mean(_loss(errors, weights) / _loss(plain, weights)) > WORSE:
        ledger.restore(~kept)
        returned = groups
    elif errors.family == "targets":
        for rows, _ in groups:
            # Rows that fitted, and that the model now makes nonsense of, were its only evidence on
            # something: a rare category, say. Their group went for the sake of its other members.
            wild = (errors.misfits[rows] > GROSS**2) & (plain.misfits[rows] < FITS)
            if wild.mean() < 0.5:
                ledger.restore(rows[wild])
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
