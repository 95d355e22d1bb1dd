"""One round of trials: fits without the proposed groups, and a verdict on each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sever._common.types import Ints
from sever.strategies._base import Evidence
from sever.strategies.adaptive._candidate import MIN_ROWS, Candidate, overlap
from sever.strategies.adaptive._judge import Case, Hearing
from sever.strategies.adaptive._shape import has_own_column
from sever.strategies.adaptive._state import State
from sever.strategies.adaptive._thresholds import (
    ANOTHER,
    FEW_ROWS,
    FITS,
    MOST_REVIEW,
    REMOVE,
    RETRY,
    REVIEW,
    WAIT,
)
from sever.strategies.adaptive.searches import propose

# One fit leaves out this many times the rows of the largest group, at most.
_HELD_OUT = 1.25
_RETRIALS = 2
# A group is not heard if no more than this share of it is still in.
_LEFT_OVER = 0.15

Verdict = tuple[float, Case, Hearing]


class Trials:
    """The groups' trials over a run."""

    def __init__(self, state: State, judge: Callable[[Case], float]) -> None:
        self._state, self._judge = state, judge
        self._cleared: list[Candidate] = []
        self._doubted: list[tuple[float, Case]] = []

    def doubted(self) -> list[tuple[Ints, Evidence]]:
        """The groups that were not convicted but are worth a look, the worst first.

        Unless it was a near thing, only their worst rows are shown, within one allowance for all.
        """
        state, found = self._state, []
        room = int(MOST_REVIEW * state.problem.n_samples) - int(np.sum(~state.ledger.kept))
        for guilt, case in self._doubted:
            rows = case.rows[state.ledger.kept[case.rows]]
            if guilt < REMOVE - ANOTHER and not case.evidence.marks:
                worst = np.argsort(-state.errors.misfits[rows], kind="stable")
                rows = np.sort(rows[worst[: max(room, MIN_ROWS)]])
            room -= len(rows)
            found.append((rows, case.evidence))
        return found

    def round(self) -> bool:
        """Search, try what was found, and say whether any group was convicted."""
        state, ledger = self._state, self._state.ledger
        state.look_again()
        if ledger.is_full:
            return False
        free, waiting = ~state.problem.trusted, []
        for found in propose(state.space, state.errors):
            rows = found.rows[free[found.rows]]
            # Rows that are out already for their errors need no group that was picked by errors.
            left = rows if found.is_closed else rows[ledger.kept[rows]]
            is_gone = len(left) <= _LEFT_OVER * len(found.rows)
            if is_gone or any(map(found.resembles, self._cleared)):
                continue
            # A model without a whole category cannot predict it, which is no evidence against it.
            fits = state.errors.family == "labels" or np.median(state.errors.misfits[rows]) < FITS
            if not (fits and has_own_column(state.space, found.rows)):
                waiting.append(replace(found, rows=rows))
        verdicts = self._hear(sorted(waiting, key=lambda group: not group.marks))
        if state.problem.max_fits is None and all(v[0] <= REMOVE for v in verdicts):
            heard = [case.candidate for _, case, _ in verdicts]
            verdicts += self._hear([group for group in waiting if group not in heard])
        self._cleared += [case.candidate for guilt, case, _ in verdicts if guilt <= RETRY]

        first = [(guilt, case) for guilt, case, _ in _distinct(_leading(verdicts, REMOVE))]
        # What else was left out misleads, so the likely groups are heard again without the rest.
        for attempt in range(_RETRIALS):
            likely = _leading(verdicts, RETRY)
            if not likely or (attempt and likely[0][0] > REMOVE):
                break
            groups = [self._completed(case.candidate, hearing) for _, case, hearing in likely]
            groups += self._accomplices(groups, likely[0][2])
            absent = np.flatnonzero(ledger.kept & ~likely[0][2].after.fitted)
            again = np.unique(np.concatenate([group.rows for group in groups]))
            if np.array_equal(absent, again[ledger.kept[again]]):
                break
            del likely, verdicts  # their fits would be held beside the next
            verdicts = self._hear(groups)

        is_attacked = not ledger.ungrouped.all() or any(v[0] > REMOVE for v in verdicts)
        if is_attacked and state.errors.family == "labels":
            verdicts = [(guilt + ANOTHER, case, hearing) for guilt, case, hearing in verdicts]
        least = REMOVE + WAIT * (state.problem.n_samples < FEW_ROWS)
        # A value that makes up most of a class may be what that class is.
        convicted = [v for v in _distinct(_leading(verdicts, least)) if not v[1].is_most_of_class]
        for _, case, hearing in convicted:
            ledger.remove(case.rows, hearing.after.misfits, case.evidence)
            # What the limits or the check leave in is still worth a look.
            ledger.doubt(case.rows, case.evidence)
        doubted = [(guilt, case) for guilt, case, _ in _distinct(_leading(verdicts, REVIEW))]
        self._doubted = [(guilt, case) for guilt, case in doubted or first if case.is_contradicted]
        state.settle("groups", *(hearing.after for _, _, hearing in convicted))
        return not np.array_equal(state.space.among, ledger.ungrouped)

    def _hear(self, candidates: list[Candidate]) -> list[Verdict]:
        """Judge as many of these groups as one fit can leave out together."""
        state, heard = self._state, []
        absent = np.zeros(state.problem.n_samples, dtype=bool)
        for candidate in candidates:
            more = absent.copy()
            more[candidate.rows] = True
            has_room = more.mean() <= _HELD_OUT * state.space.largest
            if has_room and state.ledger.can_lose(more, freely=bool(candidate.marks)):
                absent = more
                heard.append(candidate)
        after = state.fit_without(absent) if heard else None
        if after is None:
            return []
        hearing = Hearing(state.space, state.opinion, state.errors, after, absent)
        return [(self._judge(case), case, hearing) for case in map(hearing.case, heard)]

    def _completed(self, group: Candidate, hearing: Hearing) -> Candidate:
        """Add to a group the rows that lost their support when it was left out."""
        state, rows, before, after = self._state, group.rows, hearing.before, hearing.after
        if group.is_closed or after.family == "gradients":
            return group
        classifies, codes = after.family == "labels", state.problem.codes
        sign = 1 if classifies else np.sign(np.median(after.values[rows]))
        shifts = sign * (after.values - before.values)
        inside = sign * after.values > (0 if classifies else FITS * after.unit)
        usual = abs(np.median(shifts[rows]))
        inside &= (shifts > usual / 2) & ~state.problem.trusted
        # A row that was left out with another group, and moved much further, did so for its sake.
        inside &= after.fitted | (shifts < 1.5 * usual)
        inside[rows] = True
        peers = np.flatnonzero(state.space.among & (codes == codes[rows[0]]))
        return replace(group, rows=peers[inside[peers]])

    def _accomplices(self, groups: list[Candidate], hearing: Hearing) -> list[Candidate]:
        """The rows of other classes that lost their support too, and would mislead a retrial."""
        if hearing.after.family != "labels":
            return []
        state, shifts, found = self._state, hearing.after.values - hearing.before.values, []
        inside = (hearing.after.values > 0) & (shifts > abs(np.median(shifts[groups[0].rows])) / 2)
        inside &= state.space.among & ~state.problem.trusted
        codes = state.problem.codes
        for code in np.setdiff1d(codes[inside], [codes[group.rows[0]] for group in groups]):
            peers = np.flatnonzero(state.space.among & (codes == code))
            if inside[peers].sum() >= max(len(groups[0].rows) / 2, MIN_ROWS):
                blur = overlap(shifts[peers], inside[peers], 0)
                shape = "These rows pull the model in the same direction"
                found.append(Candidate(peers[inside[peers]], "directions", shape, blur))
        return found


def _leading(verdicts: list[Verdict], least: float) -> list[Verdict]:
    """Those above ``least`` and near the worst, which comes first."""
    ranked = sorted(verdicts, key=lambda verdict: -verdict[0])
    return [v for v in ranked if v[0] > max(least, min(ranked[0][0] - WAIT, REMOVE + WAIT))]


def _distinct(verdicts: list[Verdict]) -> list[Verdict]:
    """Fold each later sighting of a group into the first, with its rows if it is as guilty."""
    chosen: list[Verdict] = []
    for guilt, case, hearing in verdicts:
        for i, (worst, first, heard) in enumerate(chosen):
            if 2 * np.isin(case.rows, first.rows).sum() > min(len(case.rows), len(first.rows)):
                if guilt > worst - ANOTHER and not first.evidence.marks:
                    chosen[i] = worst, replace(first, rows=np.union1d(first.rows, case.rows)), heard
                break
        else:
            chosen.append((guilt, case, hearing))
    return chosen
