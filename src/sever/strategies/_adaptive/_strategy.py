"""The order of work: groups of each shape, an appeal, and then single rows."""

from collections.abc import Callable

import numpy as np

from sever.problem import Problem
from sever.strategies._adaptive._aligned import aligned_groups
from sever.strategies._adaptive._far import far_groups
from sever.strategies._adaptive._inquiry import Inquiry, Search
from sever.strategies._adaptive._split import split_groups
from sever.strategies._adaptive._tight import tight_groups
from sever.strategies._base import Contamination, Progress, Result, Strategy

# The more distinctive shapes come first, because honest rows look guilty at a fit that is bent.
_SEARCHES: dict[str, list[Search]] = {
    "tight groups": [tight_groups],
    "far groups": [far_groups],
    "split groups": [split_groups],
    "aligned groups": [aligned_groups],
}
_ALL_AT_ONCE = {"groups": [search for some in _SEARCHES.values() for search in some]}


class Adaptive(Strategy):
    """Remove only rows against which there is evidence. This is ``strategy="adaptive"``.

    Groups of rows that are nearly copies, lie apart, or pull the same way are each tried by a fit
    without them, and go if that model contradicts them and they did the other rows harm. Then
    single rows go whose error is beyond the tail of the rest.

    Parameters
    ----------
    max_rounds : int, default=4
        The most times that each search is repeated. It is repeated only while it finds bad rows.
    """

    def __init__(self, max_rounds: int = 4) -> None:
        self.max_rounds = max_rounds

    def select(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Result:
        if not isinstance(self.max_rounds, int | np.integer) or self.max_rounds < 1:
            raise ValueError(f"max_rounds must be a positive integer, got {self.max_rounds!r}.")
        inquiry = Inquiry(problem, contamination, rng, progress)
        inquiry.silence_gross_targets()
        steps = _ALL_AT_ONCE if problem.max_fits else _SEARCHES
        settled = []
        for step in steps.items():
            settled.append(self._repeat(inquiry.try_groups, *step))
            inquiry.remove_silenced()
        if inquiry.hear_appeals() and inquiry.try_groups("aligned groups", [aligned_groups]):
            # Rows that came back had been hidden from the later searches.
            inquiry.hear_appeals()
        self._repeat(inquiry.try_rows)
        for _ in range(self.max_rounds):
            if not inquiry.try_trim():
                break
            self._repeat(inquiry.try_rows)
        return inquiry.close(all(settled))

    def _repeat(self, step: Callable[..., bool], *arguments: object) -> bool:
        """Run a step until it changes nothing, and say whether that point was reached."""
        return not all(step(*arguments) for _ in range(self.max_rounds))
