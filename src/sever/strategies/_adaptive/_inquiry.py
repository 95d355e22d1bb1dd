"""The steps of one run, each of which tests some rows by fitting without them."""

from collections.abc import Callable
from itertools import zip_longest

import numpy as np

from sever._common.types import Mask
from sever.problem import Problem
from sever.strategies._adaptive._fits import Fits
from sever.strategies._adaptive._geometry import MIN_ROWS, Geometry, Suspects
from sever.strategies._adaptive._ledger import Ledger
from sever.strategies._adaptive._lone import lone_rows
from sever.strategies._adaptive._reading import Reading
from sever.strategies._adaptive._trial import Trial
from sever.strategies._adaptive._verdict import Verdict, damages, judge
from sever.strategies._base import Contamination, Evidence, Progress, Result
from sever.strategies._yardstick import Yardstick

Search = Callable[[Geometry, Reading, float], list[Suspects]]

# The share of the rows that one group may have.
_LARGEST_GROUP = 0.2
# The strength of verdict that is beyond doubt.
_CERTAIN = 5.0
# The misfit from which a lone row is silenced before any group is tried.
_GROSS = 6.0


class Inquiry:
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
        self._fits = Fits(problem, self._ledger)
        self._reading = self._fits.read(self._ledger.kept)
        self._geometry = Geometry(self._reading.fit, problem, self._ledger.kept, rng)
        self._acquitted: list[Suspects] = []
        self._convicted: list[Verdict] = []

    def silence_gross_targets(self) -> None:
        """Fit without the gross errors, any one of which can outvote a whole category."""
        if self._fits.are_dear or self._reading.fit.residuals is None:
            return
        for _ in range(2):
            heard = self._ledger.kept & ~self._fits.silent
            gross = lone_rows(self._reading, self._problem, heard)
            gross &= self._reading.misfits > _GROSS
            if not gross.any():
                return
            self._fits.silent |= gross
            self._reading = self._fits.read(self._ledger.kept)

    def remove_silenced(self) -> None:
        """Remove the gross errors that no group has claimed. Trusted ones stay, and stay silent."""
        kept, gross = self._ledger.kept, self._fits.silent & ~self._problem.trusted
        self._fits.silent &= ~gross
        if (gross & kept).any():
            self._remove_lone(gross & kept)
            self._ledger.log("gross targets")
            self._reading = self._fits.read(self._ledger.kept)

    def try_groups(self, step: str, searches: list[Search]) -> bool:
        """Search, try what was found, and say whether any rows were removed."""
        ledger, kept = self._ledger, self._ledger.kept
        if ledger.is_full:
            return False
        if not np.array_equal(self._geometry.kept, kept):
            self._geometry = Geometry(self._reading.fit, self._problem, kept, self._rng)
        finds = [find(self._geometry, self._reading, self._largest) for find in searches]
        # The searches take turns, so that none fills the trial with its weaker groups.
        found = [group for turn in zip_longest(*finds) for group in turn if group]
        verdicts, after = Trial(
            self._fits, ledger, self._geometry, self._reading, self._acquitted, self._largest
        ).hear(found)

        # Honest groups look guilty beside a much worse one, so they wait for the next round.
        best = max((verdict.strength for verdict in verdicts), default=0)
        for verdict in verdicts:
            if verdict.strength > (1 if self._fits.are_dear else np.clip(best / 2, 1, _CERTAIN)):
                ledger.remove(verdict.rows, after.misfits, verdict.evidence)
                self._convicted.append(verdict)
        changed = self._settle(step, kept, after)
        if changed and self._fits.are_dear:
            # No appeal will follow, so what is left of a group must not bend the next trial.
            self.try_rows()
        return changed

    def hear_appeals(self) -> bool:
        """Try the doubtful groups again, now that the others are out; say whether any came back."""
        ledger, kept = self._ledger, self._ledger.kept
        doubtful = [verdict for verdict in self._convicted if verdict.strength < _CERTAIN]
        if not doubtful or self._fits.are_dear:
            return False
        # Members that the cap left in would vouch for their group.
        rest = kept.copy()
        rest[np.concatenate([verdict.rows for verdict in self._convicted])] = False
        after = self._reading if np.array_equal(rest, kept) else self._fits.read(rest)
        readmitted = rest.copy()
        readmitted[np.concatenate([verdict.rows for verdict in doubtful])] = True
        before = self._fits.read(readmitted)
        for verdict in doubtful:
            if judge(verdict.suspects, before, after, self._problem).strength <= 1:
                ledger.restore(verdict.rows)
                self._acquitted.append(verdict.suspects)
                self._convicted.remove(verdict)
        ledger.reopen()
        for verdict in self._convicted:
            ledger.remove(verdict.rows, after.misfits, verdict.evidence)
        self._convicted = []
        return self._settle("appeals", kept, before)

    def try_rows(self) -> bool:
        """Choose the lone rows afresh, and say whether the choice changed."""
        ledger, reading, kept = self._ledger, self._reading, self._ledger.kept
        for rows in ledger.groups("lone"):
            ledger.restore(rows)
        self._remove_lone(lone_rows(reading, self._problem, ledger.kept))
        return self._settle("single rows", kept, reading)

    def try_trim(self) -> bool:
        """Look for scattered rows that hide one another by bending a regression together.

        A few steps of least trimmed squares lead away from the bent fit. The rows that are then
        far off, and have moved far to get there, are tried as one group.
        """
        ledger, before, kept = self._ledger, self._reading, self._ledger.kept
        # With many columns, every row that is left out moves far.
        wide = 5 * self._geometry.points.shape[1] > kept.sum()
        if before.saturates or wide or self._fits.are_dear or ledger.is_full:
            return False
        after, free = before, kept & ~self._problem.trusted
        for _ in range(2):
            cut = np.quantile(after.misfits[kept], 1 - 0.9 * self._largest)
            after = self._fits.read(kept & ~(free & (after.misfits > cut)))
        for _ in range(3):
            harm = damages(before, after)
            out = free & (after.misfits > 2.2) & (harm > 0.5)
            if not MIN_ROWS <= out.sum() < kept.sum() / 2 or harm[out].mean() < 2:
                return False
            after = self._fits.read(kept & ~out)
        verdict = judge(Suspects(np.flatnonzero(out), "broad", 1.0), before, after, self._problem)
        if verdict.strength > 1:
            ledger.remove(verdict.rows, after.misfits, verdict.evidence)
        return self._settle("scattered rows", kept, after)

    def close(self, settled: bool) -> Result:
        for first, second in self._geometry.alike(self._ledger.groups("group")):
            self._ledger.merge(first, second)
        fit, codes = self._reading.fit, self._problem.codes
        misfits = Yardstick.measure(fit, codes, self._ledger.kept).misfits(fit, codes)
        return self._ledger.close(misfits, settled)

    def _remove_lone(self, lone: Mask) -> None:
        if lone.any():
            misfits, classifies = self._reading.misfits, self._reading.classifies
            what = "label goes against" if classifies else "error is far larger than"
            reason = f"Each row's {what} what the other rows lead one to expect."
            figures = {"misfit": float(np.median(misfits[lone]))}
            self._ledger.remove(np.flatnonzero(lone), misfits, Evidence("lone", reason, figures))

    def _settle(self, step: str, was_kept: Mask, latest: Reading) -> bool:
        """End a round with a fit on the kept rows, and say whether these have changed."""
        kept = self._ledger.kept
        self._ledger.log(step)
        if np.array_equal(kept, was_kept):
            return False
        self._reading = latest if np.array_equal(kept, latest.rows) else self._fits.read(kept)
        return True
