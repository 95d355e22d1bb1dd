"""One run's state: which rows are out, and the fit on the others."""

from dataclasses import replace

import numpy as np

from sever._common.types import Mask
from sever.problem import FitRefused, Problem
from sever.strategies._base import Contamination, Progress
from sever.strategies._yardstick import noise_level
from sever.strategies.adaptive._errors import Errors, errors_of
from sever.strategies.adaptive._ledger import Ledger
from sever.strategies.adaptive._opinion import Opinion
from sever.strategies.adaptive._space import Space
from sever.strategies.adaptive._thresholds import LARGEST_GROUP


class State:
    """What every step of a run reads and changes.

    Attributes
    ----------
    ledger : Ledger
    plain, errors : Errors
        At the fit on all rows, and at that on the kept ones.
    space, opinion : Space, Opinion
        Of the rows outside any convicted group.
    """

    def __init__(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.problem, self._rng = problem, rng
        self.ledger = Ledger(problem, contamination, progress)
        self._largest = max(LARGEST_GROUP, 0 if contamination == "auto" else contamination)
        # One full fit is held back for the final model.
        self._fits_left = np.inf if problem.max_fits is None else problem.max_fits - 1
        self.plain = self.errors = self.fit(self.ledger.kept)
        self._look()

    def fit(self, rows: Mask) -> Errors:
        """Fit on these rows, by the problem's stand-in once its full fits are spent."""
        self._fits_left -= 1
        fit = (self.problem.fit if self._fits_left >= 0 else self.problem.trial)(rows)
        return errors_of(fit, self.problem, rows, self.ledger.kept)

    def fit_without(self, absent: Mask) -> Errors | None:
        """Fit without these rows, on a scale that is fair to them; None if the learner refuses."""
        rest, space = self.ledger.kept & ~absent, self.space
        controls = np.zeros(0, dtype=int)
        if self.errors.family == "targets" and 2 * space.points.shape[1] > rest.sum():
            # A model with this many columns fits its own rows far better than any others.
            shuffled = space.sample[space.order]
            controls = shuffled[rest[shuffled]][::8]
            rest[controls] = False
        try:
            errors = self.errors if np.array_equal(rest, self.errors.fitted) else self.fit(rest)
        except FitRefused:
            return None
        if controls.size:
            unit = max(errors.unit, noise_level(np.abs(errors.values[controls])))
            return replace(errors, unit=unit)
        return errors

    def settle(self, step: str, *known: Errors) -> bool:
        """End a round with a fit on the kept rows, and say whether these have changed."""
        kept = self.ledger.kept
        changed = not np.array_equal(kept, self.errors.fitted)
        if changed:
            same = [e for e in (*known, self.plain) if np.array_equal(kept, e.fitted)]
            fit = same[0].fit if same else self.fit(kept).fit
            self.errors = errors_of(fit, self.problem, kept, kept)
        self.ledger.log(step)
        return changed

    def look_again(self) -> None:
        """Bring the space up to date with the groups that are out."""
        if not np.array_equal(self.space.among, self.ledger.ungrouped):
            self._look()

    def _look(self) -> None:
        among = self.ledger.ungrouped
        self.space = Space(self.problem, self.errors.fit, among, self._largest, self._rng)
        self.opinion = Opinion(self.space, self.errors)
