"""Telling rows that lie beyond a tail from the tail itself."""

import numpy as np

from sever._common.types import Floats


def crowded_cut(sizes: Floats, least: float, tail: float, deviations: float) -> float:
    """The cut above ``least`` beyond which sizes most outnumber what a long tail would have.

    A tail has the share ``tail`` of the sizes in the octave below a cut beyond it. The sizes must
    be twice that many, and more by ``deviations`` of chance. If none are, the cut is infinite.
    """
    ranked = np.sort(sizes[sizes > least / 2])
    first = np.flatnonzero(ranked > least)
    if not first.size:
        return np.inf
    beyond = len(ranked) - first
    excess = beyond - 2 * tail * (first - np.searchsorted(ranked, ranked[first] / 2))
    excess[excess <= deviations * np.sqrt(beyond)] = 0
    return float(ranked[first[excess.argmax()]]) if excess.any() else np.inf
