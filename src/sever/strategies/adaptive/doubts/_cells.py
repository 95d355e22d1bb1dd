"""Rows with an absurd number, even if it barely moves their prediction."""

from collections.abc import Iterator

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever._common.words import plain
from sever.strategies._base import Evidence
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._thresholds import ABSURD, CHANCE, GROSS


def search(state: State, errors: Floats) -> Iterator[tuple[Ints, Evidence]]:
    cells, found = state.problem.cells, {}
    for name, values in cells.far_out(GROSS) if cells else ():
        known = np.flatnonzero(np.isfinite(values) & state.ledger.kept)
        if known.size and (absurd := _absurd(values[known] - np.median(values[known]))).any():
            found[name] = known[absurd]
    if found:
        name = plain(next(iter(found))) if len(found) == 1 else None
        where = "" if name is None or name.isdigit() else f" in {name}"
        reason = f"Each row has a number{where} that lies far beyond the rest of its column."
        yield np.unique(np.concatenate(list(found.values()))), Evidence("extreme", reason)


def _absurd(deviations: Floats) -> Mask:
    """Mark the few values beyond a wide gap, on either side, since one may be skewed."""
    absurd, sizes = np.zeros(len(deviations), dtype=bool), np.abs(deviations[deviations != 0])
    # In a column that is mostly zero, the few amounts are no one's norm.
    if len(sizes) < max(len(deviations) / 5, GROSS):
        return absurd
    for side in (deviations, -deviations):
        top = np.sort(side)[::-1][: int(2 * CHANCE * len(sizes)) + 2]
        gaps = (top[:-1] > ABSURD * top[1:]) & (top[:-1] > GROSS * np.median(sizes))
        if gaps.any():
            absurd |= side >= top[np.flatnonzero(gaps)[-1]]
    return absurd
