"""The order of work: tight groups, far ones, aligned ones, and then single rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sever._typing import Mask
from sever.problem import Problem
from sever.strategies._adaptive._aligned import aligned_groups
from sever.strategies._adaptive._far import far_groups
from sever.strategies._adaptive._geometry import Geometry, Suspects
from sever.strategies._adaptive._ledger import Ledger
from sever.strategies._adaptive._lone import lone_rows
from sever.strategies._adaptive._reading import Reading, read
from sever.strategies._adaptive._tight import tight_groups
from sever.strategies._adaptive._verdict import Verdict, damages, judge
from sever.strategies._base import Contamination, Evidence, Progress, Result, Strategy
from sever.strategies._yardstick import Yardstick

Search = Callable[[Geometry, Reading, float], list[Suspects]]

# The share of the rows that one group may have, and that one trial may leave out.
_LARGEST_GROUP = 0.2
_HELD_OUT = 0.25
_LONE_ROUNDS = 3
GROW, PROMISE, REL, GS = 2, 0.2, 0.5, 0.5


class Adaptive(Strategy):
    """Remove only rows against which there is evidence. This is ``strategy="adaptive"``.

    Groups of rows that are nearly copies, lie far out, or pull the same way are each tried by a
    fit without them, and go if that model contradicts them and they did the other rows harm. Then
    single rows go whose error is beyond the tail of the rest.

    Parameters
    ----------
    max_rounds : int, default=4
        The most times that each search is repeated. It is repeated only while it finds bad rows.
    """

    def __init__(self, max_rounds: int = 4) -> None:
        self.max_rounds = max_rounds

    def select(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Result:
        if not isinstance(self.max_rounds, int | np.integer) or self.max_rounds < 1:
            raise ValueError(f"max_rounds must be a positive integer, got {self.max_rounds!r}.")
        inquiry = _Inquiry(problem, contamination, rng, progress)
        searches: dict[str, list[Search]] = {
            "tight groups": [tight_groups],
            "far groups": [far_groups],
            "aligned groups": [partial(aligned_groups, rng=rng)],
        }
        if problem.max_fits:
            searches = {"groups": [search for some in searches.values() for search in some]}
        settled = True
        for step, some in searches.items():
            settled &= any(not inquiry.try_groups(step, some) for _ in range(self.max_rounds))
        any(not inquiry.try_rows() for _ in range(_LONE_ROUNDS))
        if inquiry.try_trim():
            any(not inquiry.try_rows() for _ in range(_LONE_ROUNDS))
        return inquiry.close(settled)


class _Inquiry:
    """One run's state: the ledger, and a fit on the rows that it keeps."""

    def __init__(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self._problem, self._rng = problem, rng
        self._ledger = Ledger(problem, contamination, progress)
        self._largest = max(_LARGEST_GROUP, 0 if contamination == "auto" else contamination)
        # One fit is left for the final model.
        self._full_fits = (problem.max_fits or 1) - 1
        self._reading = self._read(self._ledger.kept)
        self._geometry: Geometry | None = None
        self._acquitted: list[Suspects] = []
        self._outside_groups: Mask | None = None

    def try_groups(self, step: str, searches: list[Search]) -> bool:
        """Search, try what was found by one fit, and say whether any rows were removed."""
        problem, ledger, before = self._problem, self._ledger, self._reading
        if ledger.is_full:
            return False
        kept = ledger.kept
        self._geometry = self._geometry or Geometry(before.fit, problem, kept, self._rng)
        found = [s for search in searches for s in search(self._geometry, before, self._largest)]
        tried, rest = self._shortlist(found)
        verdicts: list[Verdict] = []
        for growth in range(1 + GROW):
            if not tried:
                break
            after = self._read(rest)
            verdicts = [judge(suspects, before, after, problem) for suspects in tried]
            best = max(verdict.strength for verdict in verdicts)
            if best > 1 or growth == GROW:
                break
            self._acquitted += tried
            grown = [self._grow(v.suspects, before, after) for v in verdicts if v.strength > PROMISE and v.suspects.shape == "aligned"]
            tried, rest = self._shortlist(grown)
        for verdict in verdicts:
            if verdict.strength > max(1, min(best * REL, 5)):
                ledger.remove(verdict.rows, after.misfits, verdict.evidence)
            elif verdict.strength <= 1:
                self._acquitted.append(verdict.suspects)
        ledger.log(step)
        if np.array_equal(ledger.kept, kept):
            return False
        self._reading = after if np.array_equal(ledger.kept, rest) else self._read(ledger.kept)
        self._geometry = None
        return True

    def _grow(self, suspects, before, after):
        rows, codes = suspects.rows, self._problem.codes
        sign = 1 if after.classifies else np.sign(np.median(after.errors[rows]))
        shifts = sign * (after.errors - before.errors)
        like = (shifts > GS * np.median(shifts[rows])) & (sign * after.errors / after.unit > (0 if after.classifies else 2))
        like &= self._ledger.kept & (codes == codes[rows[0]])
        like[rows] = True
        others = np.sort(shifts[self._ledger.kept & (codes == codes[rows[0]]) & ~like])
        overlap = others[max(len(others) - 1 - like.sum() // 2, 0)] / shifts[like].mean()
        return Suspects(np.flatnonzero(like), suspects.shape, max(overlap, suspects.overlap))

    def try_trim(self) -> None:
        ledger, before, kept = self._ledger, self._reading, self._ledger.kept
        if before.classifies or before.is_blind or ledger.is_full:
            return
        after, free = before, kept & ~self._problem.trusted
        for _ in range(2):
            cut = np.quantile(after.misfits[kept], 1.02 - self._largest)
            after = self._read(kept & ~(free & (after.misfits > cut)))
        for _ in range(3):
            out = free & (after.misfits > 2.2) & (damages(before, after) > 0.5)
            if out.sum() < 4 or damages(before, after)[out].mean() < 2:
                return
            after = self._read(kept & ~out)
        suspects = Suspects(np.flatnonzero(out), "broad", 0.5)
        verdict = judge(suspects, before, after, self._problem)
        if verdict.strength > 1:
            ledger.remove(verdict.rows, after.misfits, verdict.evidence)
            self._reading = self._read(ledger.kept)
            return True

    def try_rows(self) -> bool:
        """Choose the lone rows afresh, and say whether the choice changed."""
        ledger, reading, kept = self._ledger, self._reading, self._ledger.kept
        ledger.restore("lone")
        rows = np.flatnonzero(lone_rows(reading, self._problem, ledger.kept))
        if rows.size:
            what = "label goes against" if reading.classifies else "error is far larger than"
            reason = f"Each row's {what} what the other rows lead one to expect."
            figures = {"misfit": float(np.median(reading.misfits[rows]))}
            ledger.remove(rows, reading.misfits, Evidence("lone", reason, figures))
        ledger.log("single rows")
        if np.array_equal(ledger.kept, kept):
            return False
        self._reading = self._read(ledger.kept)
        return True

    def close(self, settled: bool) -> Result:
        fit, codes = self._reading.fit, self._problem.codes
        misfits = Yardstick.measure(fit, codes, self._ledger.kept).misfits(fit, codes)
        return self._ledger.close(misfits, settled)

    def _read(self, kept: Mask) -> Reading:
        self._full_fits -= 1
        fit = self._problem.fit(kept) if self._full_fits >= 0 else self._problem.trial(kept)
        return read(fit, self._problem, self._ledger.kept)

    def _shortlist(self, found: list[Suspects]) -> tuple[list[Suspects], Mask]:
        """Choose the groups that one trial can leave out together, and the rows that remain."""
        problem, rest = self._problem, self._ledger.kept
        budget = max(_HELD_OUT, self._largest) * problem.n_samples
        tried = []
        for suspects in found:
            rows = suspects.rows[rest[suspects.rows] & ~problem.trusted[suspects.rows]]
            if not len(suspects.rows) / 2 < len(rows) <= budget or self._was_acquitted(suspects):
                continue
            fewer = rest.copy()
            fewer[rows] = False
            if self._ledger.spare(fewer).min() >= 0:
                tried.append(Suspects(rows, suspects.shape, suspects.overlap))
                rest, budget = fewer, budget - len(rows)
        return tried, rest

    def _was_acquitted(self, suspects: Suspects) -> bool:
        rows = suspects.rows
        return any(
            old.shape == suspects.shape
            and np.isin(rows, old.rows).sum() > 0.8 * max(len(rows), len(old.rows))
            for old in self._acquitted
        )
