"""The account of which rows are out or for review and why, within the cap and the class floors."""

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
from sever.strategies.adaptive._candidate import MIN_ROWS


class Ledger:
    """Each row's entry in a list of evidence, or -1."""

    def __init__(self, problem: Problem, contamination: Contamination, progress: Progress) -> None:
        self._problem, self._contamination, self._progress = problem, contamination, progress
        screened = problem.n_screened
        self._cap = max(removal_cap(contamination, problem.n_samples + screened) - screened, 0)
        self._floors = np.array([class_floor(size) for size in np.bincount(problem.codes)])
        self._removed, self._doubted = np.full((2, problem.n_samples), -1, dtype=np.int32)
        self._evidence: list[Evidence] = []
        self._history: list[Round] = []
        self._logged = self.kept
        self._capped = False
        self._floored: set[int] = set()

    @property
    def kept(self) -> Mask:
        return self._removed < 0

    @property
    def ungrouped(self) -> Mask:
        """The rows that are kept, or are out on their own account, which is never final."""
        return np.array([*(why.kind == "lone" for why in self._evidence), True])[self._removed]

    @property
    def doubted(self) -> Mask:
        return (self._doubted >= 0) & self.kept

    @property
    def is_full(self) -> bool:
        """Whether the cap has stopped a removal, and still would."""
        return self._capped and int(np.sum(~self.kept)) >= self._cap

    def spare(self, kept: Mask) -> Ints:
        """How many more rows each class may lose."""
        return np.bincount(self._problem.codes[kept], minlength=len(self._floors)) - self._floors

    def can_lose(self, rows: Mask, freely: bool = False) -> bool:
        """Whether each class would keep its floor without these rows or, if ``freely``, a few."""
        spare = self.spare(self.kept & ~rows)
        return bool(np.all(spare >= freely * np.minimum(2 * MIN_ROWS - self._floors, 0)))

    def remove(self, rows: Ints, misfits: Floats, evidence: Evidence) -> None:
        """Take out as many of these rows as the limits allow, the worst first.

        A trusted row can be out on its own account until the end, lest it make others look bad.
        """
        rows = rows[
            self.ungrouped[rows] & ~(self._problem.trusted[rows] & (evidence.kind != "lone"))
        ]
        self.restore(rows)
        rows = rows[np.argsort(-misfits[rows], kind="stable")]
        spare, codes = self.spare(self.kept), self._problem.codes
        for code in np.flatnonzero(np.bincount(codes[rows], minlength=len(spare)) > spare):
            # A class of a few rows has none to spare, and is no news.
            self._floored |= {int(code)} if self._floors[code] > 3 else set()
            rows = np.delete(rows, np.flatnonzero(codes[rows] == code)[spare[code] :])
        room = self._cap - int(np.sum(~self.kept))
        self._capped |= len(rows) > room
        self._removed[rows[:room]] = len(self._evidence)
        self._evidence.append(evidence)

    def restore(self, rows: Ints | Mask) -> None:
        """Let these rows back in."""
        self._removed[rows] = -1

    def doubt(self, rows: Ints, evidence: Evidence) -> None:
        """Put these rows up for review. If it has marks, it also names those that are out alone."""
        self._doubted[rows[self._doubted[rows] < 0]] = len(self._evidence)
        if evidence.marks:
            self._removed[rows[(self.ungrouped & ~self.kept)[rows]]] = len(self._evidence)
        self._evidence.append(evidence)

    def groups(self) -> list[tuple[Ints, Evidence]]:
        """Return the rows and evidence of each removed group."""
        entries = np.unique(self._removed[~self.kept])
        return [(np.flatnonzero(self._removed == i), self._evidence[i]) for i in entries]

    def log(self, step: str) -> None:
        """Close a round."""
        kept, before = self.kept, self._logged
        out, back = int((before & ~kept).sum()), int((kept & ~before).sum())
        self._history.append(Round(step, int(kept.sum()), out, back))
        self._logged = kept
        self._progress(self._history[-1])

    def close(self, misfits: Floats, settled: bool) -> Result:
        """Warn of any limit that was met, and return the result."""
        if not self.kept[self._problem.trusted].all():
            self.restore(self._problem.trusted)
            self.log("trusted rows")
        kept = self.kept
        if self._floored:
            warn_floor(self._problem, self._floored)
        if self.is_full:
            warnings.warn(
                f"More rows look bad than contamination={self._contamination!r} allows, so removal "
                f"stopped at {self._cap + self._problem.n_screened}. Check the data, or raise "
                "`contamination`.",
                SeverWarning,
                stacklevel=2,
            )
        self._doubted[~kept | self._problem.trusted] = -1
        # A member of a group is suspect for its company, however well it fits.
        high, highest = np.quantile(misfits[kept], [0.95, 0.99])
        scores = np.maximum(
            misfits, np.select([~kept, self._doubted >= 0], [highest, high], -np.inf)
        )
        condition = "cap" if self.is_full else "converged" if settled else "max_rounds"
        (groups, why), (doubts, why_doubted) = map(self._numbered, (self._removed, self._doubted))
        found = kept, scores, groups, why, self._history, condition
        return Result(*found, review_groups=doubts, review_evidence=why_doubted)

    def _numbered(self, entries: Ints) -> tuple[Ints, list[Evidence]]:
        """Number the groups that have rows, the largest first."""
        used, sizes = np.unique(entries[entries >= 0], return_counts=True)
        used = used[np.argsort(-sizes, kind="stable")]
        numbers = np.full(len(self._evidence) + 1, -1)
        numbers[used] = np.arange(len(used))
        return numbers[entries], [self._evidence[entry] for entry in used]
