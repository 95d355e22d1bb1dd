"""Rows that each deserve a look, though the evidence does not suffice to remove them."""

import numpy as np
from scipy.special import softmax

from sever._common.types import Floats, Ints
from sever.problem import Fit, FitRefused
from sever.strategies._base import Evidence, highest
from sever.strategies._yardstick import Yardstick
from sever.strategies.adaptive._candidate import MIN_ROWS
from sever.strategies.adaptive._errors import Errors, errors_of
from sever.strategies.adaptive._neighbours import medians_by
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._tails import crowded_cut
from sever.strategies.adaptive._thresholds import (
    DOUBTFUL,
    DOUBTFUL_LABEL,
    FITS,
    LONG_TAIL,
    MOST_REVIEW,
)

# With fewer rows than this for each column, a classifier's own rows flatter it.
_ROWS_PER_COLUMN, _FOLDS = 10, 3


def unseen_errors(state: State) -> Errors:
    """The errors at the kept rows' fit or, if that has learned labels by heart, out of fold."""
    errors, problem, kept = state.errors, state.problem, state.ledger.kept
    is_wide = _ROWS_PER_COLUMN * state.space.points.shape[1] > kept.sum()
    if errors.fit.logits is None or problem.max_fits is not None or not is_wide:
        return errors
    folds, logits = state.space.deal(_FOLDS), errors.fit.logits.copy()
    # A model that lacked a class would have no output for it.
    folds[np.bincount(problem.codes, kept)[problem.codes] < MIN_ROWS] = -1
    try:
        for fold in np.unique(folds[kept & (folds >= 0)]):
            held = kept & (folds == fold)
            logits[held] = state.fit(kept & ~held).fit.logits[held]  # type: ignore[index]
    except FitRefused:
        return errors
    fit = Fit(None, errors.fit.gradients, logits=logits)
    return errors_of(fit, problem, kept, kept)


def doubtful_rows(
    state: State, unseen: Errors, second: Floats, has_slices: bool
) -> tuple[Ints, Evidence]:
    """Return the kept rows that fit worst, by the errors ``unseen`` and their second opinion."""
    problem, ledger, kept = state.problem, state.ledger, state.ledger.kept
    if unseen.family == "labels":
        sizes, doubtful = second, second > DOUBTFUL_LABEL
        if unseen.fit.logits is not None and state.opinion.items is None:
            # All of a rare class goes against the odds, so a row must also be odd for its class.
            codes, counts = problem.codes, np.bincount(problem.codes)
            own = softmax(unseen.fit.logits / unseen.unit, axis=1)[np.arange(len(codes)), codes]
            is_odd = own < medians_by(codes, own, len(counts))[codes] / 2
            doubtful &= is_odd | (counts[codes] < MIN_ROWS)
        reason = "Each row's label is unlikely, but may be a hard example."
    else:
        sizes = np.abs(second)
        doubtful = sizes > DOUBTFUL
        for side in (second, -second):
            # A smaller crowd than it takes to remove rows is reason to look at all the unfit ones.
            if crowded_cut(side[ledger.ungrouped], FITS, LONG_TAIL * 2 / 3, 2) < np.inf:
                doubtful |= side > FITS
        reason = "Each row's error is large, but may be the tail of the noise."
    # Hard examples are not to bury a finding, but sources that contradict each other are one.
    share = MOST_REVIEW / (1 + has_slices) if state.opinion.items is None else 1
    room = int(share * len(kept))
    if not has_slices and state.opinion.items is None:
        room = max(room - int(ledger.doubted.sum()), room // 4)
    rows = highest(sizes, doubtful & kept & ~ledger.doubted, max(room, MIN_ROWS))
    # What screening by this model would flag must not pass here.
    yardstick = Yardstick.measure(state.errors.fit, problem.codes, kept)
    screened = yardstick.misfits(state.errors.fit, problem.codes) > yardstick.limit
    return np.union1d(rows, np.flatnonzero(screened)), Evidence("lone", reason)
