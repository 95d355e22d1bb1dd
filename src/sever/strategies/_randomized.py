"""The filter that the paper's theorems are about (Algorithms 1 and 2)."""

import warnings
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar

from sever._common.types import Floats
from sever.problem import Problem
from sever.strategies._base import Contamination, Progress, Result, SeverWarning
from sever.strategies._filter import Filter


class RandomizedFilter(Filter):
    """Remove the rows over a random threshold until the gradients' variance is explained.

    A round stops if the mean score, which is the variance along the top direction, is at most
    ``slack * sigma**2``. Otherwise it draws a threshold uniformly between 0 and the largest score,
    and removes the rows at or over it. Classes are filtered apart, and each keeps at least half of
    its rows. It ignores ``contamination``. The paper's guarantee holds nine times in ten: now and
    then a low threshold takes many good rows.

    Parameters
    ----------
    sigma : float
        A bound on the standard deviation of the good rows' gradients along any direction, the
        intercept's included. If it is too low good rows go, and if too high bad rows stay.
    slack : float, at least 1
        The paper's constant ``c``. It covers the sampling error of the variance.
    max_rounds : int
    """

    def __init__(self, sigma: float, *, slack: float = 2.0, max_rounds: int = 200) -> None:
        self.sigma = sigma
        self.slack = slack
        self.max_rounds = max_rounds

    def select(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Result:
        check_scalar(self.slack, "slack", Real, min_val=1)
        if not (isinstance(self.sigma, Real) and 0 < self.sigma < np.inf):
            raise ValueError(
                "sigma must be a positive number that bounds the good rows' standard deviation "
                f"along any direction; got {self.sigma!r}."
            )
        result = super().select(problem, contamination, rng, progress)
        if result.termination_condition == "max_rounds":
            warnings.warn(
                f"The variance was still above slack * sigma**2 in round {self.max_rounds}. Raise "
                "sigma if the good rows vary more than that, or else max_rounds.",
                SeverWarning,
                stacklevel=2,
            )
        return result

    def _max_rounds(self, problem: Problem) -> int:
        return int(check_scalar(self.max_rounds, "max_rounds", Integral, min_val=1))

    def _count(
        self,
        problem: Problem,
        contamination: Contamination,
        scores: Floats,
        weights: Floats,
        rng: np.random.Generator,
    ) -> int:
        # Algorithm 2 prints "sum of scores <= c sigma", but its proofs need mean and square.
        if np.average(scores, weights=weights) <= self.slack * self.sigma**2:
            return 0
        return int(np.sum(scores >= rng.uniform(0, scores.max())))

    def _at_floor(self, problem: Problem, codes: set[int]) -> None:
        warnings.warn(
            "The filter would have removed over half of the rows (or of a class), and stopped at "
            f"half. If another random_state does the same, sigma={self.sigma:g} is too low.",
            SeverWarning,
            stacklevel=2,
        )
