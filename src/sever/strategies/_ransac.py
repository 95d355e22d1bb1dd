"""The paper's one baseline that is not a filter."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from sever import scores as scoring
from sever._common.types import Mask
from sever.problem import Fit, Problem
from sever.strategies._base import Contamination, Evidence, Progress, Result, Round, Strategy


class Ransac(Strategy):
    """Fit on random subsamples, and keep the one whose model is best.

    This is a baseline to compare with. With many features every usable subsample holds bad rows,
    and the rows that it leaves out are not suspects. It ignores ``contamination``.

    Parameters
    ----------
    n_trials : int
    subsample : float in (0, 1]
        The share of each class in a trial. Trusted rows are in every trial.
    error : callable, optional
        ``error(model)`` ranks the trials, lowest first; in a pipeline, the model is the last step.
        The paper uses the test error. By default, the mean of the lower three quarters of all
        rows' losses, or of their gradients' norms if the learner has no losses.
    """

    def __init__(
        self,
        *,
        n_trials: int = 20,
        subsample: float = 0.5,
        error: Callable[[Any], float] | None = None,
    ) -> None:
        self.n_trials = n_trials
        self.subsample = subsample
        self.error = error

    def select(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Result:
        check_scalar(self.n_trials, "n_trials", Integral, min_val=1)
        check_scalar(
            self.subsample, "subsample", Real, min_val=0, max_val=1, include_boundaries="right"
        )
        best: tuple[float, Mask, Fit] | None = None
        history = []
        for _ in range(self.n_trials):
            mask = self._draw(problem, rng)
            fit = problem.fit(mask)
            if self.error is None:
                misfits = np.sort(_misfits(fit, problem, rng))
                error = float(misfits[: len(misfits) - len(misfits) // 4].mean())
            else:
                error = self.error(fit.model)
            if best is None or error < best[0]:
                best = error, mask, fit
            history.append(Round("subsample", int(mask.sum()), int((~mask).sum())))
            progress(history[-1])

        assert best is not None
        error, mask, fit = best
        reason = "These rows were not drawn in the best random subsample."
        evidence = [] if mask.all() else [Evidence("quota", reason, {"error": error})]
        scores = _misfits(fit, problem, rng)
        return Result(mask, scores, np.where(mask, -1, 0), evidence, history, "max_rounds")

    def _draw(self, problem: Problem, rng: np.random.Generator) -> Mask:
        mask = problem.trusted.copy()
        for rows in problem.class_rows():
            size = max(round(self.subsample * len(rows)), min(len(rows), 3))
            mask[rng.choice(rows, size, replace=False)] = True
        return mask


def _misfits(fit: Fit, problem: Problem, rng: np.random.Generator) -> np.ndarray:
    score = scoring.gradient if fit.losses is None else scoring.loss
    return score(fit, problem.weights, rng)
