"""The account of which rows are out and why, kept within the cap and the class floors."""

import warnings

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.problem import Problem
from sever.strategies._base import (
    Contamination,
    Evidence,
    Progress,
    Result,
    Round,
    SeverWarning,
    class_floor,
    removal_cap,
    warn_floor,
)


class Ledger:
    """Removed groups, in the order of their removal."""

    def __init__(self, problem: Problem, contamination: Contamination, progress: Progress) -> None:
        self._problem, self._contamination, self._progress = problem, contamination, progress
        screened = problem.n_screened
        self._cap = max(removal_cap(contamination, problem.n_samples + screened) - screened, 0)
        self._floors = np.array([class_floor(size) for size in np.bincount(problem.codes)])
        self._groups = np.full(problem.n_samples, -1)
        self._evidence: list[Evidence] = []
        self._history: list[Round] = []
        self._logged = self.kept
        self._capped = False
        self._floored: set[int] = set()

    @property
    def kept(self) -> Mask:
        return self._groups < 0

    @property
    def is_full(self) -> bool:
        """Whether the cap has already stopped a removal."""
        return self._capped

    def spare(self, kept: Mask) -> Ints:
        """How many more rows each class may lose."""
        return np.bincount(self._problem.codes[kept], minlength=len(self._floors)) - self._floors

    def remove(self, rows: Ints, misfits: Floats, evidence: Evidence) -> None:
        """Take out as many of these rows as the limits allow, the worst first."""
        rows = rows[self.kept[rows] & ~self._problem.trusted[rows]]
        rows = rows[np.argsort(-misfits[rows], kind="stable")]
        spare, codes = self.spare(self.kept), self._problem.codes
        for code in np.flatnonzero(np.bincount(codes[rows], minlength=len(spare)) > spare):
            rows = np.delete(rows, np.flatnonzero(codes[rows] == code)[spare[code] :])
            self._floored.add(int(code))
        room = self._cap - int((~self.kept).sum())
        self._capped |= len(rows) > room
        if rows[:room].size:
            self._groups[rows[:room]] = len(self._evidence)
            self._evidence.append(evidence)

    def restore(self, rows: Ints) -> None:
        """Let these rows back in."""
        self._groups[rows] = -1

    def reopen(self) -> None:
        """Forget that the cap stopped a removal, if there is room again."""
        self._capped &= int((~self.kept).sum()) == self._cap

    def groups(self, kind: str) -> list[Ints]:
        """Return the rows of each group of this kind."""
        labels = np.unique(self._groups[~self.kept])
        return [np.flatnonzero(self._groups == g) for g in labels if self._evidence[g].kind == kind]

    def merge(self, first: Ints, second: Ints) -> None:
        """Count the second group's rows with the first."""
        self._groups[second] = self._groups[first[0]]

    def log(self, step: str) -> None:
        """Close a round."""
        kept, before = self.kept, self._logged
        out, back = int((before & ~kept).sum()), int((kept & ~before).sum())
        self._history.append(Round(step, int(kept.sum()), out, back))
        self._logged = kept
        self._progress(self._history[-1])

    def close(self, misfits: Floats, settled: bool) -> Result:
        """Warn of any limit that was met, and return the result with the largest group first."""
        kept = self.kept
        if self._floored:
            warn_floor(self._problem, self._floored)
        if self._capped:
            warnings.warn(
                f"More rows look bad than contamination={self._contamination!r} allows, so removal "
                f"stopped at {self._cap + self._problem.n_screened}. Check the data, or raise "
                "`contamination`.",
                SeverWarning,
                stacklevel=2,
            )
        # A member of a group is suspect for its company, however well it fits.
        scores = np.where(kept, misfits, np.maximum(misfits, np.quantile(misfits[kept], 0.99)))
        condition = "cap" if self._capped else "converged" if settled else "max_rounds"
        labels, sizes = np.unique(self._groups[~kept], return_counts=True)
        labels = labels[np.argsort(-sizes, kind="stable")]
        numbers = np.full(len(self._evidence) + 1, -1)
        numbers[labels] = np.arange(len(labels))
        evidence = [self._evidence[label] for label in labels]
        result = Result(kept, scores, numbers[self._groups], evidence, self._history, condition)
        doubtful = kept & ~self._problem.trusted & (misfits > 4.5)
        if doubtful.any():
            result.review_groups[doubtful] = 0
            result.review_evidence = [Evidence("lone", "Each row is far from what is expected.")]
        return result
