"""The loop that the paper's filters share: fit, score, drop the top rows, repeat."""

from abc import abstractmethod
from functools import partial

import numpy as np

from sever import scores as scoring
from sever._common.types import Floats, Mask
from sever.gradients import Centered, Gradients
from sever.problem import Fit, Problem
from sever.strategies._base import (
    Contamination,
    Evidence,
    Progress,
    Result,
    Round,
    Strategy,
    class_floor,
    highest,
    warn_floor,
)

# A filter needs a direction of nearly top variance, and not the singular vector to ten digits.
quick_spectral = partial(scoring.spectral, tol=1e-3, max_passes=20)


class Filter(Strategy):
    """A strategy that removes each class's highest scores round by round, and never readmits."""

    @abstractmethod
    def _max_rounds(self, problem: Problem) -> int:
        """The most rounds of removal."""

    @abstractmethod
    def _count(
        self,
        problem: Problem,
        contamination: Contamination,
        scores: Floats,
        weights: Floats,
        rng: np.random.Generator,
    ) -> int:
        """How many of one class's kept rows, with these scores and weights, should go."""

    def _scorer(
        self, problem: Problem, contamination: Contamination, rng: np.random.Generator
    ) -> scoring.Score:
        """The score to use on this problem."""
        return quick_spectral

    def _at_floor(self, problem: Problem, codes: set[int]) -> None:
        """Tell the user that these classes would have lost more rows but for their floor."""
        warn_floor(problem, codes)

    def select(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Result:
        score = self._scorer(problem, contamination, rng)
        n = problem.n_samples
        result = Result(np.ones(n, dtype=bool), np.zeros(n), np.full(n, -1), [], [], "max_rounds")
        kept = result.inlier_mask
        refit = problem.trial if problem.max_fits is None else problem.fit
        floored: set[int] = set()
        for number in range(1, self._max_rounds(problem) + 1):
            scores = scoring.score_by_class(
                score, problem, refit(kept), problem.weights * kept, rng
            )
            # A removed row keeps the score that removed it.
            result.outlier_scores[kept] = scores[kept]
            going = np.zeros(n, dtype=bool)
            for code, rows in enumerate(problem.class_rows()):
                left = rows[kept[rows]]
                count = self._count(
                    problem, contamination, scores[left], problem.weights[left], rng
                )
                open_to_removal = ~problem.trusted[left] & (scores[left] > 0)
                room = len(left) - class_floor(len(rows))
                if min(count, open_to_removal.sum()) > room:
                    floored.add(code)
                going[left[highest(scores[left], open_to_removal, min(count, room))]] = True

            kept[going] = False
            result.history.append(Round("filter", int(kept.sum()), int(going.sum())))
            progress(result.history[-1])
            if not going.any():
                result.termination_condition = "converged"
                break
            result.outlier_groups[going] = len(result.evidence)
            reason = f"These rows had the highest scores in round {number} of the filter."
            result.evidence.append(
                Evidence("quota", reason, {"lowest_score": float(scores[going].min())})
            )
        if floored:
            result.termination_condition = "cap"
            self._at_floor(problem, floored)
        return result


class MeanProblem(Problem):
    """Mean estimation as a learning problem, for filtering rows by themselves.

    The gradient of half the squared distance to the mean is the row, up to sign and a shift, and
    scores ignore both.
    """

    def __init__(
        self, rows: Gradients, weights: Floats | None = None, trusted: Mask | None = None
    ) -> None:
        super().__init__(rows.shape[0], weights=weights, trusted=trusted)
        self._rows = rows

    def solve(self, mask: Mask) -> Fit:
        mean = self._rows.mean(self.weights * mask)
        return Fit(mean, Centered(self._rows, mean), features=self._rows)
