"""What a strategy is, and what it returns."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from sever._common.types import Floats, Ints, Mask
from sever.clues import Mark
from sever.problem import Problem
from sever.strategies._yardstick import Yardstick

Contamination: TypeAlias = float | Literal["auto"]


class SeverWarning(UserWarning):
    """A limit, and not the data, decided how many rows were removed."""


@dataclass(frozen=True)
class Round:
    """One round of a strategy.

    Attributes
    ----------
    step : str
        What the round did.
    n_kept : int
        The rows kept after it.
    n_removed, n_restored : int
        The rows that it took out, and those that it let back in.
    """

    step: str
    n_kept: int
    n_removed: int
    n_restored: int = 0


@dataclass(frozen=True)
class Evidence:
    """Why one group of rows was removed, or is for review.

    Attributes
    ----------
    kind : str
        ``"group"`` for rows that act together, ``"lone"`` for rows that are each implausible,
        ``"source"`` for rows of a source that stands out, ``"slice"`` for rows that share a phrase,
        a value or a stretch of the table, ``"extreme"`` for values too large to fit, ``"excluded"``
        for rows that the caller ruled out, or ``"quota"`` for a filter's top scores.
    reason : str
        One sentence for people.
    figures : mapping of str to float
        The measurements behind it.
    marks : tuple of Mark
        For a source or a slice, what all its rows have.
    """

    kind: str
    reason: str
    figures: Mapping[str, float] = field(default_factory=dict)
    marks: tuple[Mark, ...] = ()


@dataclass(eq=False)
class Result:
    """Which rows were kept and why, and the model fitted on them.

    Attributes
    ----------
    inlier_mask : ndarray of bool
        True for each kept row.
    outlier_scores : ndarray of float
        A score for every row; higher is more suspect.
    outlier_groups : ndarray of int
        Each removed row's position in ``evidence``, and -1 for kept rows.
    evidence : list of Evidence
    history : list of Round
    termination_condition : str
        Why the strategy stopped: ``"converged"``, ``"max_rounds"`` or ``"cap"``.
    model : object
        Fitted on exactly the kept rows. A strategy leaves this to its caller.
    review_groups : ndarray of int
        For each kept row that deserves a look, its position in ``review_evidence``; otherwise -1.
    review_evidence : list of Evidence
    """

    inlier_mask: Mask
    outlier_scores: Floats = field(repr=False)
    outlier_groups: Ints = field(repr=False)
    evidence: list[Evidence]
    history: list[Round] = field(repr=False)
    termination_condition: str
    model: Any = None
    _yardstick: Yardstick | None = field(default=None, repr=False)
    review_groups: Ints = field(default_factory=lambda: np.zeros(0, int), repr=False, kw_only=True)
    review_evidence: list[Evidence] = field(default_factory=list, kw_only=True)

    def __post_init__(self) -> None:
        if not len(self.review_groups):
            self.review_groups = np.full(len(self.inlier_mask), -1)

    @property
    def review_mask(self) -> Mask:
        """True for each kept row that deserves a look."""
        return self.review_groups >= 0


Progress: TypeAlias = Callable[[Round], None]


class Strategy(BaseEstimator, ABC):
    """A rule for which rows go. Subclass it and write :meth:`select` to add your own.

    Settings are stored by ``__init__`` as in scikit-learn, so a search can reach them as
    ``strategy__name``.
    """

    @abstractmethod
    def select(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Result:
        """Choose the rows to keep, calling ``progress`` after each round.

        Trusted rows must stay, and no class may be emptied.
        """


def removal_cap(contamination: Contamination, n_samples: int) -> int:
    """The most rows that may be bad: the given share, or a quarter under ``"auto"``."""
    return int((0.25 if contamination == "auto" else contamination) * n_samples + 1e-9)


def class_floor(size: int) -> int:
    """The fewest rows that a class of this size keeps: half, and all of up to three."""
    return max((size + 1) // 2, min(size, 3))


def highest(scores: Floats, among: Mask, count: int) -> Ints:
    """The positions of the ``count`` highest scores in ``among``; the earlier row wins a tie."""
    rows = np.flatnonzero(among)
    if 0 < count < len(rows):
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    return rows[np.argsort(-scores[rows], kind="stable")[: max(count, 0)]]


def warn_floor(problem: Problem, codes: set[int]) -> None:
    """Say which classes would have lost more rows but for their floor."""
    if problem.classes is None:
        subject = "The filter would have left too few rows"
    else:
        names = ", ".join(repr(name) for name in problem.classes[sorted(codes)].tolist())
        subject = f"Class {names} would have been left with too few rows"
    warnings.warn(
        f"{subject}, so removal stopped at half of them (and at least three are kept). "
        "Check these rows, or lower `contamination`.",
        SeverWarning,
        stacklevel=2,
    )
