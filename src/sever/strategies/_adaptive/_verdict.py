"""Judge a group by two fits, one with its rows and one without."""

import numpy as np

from sever._typing import Floats, Ints
from sever.problem import Problem
from sever.strategies._adaptive._geometry import Suspects
from sever.strategies._adaptive._reading import Reading
from sever.strategies._base import Evidence

_REASONS = {
    "tight": "These rows are nearly copies of one another",
    "far": "These rows lie far outside the range of the others",
    "broad": "These rows have large errors that bend the model together",
    "aligned": "These rows pull the model in the same direction",
}
DEBUG = None


def damages(before: Reading, after: Reading) -> Floats:
    """How far each row that ``after`` was fitted without raises the summed loss of the others."""
    slopes = before.slopes * (1 if after.classifies else before.unit / after.unit)
    return slopes * (after.errors - before.errors) / after.unit / 2


def judge(
    suspects: Suspects, before: Reading, after: Reading, problem: Problem
) -> tuple[Ints, Evidence] | None:
    """Return the guilty rows of a group and the evidence, or None to acquit it.

    The *misfit* says how wrong the rows look to a model that has not seen them. The *damage* is
    how far each one raises the summed loss of all other rows. At the fit with the group, the
    others' gradient balances the group's, and at the fit without it their gradient is zero; so by
    the trapezoid rule the damage is half of the group's slope times the change in its error.
    """
    rows = suspects.rows
    weights = problem.weights[rows]
    misfits = after.misfits[rows]
    misfit = float(np.median(misfits))
    damage = float(np.average(damages(before, after)[rows], weights=weights))
    share = weights.sum() / problem.weights.sum()
    of_class = weights.sum() / problem.weights[problem.codes == problem.codes[rows[0]]].sum()

    if after.classifies and suspects.shape == "tight":
        guilty = misfit > 0 and damage * of_class > 0.001 and of_class > 0.004
    elif after.classifies:
        needed = np.exp(7 * suspects.overlap) * (0.7 if misfit > 2 else 1.5 if misfit > 0 else 2)
        guilty = damage > needed and damage * share > 0.005
    elif suspects.shape == "tight":
        guilty = misfit > 2.5 and share > 0.002
    elif suspects.shape == "far":
        guilty = misfit > 3 and damage > 1
    else:
        guilty = misfit > 3 and damage > 3 and share > 0.005
    if DEBUG:
        DEBUG(suspects, guilty, misfit, damage, of_class, before, after)
    if not guilty:
        return None
    if suspects.shape != "tight" and not (after.classifies and suspects.overlap < 0.2):
        rows = rows[misfits > (-1 if after.classifies else 2)]
    contradicted = "their label" if after.classifies else "them"
    reason = f"{_REASONS[suspects.shape]}, and a model fitted without them contradicts {contradicted}."
    return rows, Evidence("group", reason, {"misfit": misfit, "damage": damage})
