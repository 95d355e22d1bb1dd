"""Rows that share an oddly common target, as a placeholder or an attacker's goal is."""

import numpy as np

from sever.strategies.adaptive._candidate import MIN_ROWS, Candidate
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._space import Space

_MAX_OVERLAP = 0.25


def search(space: Space, errors: Errors) -> list[Candidate]:
    if errors.family != "targets" or errors.fit.targets is None:
        return []
    y, found = errors.fit.targets[:, 0], []
    values, counts = np.unique(y[space.sample], return_counts=True)
    # Round numbers are common too, but they lie all over the range and not at its ends.
    for end, inward in ((0, counts[1:]), (-1, counts[:-1][::-1])):
        if 2 * MIN_ROWS <= counts[end] <= space.largest * counts.sum():
            blur = inward[:MIN_ROWS].mean() / counts[end]
            if blur < _MAX_OVERLAP:
                rows = np.flatnonzero(space.among & (y == values[end]))
                shape = "These rows all have the same extreme target"
                found.append(Candidate(rows, "targets", shape, blur))
    return found
