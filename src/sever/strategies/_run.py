"""The one way in: check the user's settings, run a strategy, fit the final model."""

import sys
from numbers import Real
from typing import Any

import numpy as np

from sever._common.types import Seed
from sever.problem import Problem
from sever.strategies._base import Contamination, Result, Round, Strategy
from sever.strategies._paper import PaperFilter
from sever.strategies._strict import remove_doubts
from sever.strategies._yardstick import Yardstick
from sever.strategies.adaptive import Adaptive

_NAMED: dict[str, type[Strategy]] = {"adaptive": Adaptive, "paper": PaperFilter}


def resolve(strategy: str | Strategy, contamination: Any) -> Strategy:
    """Return the strategy as an object, or raise if it or ``contamination`` is not valid."""
    is_share = isinstance(contamination, Real) and 0 < float(contamination) < 0.5
    if not is_share and not (isinstance(contamination, str) and contamination == "auto"):
        raise ValueError(
            "contamination must be 'auto' or a share of the rows above 0 and below 0.5, such as "
            f"0.05 for 5%; got {contamination!r}."
        )
    if isinstance(strategy, Strategy):
        return strategy
    if isinstance(strategy, str) and strategy in _NAMED:
        return _NAMED[strategy]()
    raise ValueError(
        f"strategy must be 'adaptive', 'paper' or a sever.strategies object; got {strategy!r}."
    )


def run(
    problem: Problem,
    *,
    contamination: Contamination = "auto",
    strategy: str | Strategy = "adaptive",
    strict: bool = False,
    random_state: Seed = None,
    verbose: bool = False,
) -> Result:
    """Choose the rows to keep, and fit the model on them.

    Parameters
    ----------
    problem : Problem
    contamination, strategy, strict, random_state, verbose
        As for :class:`sever.SeverRegressor`.

    Returns
    -------
    Result
    """

    def progress(done: Round) -> None:
        if verbose:
            print(
                f"[Sever] {done.step}: {done.n_removed} out, {done.n_restored} back in, "
                f"{done.n_kept} of {problem.n_samples} rows kept",
                file=sys.stderr,
            )

    rng = np.random.default_rng(random_state)
    chosen = resolve(strategy, contamination)
    result = chosen.select(problem, contamination, rng, progress)
    if strict and result.review_mask.any():
        result.history.append(remove_doubts(result, problem, contamination))
        progress(result.history[-1])
    kept = result.inlier_mask
    result.model = problem.model(kept)
    # Only the default strategy vouches for the rows that it says nothing of.
    passed = kept & ~result.review_mask & ~problem.trusted if isinstance(chosen, Adaptive) else None
    result._yardstick = Yardstick.measure(problem.recent(kept), problem.codes, kept, passed)
    return result
