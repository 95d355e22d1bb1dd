"""A linear learner and rows on Dask's workers as a Problem."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sever._common.types import Floats, Mask
from sever.dask._cells import BlockCells
from sever.dask._training import BlockTraining
from sever.learners import Rescaler, scalers_in
from sever.problem import Fit, Problem
from sever.solvers import SumsLearner


class BlockProblem(Problem):
    """Fits from per-block sums.

    As in memory, the rounds keep the first fit's features until their units go stale, and the final
    model has its own.
    """

    gradient_kind = "exact"

    def __init__(self, training: BlockTraining, weights: Floats | None, trusted: Mask) -> None:
        labels = training.y if is_classifier(training.estimator) else None
        super().__init__(len(training.y), labels=labels, weights=weights, trusted=trusted)
        self.cells = BlockCells(training.X)
        self._training, self._features = training, training.features()
        build = partial(training.sums, self._features)
        self._sums: SumsLearner | Rescaler[SumsLearner]
        if scalers := scalers_in(self._features.step):
            eps = float(np.finfo(self._features.table.dtype).eps)
            self._sums = Rescaler(self._features.blocks(), scalers, build, eps)
        else:
            self._sums = build()

    def solve(self, mask: Mask) -> Fit:
        return (self._sums.on(mask) if isinstance(self._sums, Rescaler) else self._sums).fit(mask)

    def model(self, mask: Mask) -> Any:
        if self._features.step is None or mask.all():
            return self._training.assembled(self._features, super().model(mask))
        return self._training.fit(mask)
