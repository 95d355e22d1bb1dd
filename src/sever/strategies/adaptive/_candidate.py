"""A group of rows that a search proposes."""

from dataclasses import dataclass

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.clues import Mark

MIN_ROWS = 4


@dataclass(frozen=True, eq=False)
class Candidate:
    """Rows that may be acting together.

    Attributes
    ----------
    rows : ndarray of int
        Increasing positions.
    search : str
        The name of the search that found them.
    shape : str
        What they have in common, as the start of a sentence.
    overlap : float
        From 0 for a group that stands clear of the other rows, to 1 for one that fades into them.
    is_closed : bool
        Whether the rows were picked by their features alone. Their errors are then fair evidence,
        and they stand or fall together.
    is_repeated : bool
        Whether they were picked for repeating a row or a value.
    marks : tuple of Mark
    leverage : float
        How many ordinary rows each of them counts for.
    """

    rows: Ints
    search: str
    shape: str
    overlap: float
    is_closed: bool = False
    is_repeated: bool = False
    marks: tuple[Mark, ...] = ()
    leverage: float = 1.0

    def resembles(self, other: "Candidate") -> bool:
        """Whether the same search found both, with nearly the same rows."""
        most = 0.8 * max(len(self.rows), len(other.rows))
        return self.search == other.search and np.isin(self.rows, other.rows).sum() > most


def overlap(along: Floats, inside: Mask, base: float | None = None) -> float:
    """How far the nearest outsiders come towards a group, from ``base`` or the outsiders' mean."""
    others = along[~inside]
    if not others.size or not inside.any():
        return 1.0
    base = others.mean() if base is None else base
    rank = len(others) - 1 - min(inside.sum() // 2, len(others) // 8)
    near, level = np.partition(others, rank)[rank] - base, along[inside].mean() - base
    return float(max(near, 0) / level) if level > max(near, 0) else 1.0
