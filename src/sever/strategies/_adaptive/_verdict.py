"""Judge a group by two fits, one with its rows and one without."""

from dataclasses import dataclass

import numpy as np

from sever._typing import Floats, Ints
from sever.problem import Problem
from sever.strategies._adaptive._geometry import Suspects
from sever.strategies._adaptive._reading import Reading
from sever.strategies._base import Evidence

_REASONS = {
    "tight": "These rows are nearly copies of one another",
    "far": "These rows lie far outside the range of the others",
    "split": "These rows lie apart from the rest of their class",
    "aligned": "These rows pull the model in the same direction",
    "broad": "These rows have large errors that bend the model together",
}
DEBUG = None
A, B, ZZ, SO, P = 0.42, 5, 8, 0.2, 0.72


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
    rows = suspects.rows
    weights, misfits = problem.weights[rows], after.misfits[rows]
    misfit = float(np.median(misfits))
    damage = float(np.average(damages(before, after)[rows], weights=weights))
    share = weights.sum() / problem.weights[problem.codes == problem.codes[rows[0]]].sum()

    if after.classifies:
        of_all = weights.sum() / problem.weights.sum()
        strength = _against_labels(suspects, before, after, misfit, damage, share, of_all)
        if suspects.shape != "tight" and misfit > 2:
            rows = rows[misfits > (1 if after.fit.kind != "exact" else 0)]
        elif suspects.shape != "tight" and suspects.overlap > 0.2:
            rows = rows[misfits > -1]
    else:
        strength = _against_targets(suspects, misfit, damage, share)
        if suspects.shape != "tight":
            rows = rows[misfits > 2]
    if DEBUG:
        DEBUG(suspects, strength > 1, misfit, damage, share, before, after)
    what = "their label" if after.classifies else "them"
    reason = f"{_REASONS[suspects.shape]}, and a model fitted without them contradicts {what}."
    evidence = Evidence("group", reason, {"misfit": misfit, "damage": damage})
    return Verdict(suspects, strength if rows.size else 0.0, rows, evidence)


def _against_labels(
    suspects: Suspects, before: Reading, after: Reading, misfit: float, damage: float, of_class: float, of_all: float
) -> float:
    if suspects.shape == "tight":
        return (misfit > 0) * damage * max(of_class**2 / 1e-4, 0.1)
    # Honest groups of hard rows do less damage the larger they are, and fade into the other rows.
    strength = damage * min(of_all / 0.025, 1) ** P * (1 - of_class) ** 2 / A / np.exp(B * suspects.overlap)
    if misfit < 0:
        # A hinge loss lets rows on the right side do harm, but only exact gradients can show it.
        return strength / 1.5 * (damage > 2.5 and misfit > -3 and after.fit.kind == "exact")
    strength *= max(1, misfit / ZZ)
    walled = suspects.shape == "split" and np.median(before.misfits[suspects.rows]) < np.median(before.misfits) / 2
    if (walled and suspects.overlap < SO and misfit > 5) or (after.fit.kind != "exact" and damage > 0.3 and of_all > 0.01):
        # A group that was walled off did no damage. It goes if a model that has not seen it is as
        # sure that it belongs elsewhere as of an ordinary row's class.
        return max(strength, misfit / max(2, -0.85 * np.median(after.misfits)))
    return strength


def _against_targets(suspects: Suspects, misfit: float, damage: float, share: float) -> float:
    if suspects.shape == "tight":
        return (share > 0.002) * misfit / 2.5
    if suspects.shape == "far":
        return min(misfit / 3, damage if suspects.overlap > 0.01 else np.inf)
    return (misfit > 3) * min(damage / 3, damage * share / 0.015)
