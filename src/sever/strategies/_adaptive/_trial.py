"""One round of trials: fits without the proposed groups, and a verdict on each."""

from dataclasses import replace

import numpy as np

from sever.strategies._adaptive._fits import Fits
from sever.strategies._adaptive._geometry import Geometry, Suspects, overlap
from sever.strategies._adaptive._ledger import Ledger
from sever.strategies._adaptive._reading import Reading
from sever.strategies._adaptive._verdict import Verdict, judge

# The share of the rows that one fit may leave out, unless a single group may be larger.
_HELD_OUT = 0.25
# The strength of verdict from which a group is worth completing, and how often that is done.
_PROMISING = 0.25
_COMPLETIONS = 2
# A shared trial understates the evidence, so less of it earns a group a trial of its own.
_WORTH_A_FIT = 0.1


class Trial:
    """Groups found at the fit ``before``, on trial. ``acquitted`` is kept up to date in place."""

    def __init__(
        self,
        fits: Fits,
        ledger: Ledger,
        geometry: Geometry,
        before: Reading,
        acquitted: list[Suspects],
        largest: float,
    ) -> None:
        self._fits, self._ledger, self._geometry, self._before = fits, ledger, geometry, before
        self._problem, self._acquitted = geometry.problem, acquitted
        self._share = max(_HELD_OUT, largest)

    def hear(self, found: list[Suspects]) -> tuple[list[Verdict], Reading]:
        """Return the verdicts, and the fit without the groups that they concern."""
        return (self._retry if self._fits.are_dear else self._complete)(*self._try(found))

    def _try(self, found: list[Suspects]) -> tuple[list[Verdict], Reading]:
        """Judge as many of these groups as one trial can leave out together."""
        problem, rest = self._problem, self._ledger.kept
        budget = self._share * problem.n_samples
        tried = []
        for suspects in found:
            # Where all the searches share a trial, a group may overlap another.
            free = (self._ledger.kept if self._fits.are_dear else rest) & ~problem.trusted
            rows = suspects.rows[free[suspects.rows]]
            cost, is_intact = rest[rows].sum(), len(rows) > len(suspects.rows) / 2
            if not is_intact or cost > budget or self._was_acquitted(suspects):
                continue
            fewer = rest.copy()
            fewer[rows] = False
            if self._ledger.spare(fewer).min() >= 0:
                tried.append(Suspects(rows, suspects.shape, suspects.overlap))
                rest, budget = fewer, budget - cost
        after = self._before
        if tried:
            after = self._fits.read_held_out(rest, self._before, self._geometry)
        verdicts = [judge(suspects, self._before, after, problem) for suspects in tried]
        self._acquitted += [verdict.suspects for verdict in verdicts if verdict.strength <= 1]
        return verdicts, after

    def _complete(self, verdicts: list[Verdict], after: Reading) -> tuple[list[Verdict], Reading]:
        """While no group is convicted, try the promising ones again with their missing rows."""
        for _ in range(_COMPLETIONS):
            best = max((verdict.strength for verdict in verdicts), default=0)
            if best > 1:
                break
            promising = [v.suspects for v in verdicts if v.strength > _PROMISING]
            left_out = (self._ledger.kept & ~after.rows).sum()
            if best > 0.5 and 2 * sum(len(s.rows) for s in promising) < left_out:
                # So much else was left out that a small part of a class had no fair hearing.
                codes, sizes = self._problem.codes, np.bincount(self._problem.codes)
                small = [s for s in promising if 10 * len(s.rows) < sizes[codes[s.rows[0]]]]
                self._acquitted[:] = [s for s in self._acquitted if s not in small]
            verdicts, after = self._try([self._completed(s, after) for s in promising])
        return verdicts, after

    def _retry(self, verdicts: list[Verdict], after: Reading) -> tuple[list[Verdict], Reading]:
        """Try the likeliest groups of a shared trial without the others, whose absence misleads."""
        for attempt in range(_COMPLETIONS + 1):
            best = max((verdict.strength for verdict in verdicts), default=0)
            # A stand-in is not to overturn a conviction by the last real fit.
            if best <= _WORTH_A_FIT or (best > 1 and (attempt or self._fits.n_left == 0)):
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
            self._acquitted[:] = [s for s in self._acquitted if not any(map(s.resembles, likely))]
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
        shifts = sign * (after.errors - self._before.errors)
        wrong = sign * after.errors > (0 if after.classifies else 2 * after.unit)
        inside = wrong & (shifts > np.median(shifts[rows]) / 2)
        if self._fits.are_dear:
            # A row that the trial left out with another group has moved for that reason.
            inside &= after.rows
        inside[rows] = True
        peers = np.flatnonzero(self._ledger.kept & (codes == codes[rows[0]]))
        blur = suspects.overlap
        # Learners whose fits are dear are flexible, and all their errors shift at any refit.
        if not self._fits.are_dear:
            blur = max(overlap(shifts[peers], inside[peers], 0), blur)
        return Suspects(peers[inside[peers]], suspects.shape, blur)
