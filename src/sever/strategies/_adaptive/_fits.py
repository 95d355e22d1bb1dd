"""The fits of one run, within the number that the problem can afford."""

from dataclasses import replace

import numpy as np

from sever._common.types import Mask
from sever.problem import Problem
from sever.strategies._adaptive._geometry import Geometry
from sever.strategies._adaptive._ledger import Ledger
from sever.strategies._adaptive._reading import Reading, read
from sever.strategies._yardstick import noise_level


class Fits:
    """Fits on some rows, read on the scale of the rows that the ledger keeps.

    Attributes
    ----------
    are_dear : bool
        Whether the problem limits its full fits. Past the limit, its stand-in is used.
    n_left : int
        The full fits to spare where they are dear. One more is held back for the final model.
    silent : ndarray of bool
        Rows with gross errors, which no fit learns from even while they are kept.
    """

    def __init__(self, problem: Problem, ledger: Ledger) -> None:
        self._problem, self._ledger = problem, ledger
        self.are_dear = problem.max_fits is not None
        self.n_left = (problem.max_fits or 1) - 1
        self.silent = np.zeros(problem.n_samples, dtype=bool)

    def read(self, rows: Mask) -> Reading:
        self.n_left -= 1
        fit_on = self._problem.fit if self.n_left >= 0 else self._problem.trial
        return read(fit_on(rows & ~self.silent), self._problem, rows, self._ledger.kept)

    def read_held_out(self, rest: Mask, before: Reading, geometry: Geometry) -> Reading:
        """Fit on ``rest``, with a scale that is fair to the rows left out."""
        if before.fit.residuals is None or 2 * geometry.points.shape[1] < rest.sum():
            return self.read(rest)
        # A model with this many columns fits its own rows far better than any that it has not seen.
        shuffled = geometry.sample[geometry.order]
        controls = shuffled[rest[shuffled]][::8]
        reading = self.read(rest & ~np.isin(np.arange(len(rest)), controls))
        return replace(reading, unit=max(reading.unit, noise_level(abs(reading.errors[controls]))))
