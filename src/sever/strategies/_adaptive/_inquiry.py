"""The steps of one run, each of which tests some rows by fitting without them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from sever._typing import Mask
from sever.problem import Problem
from sever.strategies._adaptive._geometry import MIN_ROWS, Geometry, Suspects, overlap
from sever.strategies._adaptive._ledger import Ledger
from sever.strategies._adaptive._lone import lone_rows
from sever.strategies._adaptive._reading import Reading, read
from sever.strategies._adaptive._verdict import Verdict, damages, judge
from sever.strategies._base import Contamination, Evidence, Progress, Result
from sever.strategies._yardstick import Yardstick, noise_level

Search = Callable[[Geometry, Reading, float], list[Suspects]]

# The share of the rows that one group may have, and that one trial may leave out.
_LARGEST_GROUP = 0.2
_HELD_OUT = 0.25
# Strengths of a verdict: from which a group is worth completing, and from which it is beyond doubt.
_PROMISING = 0.25
_CERTAIN = 5.0
_COMPLETIONS = 2
# The misfit from which a lone row is set aside before any group is tried.
_GROSS = 6.0
# A shared trial understates the evidence, so less of it earns a group a trial of its own.
_WORTH_A_FIT = 0.1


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
        self._dear = problem.max_fits is not None
        # One fit is left for the final model.
        self._full_fits = (problem.max_fits or 1) - 1
        # Rows with gross errors, which no fit here learns from even while they are kept.
        self._silent = np.zeros(problem.n_samples, dtype=bool)
        self._reading = self._read(self._ledger.kept)
        self._geometry = Geometry(self._reading.fit, problem, self._ledger.kept, rng)
        self._acquitted: list[Suspects] = []
        self._convicted: list[Verdict] = []

    def silence_gross_targets(self) -> None:
        """Fit without the gross errors, any one of which can outvote a whole category."""
        if self._dear or self._reading.fit.residuals is None:
            return
        for _ in range(2):
            heard = self._ledger.kept & ~self._silent
            gross = lone_rows(self._reading, self._problem, heard)
            gross &= self._reading.misfits > _GROSS
            if not gross.any():
                return
            self._silent |= gross
            self._reading = self._read(self._ledger.kept)

    def remove_silenced(self) -> None:
        """Remove the gross errors that no group has claimed. Trusted ones stay, and stay silent."""
        kept, gross = self._ledger.kept, self._silent & ~self._problem.trusted
        self._silent &= ~gross
        if (gross & kept).any():
            self._remove_lone(gross & kept)
            self._ledger.log("gross targets")
            self._reading = self._read(self._ledger.kept)

    def try_groups(self, step: str, searches: list[Search]) -> bool:
        """Search, try what was found, and say whether any rows were removed."""
        ledger, kept = self._ledger, self._ledger.kept
        if ledger.is_full:
            return False
        if not np.array_equal(self._geometry.kept, kept):
            self._geometry = Geometry(self._reading.fit, self._problem, kept, self._rng)
        finds = [find(self._geometry, self._reading, self._largest) for find in searches]
        # The searches take turns, so that none fills the trial with its weaker groups.
        verdicts, after = self._try([s for turn in zip_longest(*finds) for s in turn if s])
        if self._dear:
            verdicts, after = self._retry(verdicts, after)
        for _ in range(0 if self._dear else _COMPLETIONS):
            best = max((verdict.strength for verdict in verdicts), default=0)
            if best > 1:
                break
            promising = [v.suspects for v in verdicts if v.strength > _PROMISING]
            if best > 0.5 and 2 * sum(len(s.rows) for s in promising) < (kept & ~after.rows).sum():
                # So much else was left out that this was no fair hearing.
                self._acquitted = [s for s in self._acquitted if s not in promising]
            verdicts, after = self._try([self._completed(s, after) for s in promising])

        # Honest groups look guilty beside a much worse one, so they wait for the next round.
        best = max((verdict.strength for verdict in verdicts), default=0)
        for verdict in verdicts:
            if verdict.strength > (1 if self._dear else np.clip(best / 2, 1, _CERTAIN)):
                ledger.remove(verdict.rows, after.misfits, verdict.evidence)
                self._convicted.append(verdict)
        changed = self._settle(step, kept, after)
        if changed and self._dear:
            # No appeal will follow, so what is left of a group must not bend the next trial.
            self.try_rows()
        return changed

    def hear_appeals(self) -> bool:
        """Try the doubtful groups again, now that the others are out; say whether any came back."""
        ledger, kept = self._ledger, self._ledger.kept
        doubtful = [verdict for verdict in self._convicted if verdict.strength < _CERTAIN]
        if doubtful and not self._dear:
            readmitted = kept.copy()
            readmitted[np.concatenate([verdict.rows for verdict in doubtful])] = True
            before = self._read(readmitted)
            for verdict in doubtful:
                if judge(verdict.suspects, before, self._reading, self._problem).strength <= 1:
                    ledger.restore(verdict.rows)
                    self._acquitted.append(verdict.suspects)
            self._convicted = []
            return self._settle("appeals", kept, before)
        return False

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
        if before.saturates or wide or self._dear or ledger.is_full:
            return False
        after, free = before, kept & ~self._problem.trusted
        for _ in range(2):
            cut = np.quantile(after.misfits[kept], 1 - 0.9 * self._largest)
            after = self._read(kept & ~(free & (after.misfits > cut)))
        for _ in range(3):
            harm = damages(before, after)
            out = free & (after.misfits > 2.2) & (harm > 0.5)
            if not MIN_ROWS <= out.sum() < kept.sum() / 2 or harm[out].mean() < 2:
                return False
            after = self._read(kept & ~out)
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

    def _read(self, rows: Mask) -> Reading:
        self._full_fits -= 1
        fit_on = self._problem.fit if self._full_fits >= 0 else self._problem.trial
        fit = fit_on(rows & ~self._silent)
        return read(fit, self._problem, rows, self._ledger.kept)

    def _read_held_out(self, rest: Mask) -> Reading:
        """Fit on ``rest``, with a scale that is fair to the rows left out."""
        if self._reading.fit.residuals is None or 2 * self._geometry.points.shape[1] < rest.sum():
            return self._read(rest)
        # A model with this many columns fits its own rows far better than any that it has not seen.
        shuffled = self._geometry.sample[self._geometry.order]
        controls = shuffled[rest[shuffled]][::8]
        reading = self._read(rest & ~np.isin(np.arange(len(rest)), controls))
        return replace(reading, unit=max(reading.unit, noise_level(abs(reading.errors[controls]))))

    def _settle(self, step: str, was_kept: Mask, latest: Reading) -> bool:
        """End a round with a fit on the kept rows, and say whether these have changed."""
        kept = self._ledger.kept
        self._ledger.log(step)
        if np.array_equal(kept, was_kept):
            return False
        self._reading = latest if np.array_equal(kept, latest.rows) else self._read(kept)
        return True

    def _try(self, found: list[Suspects]) -> tuple[list[Verdict], Reading]:
        """Judge as many of these groups as one trial can leave out together."""
        problem, rest = self._problem, self._ledger.kept
        budget = max(_HELD_OUT, self._largest) * problem.n_samples
        tried = []
        for suspects in found:
            # Where all the searches share a trial, a group may overlap another.
            free = (self._ledger.kept if self._dear else rest) & ~problem.trusted
            rows = suspects.rows[free[suspects.rows]]
            cost, is_intact = rest[rows].sum(), len(rows) > len(suspects.rows) / 2
            if not is_intact or cost > budget or self._was_acquitted(suspects):
                continue
            fewer = rest.copy()
            fewer[rows] = False
            if self._ledger.spare(fewer).min() >= 0:
                tried.append(Suspects(rows, suspects.shape, suspects.overlap))
                rest, budget = fewer, budget - cost
        after = self._read_held_out(rest) if tried else self._reading
        verdicts = [judge(suspects, self._reading, after, problem) for suspects in tried]
        self._acquitted += [verdict.suspects for verdict in verdicts if verdict.strength <= 1]
        return verdicts, after

    def _retry(self, verdicts: list[Verdict], after: Reading) -> tuple[list[Verdict], Reading]:
        """Try the likeliest groups of a shared trial without the others, whose absence misleads."""
        for attempt in range(_COMPLETIONS + 1):
            best = max((verdict.strength for verdict in verdicts), default=0)
            # A stand-in is not to overturn a conviction by the last real fit.
            if best <= _WORTH_A_FIT or (best > 1 and (attempt or self._full_fits == 0)):
                break
            likely, taken = [], np.zeros(self._problem.n_samples, dtype=bool)
            for verdict in sorted(verdicts, key=lambda verdict: -verdict.strength):
                group = verdict.suspects
                if verdict.strength > min(best / 2, 1) and taken[group.rows].mean() < 0.5:
                    likely.append(self._completed(group, after))
                    # A ball of copies is often just the core of a larger group.
                    taken[likely[-1].rows] |= group.shape != "tight"
            left_out = np.flatnonzero(self._ledger.kept & ~after.rows)
            if np.array_equal(left_out, np.unique(np.concatenate([s.rows for s in likely]))):
                break
            self._acquitted = [s for s in self._acquitted if not any(map(s.resembles, likely))]
            verdicts, after = self._try(likely)
        return [self._with_stragglers(verdict, after) for verdict in verdicts], after

    def _with_stragglers(self, verdict: Verdict, after: Reading) -> Verdict:
        """Add the rows that lost their support with a group, though the fit still had them."""
        more = np.setdiff1d(self._completed(verdict.suspects, after).rows, verdict.suspects.rows)
        return replace(verdict, rows=np.union1d(verdict.rows, more))

    def _was_acquitted(self, suspects: Suspects) -> bool:
        return any(suspects.resembles(old) for old in self._acquitted)

    def _completed(self, suspects: Suspects, after: Reading) -> Suspects:
        """Add to a group the rows that lost their support when it was left out."""
        rows, codes = suspects.rows, self._problem.codes
        if suspects.shape in ("tight", "far"):
            return suspects
        sign = 1 if after.classifies else np.sign(np.median(after.errors[rows]))
        shifts = sign * (after.errors - self._reading.errors)
        wrong = sign * after.errors > (0 if after.classifies else 2 * after.unit)
        inside = wrong & (shifts > np.median(shifts[rows]) / 2)
        if self._dear:
            # A row that the trial left out with another group has moved for that reason.
            inside &= after.rows
        inside[rows] = True
        peers = np.flatnonzero(self._ledger.kept & (codes == codes[rows[0]]))
        blur = max(overlap(shifts[peers], inside[peers], 0), suspects.overlap)
        if self._dear:
            # Such learners are flexible, and all their errors shift at any refit.
            blur = suspects.overlap
        return Suspects(peers[inside[peers]], suspects.shape, blur)
