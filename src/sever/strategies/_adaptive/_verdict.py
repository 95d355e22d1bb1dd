"""Judge a group by two fits, one with its rows and one without."""

from dataclasses import dataclass

import numpy as np

from sever._common.types import Floats, Ints
from sever.problem import Problem
from sever.strategies._adaptive._geometry import MIN_ROWS, Suspects
from sever.strategies._adaptive._reading import Reading
from sever.strategies._base import Evidence

_REASONS = {
    "tight": "These rows are nearly copies of one another",
    "far": "These rows lie far outside the range of the others",
    "split": "These rows lie apart from the rest of their class",
    "aligned": "These rows pull the model in the same direction",
    "broad": "These rows have large errors that bend the model together",
}
# The damage per row that convicts a group which is clear of the others and holds `_LARGE` of them.
_DAMAGE = 0.42
_LARGE = 0.025


@dataclass(frozen=True, eq=False)
class Verdict:
    """The case against a group.

    Attributes
    ----------
    suspects : Suspects
    strength : float
        The evidence as a multiple of what it takes to convict.
    rows : ndarray of int
        The members that go if the group is convicted.
    evidence : Evidence
    """

    suspects: Suspects
    strength: float
    rows: Ints
    evidence: Evidence


def damages(before: Reading, after: Reading) -> Floats:
    """How far each row that ``after`` was fitted without raises the summed loss of the others.

    At the fit with a group, the others' gradient balances the group's, and at the fit without it
    their gradient is zero. So by the trapezoid rule, the damage is half of a member's slope times
    the change in its error.
    """
    slopes = before.slopes * (1 if after.classifies else before.unit / after.unit)
    return slopes * (after.errors - before.errors) / after.unit / 2


def judge(suspects: Suspects, before: Reading, after: Reading, problem: Problem) -> Verdict:
    """Weigh how wrong a group looks to a model that has not seen it, and the harm that it did."""
    case = _Case(suspects, before, after, problem)
    if after.classifies:
        strength = case.against_labels()
    else:
        strength = case.against_pulls() if after.saturates else case.against_targets()
    rows = suspects.rows[after.misfits[suspects.rows] > case.least_misfit()]
    what = "their label" if after.classifies else "them"
    reason = f"{_REASONS[suspects.shape]}, and a model fitted without them contradicts {what}."
    evidence = Evidence("group", reason, {"misfit": case.misfit, "damage": case.damage})
    return Verdict(suspects, strength if rows.size else 0.0, rows, evidence)


class _Case:
    """A group's median misfit, its mean damage, and its share of all rows and of its class."""

    def __init__(
        self, suspects: Suspects, before: Reading, after: Reading, problem: Problem
    ) -> None:
        self.rows, self.shape, self.overlap = suspects.rows, suspects.shape, suspects.overlap
        self.before, self.after, self.exact = before, after, after.fit.kind == "exact"
        self.dear = problem.max_fits is not None
        weights, peers = problem.weights[self.rows], problem.codes == problem.codes[self.rows[0]]
        self.misfit = float(np.median(after.misfits[self.rows]))
        if before.blind and after.blind and after.saturates:
            self.damage = before.blind.damage(self.rows, after.blind)
        else:
            self.damage = float(np.average(damages(before, after)[self.rows], weights=weights))
        self.of_all = float(weights.sum() / problem.weights.sum())
        self.other_errors = int(np.sum(peers & after.rows & (after.misfits > 0)))
        self.of_class = float(weights.sum() / problem.weights[peers].sum())

    def against_targets(self) -> float:
        misfit, damage = self.misfit, self.damage
        if self.shape == "tight":
            # Two gross errors among four neighbours do not make them a group.
            most = float(np.quantile(self.after.misfits[self.rows], 0.25))
            return (self.of_all > 0.002) * min(misfit, 2 * most) / 2.5
        if self.shape == "far":
            return min(misfit / 3, damage if self.overlap > 0.01 else np.inf)
        # The tail of a skewed target does damage too, but it fades into the other rows.
        least = 5 if self.shape == "broad" else 0.9 * np.exp(7 * min(self.overlap, 0.5))
        return (misfit > 3) * min(damage / least, damage * self.of_all / 0.015)

    def against_labels(self) -> float:
        misfit, damage = self.misfit, self.damage
        if self.shape == "tight":
            # A few rows can lie close by chance, however much of a small class they are.
            size = min(self.of_class / 0.01, len(self.rows) / MIN_ROWS)
            return (misfit > 0) * damage * max(size**2, 0.1)
        if self._is_absurd():
            return 10.0
        strength = self._harm()
        if misfit < 0:
            # A hinge loss lets rows on the right side do harm, as only exact gradients can show.
            on_margin = self.exact and not self._was_fitted(0.9)
            size = min(len(self.rows) / 18, 1.5)
            return strength * size * (on_margin and damage > 2.5 and misfit > -3)
        strength *= max(1, misfit / 8)
        if least := self._walled_off_misfit():
            # The damage does not show. The group goes if a model that has not seen it is as sure
            # that it belongs elsewhere as of an ordinary row's class.
            share = min(0.7 + self.overlap, 0.85) if self.dear else 0.85
            return max(strength, misfit / max(least, -share * float(np.median(self.after.misfits))))
        if self.of_class > 0.1 and self._was_fitted(0.6):
            # So much of a class, and no harder to fit than the rest, is likely a kind of its own.
            return strength / 2
        return strength

    def against_pulls(self) -> float:
        # Without the log-odds as a second witness, it takes more damage.
        return self._harm() / 1.75

    def _harm(self) -> float:
        # Honest groups of hard rows are small, or fade into the others, or are much of their class.
        size = min(self.of_all / _LARGE, 1) ** 0.72 * (1 - self.of_class) ** 2
        return float(self.damage / _DAMAGE * size * np.exp(-5 * self.overlap))

    def least_misfit(self) -> float:
        """The misfit above which a member goes. The others were swept up with the group."""
        if self.shape == "tight" or self._is_absurd():
            return -np.inf
        if not self.after.classifies:
            return 0 if self.after.saturates else 2
        if self.dear and self.shape == "split" and np.mean(self.after.misfits[self.rows] > 0) > 0.9:
            # The few others are right by chance, and would teach a flexible learner the same again.
            return -np.inf
        if self.misfit > 2:
            return 0 if self.exact else 1
        return -1 if self.overlap > 0.2 else -np.inf

    def _is_absurd(self) -> bool:
        """Whether values far out make nonsense of many labels. The others then agree by luck."""
        far = self.shape == "far" and self.overlap < 0.01 and self.after.classifies
        return far and bool(np.mean(self.after.misfits[self.rows] > 30) > 0.2)

    def _walled_off_misfit(self) -> float | None:
        """The least misfit that convicts, if the learner may have made the group its own place."""
        # No appeal will clear a pocket of a noisy class. It fades into that class's other errors.
        stands_out = self.of_all > _LARGE and len(self.rows) > self.other_errors
        clear = not self.dear or self.overlap < 0.15 or (stands_out and not self._was_fitted(0.25))
        if not self.exact and clear and self.damage > 0.3 and self.of_all > 0.01:
            return 2.0
        apart = self.shape == "split" and self.overlap < 0.2
        return 5.0 if self.dear and apart and self._was_fitted(0.5) else None

    def _was_fitted(self, share: float) -> bool:
        """Whether the fit with the group gave it this share of an ordinary row's margin."""
        misfits = self.before.misfits
        return bool(np.median(misfits[self.rows]) < share * np.median(misfits))
