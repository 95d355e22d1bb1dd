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


def usual_deviation(deviations: Floats) -> float:
    """A column's ordinary distance from its median, also where most values are the median."""
    nonzero = deviations[deviations > 0]
    if not nonzero.size:
        return np.inf
    ranked, zeros = np.sort(nonzero), len(deviations) - len(nonzero)
    usual = float(ranked[max(int(0.8 * (len(deviations) - 1)) - zeros, len(ranked) // 10)])
    if len(nonzero) >= zeros:
        return usual
    # An indicator's value is ordinary, however small the other deviations are.
    values, counts = np.unique(nonzero, return_counts=True)
    # Counts and amounts repeat several values, of which the commonest may be a placeholder.
    is_indicator = np.count_nonzero(counts > 1) == 1 or counts.max() > len(nonzero) / 5
    return max(usual, float(values[counts.argmax()] / 3)) if is_indicator else usual
