"""A scikit-learn estimator and its data as a Problem."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sever._typing import Floats, Mask
from sever.learners._registry import describe
from sever.learners._training import Training, unwrap
from sever.problem import Fit, Problem


class EstimatorProblem(Problem):
    """Refits the learner at the heart of an estimator, on the features of the first fit."""

    def __init__(
        self, training: Training, weights: Floats | None = None, trusted: Mask | None = None
    ) -> None:
        n = len(training.y)
        labels = np.asarray(training.y) if is_classifier(training.estimator) else None
        super().__init__(n, labels=labels, weights=weights, trusted=trusted)
        self._whole = training
        self._first = training.fit(np.ones(n, dtype=bool))
        self._first_learner, self._inner = unwrap(self._first, training)

    def solve(self, mask: Mask) -> Fit:
        learner = self._first_learner if mask.all() else self._inner.fit(mask)
        return describe(learner, self._inner.X, self._inner.y)

    def model(self, mask: Mask) -> Any:
        if mask.all():
            return self._first
        return super().model(mask) if self._inner is self._whole else self._whole.fit(mask)
