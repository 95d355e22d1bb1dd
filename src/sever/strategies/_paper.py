"""The practical filter that all the paper's experiments use."""

import warnings
from dataclasses import replace
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from sever._common.types import Floats
from sever.gradients import Centered, Gradients
from sever.problem import Fit, Problem
from sever.scores import Score
from sever.strategies._base import Contamination, SeverWarning
from sever.strategies._filter import Filter, MeanProblem, quick_spectral


class PaperFilter(Filter):
    """Remove a fixed share of the highest scores, refit, and repeat a fixed number of times.

    It removes its quota whatever the data. With ``contamination`` at ``eps``, a round takes
    ``eps / 2`` of the rows in regression. In classification it takes ``eps / n_rounds`` times
    ``n / (rows in the smallest class)`` of each class, since all the bad rows may be in that one.
    A class keeps at least half of its rows.

    Parameters
    ----------
    n_rounds : int, optional
        By default 4 for regression and 2 for classification.
    score : callable, optional
        A function from :mod:`sever.scores`, or one like them. By default the spectral score.
    center : bool
        In regression, measure the features from their robust mean. Without this, an offset in
        the features dominates the top direction.
    """

    def __init__(
        self, *, n_rounds: int | None = None, score: Score | None = None, center: bool = True
    ) -> None:
        self.n_rounds = n_rounds
        self.score = score
        self.center = center

    def _max_rounds(self, problem: Problem) -> int:
        if self.n_rounds is None:
            return 4 if problem.classes is None else 2
        return int(check_scalar(self.n_rounds, "n_rounds", Integral, min_val=1))

    def _count(
        self,
        problem: Problem,
        contamination: Contamination,
        scores: Floats,
        weights: Floats,
        rng: np.random.Generator,
    ) -> int:
        share = float(contamination) / 2
        if problem.classes is not None:
            imbalance = problem.n_samples / np.bincount(problem.codes).min()
            share = imbalance * float(contamination) / self._max_rounds(problem)
        return round(min(share, 1) * len(scores))

    def _scorer(
        self, problem: Problem, contamination: Contamination, rng: np.random.Generator
    ) -> Score:
        if contamination == "auto":
            raise ValueError(
                "The paper's filter must be told the share of bad rows. Pass a number such as "
                "contamination=0.05, or use strategy='adaptive', which finds it."
            )
        score = quick_spectral if self.score is None else self.score
        if not callable(score):
            raise TypeError(f"score must be a function, such as sever.scores.loss; got {score!r}.")
        if not self.center or problem.classes is not None:
            return score
        return _RobustlyCentered(score, problem, contamination)


class _RobustlyCentered:
    """A score applied after moving the features' robust mean to the origin."""

    def __init__(self, score: Score, problem: Problem, contamination: float) -> None:
        self._score = score
        self._problem = problem
        self._contamination = contamination
        self._features: Gradients | None = None
        self._center: Floats = np.zeros(0)

    def __call__(self, fit: Fit, weights: Floats, rng: np.random.Generator) -> Floats:
        features, deltas = fit.features, fit.deltas
        if features is None or deltas is None:
            return self._score(fit, weights, rng)
        # Only one linear map with an intercept is the same model after its inputs are shifted.
        if fit.gradients.shape[1] != deltas.shape[1] * (features.shape[1] + 1):
            return self._score(fit, weights, rng)
        if not self._has_seen(features):
            self._features, self._center = features, self._robust_mean(features, rng)
        moved = Fit.from_deltas(fit.model, Centered(features, self._center), deltas)
        return self._score(
            replace(fit, gradients=moved.gradients, features=moved.features), weights, rng
        )

    def _has_seen(self, features: Gradients) -> bool:
        """Whether these are the last round's features, which a refit may have wrapped anew."""
        seen, weights = self._features, self._problem.weights
        if seen is None or seen is features:
            return seen is features
        return np.array_equal(seen.mean(weights), features.mean(weights))

    def _robust_mean(self, features: Gradients, rng: np.random.Generator) -> Floats:
        rows = MeanProblem(features, self._problem.weights, self._problem.trusted)
        with warnings.catch_warnings():
            # The filter proper has the same quota, and warns about it once.
            warnings.simplefilter("ignore", SeverWarning)
            found = PaperFilter().select(rows, self._contamination, rng, lambda _: None)
        return rows.model(found.inlier_mask)
