"""A source that differs from the others on a figure that they report alike, to the last digit.

A model's noise can be far wider than such a slip, and so cannot show it.
"""

from collections.abc import Iterator

import numpy as np

from sever._common.types import Floats, Ints
from sever.strategies._base import Evidence
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._thresholds import GROSS


def search(state: State, errors: Floats) -> Iterator[tuple[Ints, Evidence]]:
    items, targets = state.opinion.items, state.errors.fit.targets
    if items is None or targets is None or targets.shape[1] > 1:
        return
    _, values, uses = np.unique(targets[:, 0], return_inverse=True, return_counts=True)
    _, answers, votes = np.unique(
        items * len(uses) + values, return_inverse=True, return_counts=True
    )
    sizes = np.bincount(items)
    agreement = votes @ (votes - 1) / max(int(sizes @ (sizes - 1)), 1)
    # Ratings on a short scale agree by chance, and differ by right.
    if agreement > GROSS * np.sum((uses / len(values)) ** 2):
        most = np.zeros(len(sizes), dtype=int)
        np.maximum.at(most, items, votes[answers])
        reason = "Each row's target differs from what more sources report for the same features."
        yield np.flatnonzero(votes[answers] < most[items]), Evidence("lone", reason)
