"""The order of work: gross errors, groups, single rows, the check, sources, and then the doubts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sever.problem import Problem
from sever.strategies._base import Contamination, Progress, Result, Strategy
from sever.strategies.adaptive._check import check
from sever.strategies.adaptive._judge import guilt
from sever.strategies.adaptive._review import doubtful_rows, unseen_errors
from sever.strategies.adaptive._singles import choose_singles
from sever.strategies.adaptive._sources import hear_sources
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._trial import Trials
from sever.strategies.adaptive.doubts import doubts


class Adaptive(Strategy):
    """Remove only rows against which there is evidence. This is ``strategy="adaptive"``.

    Groups of rows that are nearly copies, lie apart, share a value or pull the same way are each
    tried by a fit without them. They go if that model and a flexible second one contradict them,
    and they did the other rows harm. Single rows go whose error is beyond the tail of the rest, and
    so do the worst rows of a source that stands out. What may as well be true is put up for review.

    Parameters
    ----------
    max_rounds : int, default=4
        The most times that each search is repeated. It is repeated only while it finds bad rows.
    """

    _judge = staticmethod(guilt)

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
        state = State(problem, contamination, rng, progress)
        ledger, trials = state.ledger, Trials(state, self._judge)
        if state.errors.family == "targets":
            # One gross error can outvote a whole category.
            choose_singles(state, gross_only=True)
        settled = self._repeat(trials.round)
        state.look_again()
        self._repeat(partial(choose_singles, state), dear=problem.max_fits is not None)
        doubted = trials.doubted()
        doubted = check(state, doubted) + doubted

        unseen = unseen_errors(state)
        second = state.opinion.errors(unseen, ledger.ungrouped)
        if problem.sources:
            doubted = hear_sources(state, second) + doubted
        doubted = [*doubts(state, second), *doubted]
        for rows, evidence in doubted:
            ledger.doubt(rows, evidence)
        has_slices = any(evidence.kind == "slice" for _, evidence in doubted)
        ledger.doubt(*doubtful_rows(state, unseen, second, has_slices))
        return ledger.close(second if unseen.family == "labels" else np.abs(second), settled)

    def _repeat(self, step: Callable[[], bool], dear: bool = False) -> bool:
        """Run a step until it changes nothing, and say whether that point was reached."""
        return not all(step() for _ in range(min(self.max_rounds, 2) if dear else self.max_rounds))
