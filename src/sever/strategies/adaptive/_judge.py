"""One judge for every group: the same few figures, from a fit with its rows and one without."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Whitened, whiten
from sever.strategies._base import Evidence
from sever.strategies.adaptive._candidate import Candidate
from sever.strategies.adaptive._errors import Errors
from sever.strategies.adaptive._opinion import Opinion
from sever.strategies.adaptive._shape import Shape
from sever.strategies.adaptive._space import Space
from sever.strategies.adaptive._thresholds import DOUBTFUL, FITS, GROSS, KINDS, WEIGHTS

# From this many rows, and this share of the table, a group is no longer small.
_MANY, _LARGE = 50, 0.03
# The ranges over which a group comes to count as made up, as at home, and as leaving a fit unmoved.
_MADE_UP, _AT_HOME, _UNMOVED = (0.3, 0.55), (0.2, 0.4), (0.6, 0.85)


@dataclass(frozen=True, eq=False)
class Case:
    """What a trial showed of a candidate.

    Attributes
    ----------
    candidate : Candidate
    rows : ndarray of int
        The members that go if it is convicted. The others were swept up with them.
    kind : str
        The family of the errors, and whether the rows repeat something. It selects the weights.
    figures : dict of str to float
        Free of units, and on scales on which they can be added up.
    evidence : Evidence
    """

    candidate: Candidate
    rows: Ints
    kind: str
    figures: dict[str, float]
    evidence: Evidence

    @property
    def is_most_of_class(self) -> bool:
        return self.figures["of_class"] > 0.5

    @property
    def is_contradicted(self) -> bool:
        """Whether a person who looked at the rows would find their targets surprising."""
        least = 0 if self.kind.startswith("labels") else np.arcsinh(FITS)
        return self.figures["second"] > least


def guilt(case: Case) -> float:
    """The log-odds that a group is bad."""
    column = KINDS.index(case.kind)
    return sum(weights[column] * case.figures[name] for name, weights in WEIGHTS.items())


class Hearing:
    """Two fits, of which ``after`` left out some candidates: the rows ``absent``."""

    def __init__(
        self, space: Space, opinion: Opinion, before: Errors, after: Errors, absent: Mask
    ) -> None:
        self._space, self._opinion, self._absent = space, opinion, absent
        self.before, self.after = before, after

    def case(self, candidate: Candidate) -> Case:
        """Measure the candidate."""
        problem, rows, after = self._space.problem, candidate.rows, self.after
        weights, peers = problem.weights[rows], problem.codes == problem.codes[rows[0]]
        # Values that are very far out make the model absurdly sure, and right only by luck.
        misfits = np.abs(after.misfits[rows]) if candidate.leverage > 1 else after.misfits[rows]
        misfit = float(np.median(misfits))
        unmoved = 0.0
        if after.family == "gradients":
            second, damage, unmoved = self._from_gradients(rows)
        else:
            second = float(np.median(self._second[rows]))
            damage = float(np.average(self._damages[rows], weights=weights))
        share = min(weights.sum() / problem.weights.sum() * candidate.leverage / _LARGE, 1)
        shape = Shape.of(
            self._space, rows, after.fit.targets if after.family == "targets" else None
        )
        # Rows that were picked for a value are not there because they repeat.
        repeats = 0.0 if candidate.marks else shape.repeats
        neighbours, company = self._opinion.neighbours_on(rows, self._witnesses)
        made_up, odds = min(shape.tight + shape.novelty, 1), 0.0
        if after.family == "labels" and not candidate.is_repeated:
            # Without its harder half, a rare class is unlikely anywhere.
            odds = np.log(np.bincount(problem.codes).max() / peers.sum())
        harm = np.arcsinh(np.clip(damage * share * (1 - repeats), 0, GROSS))
        natural = max(np.interp(made_up, _MADE_UP, (1, 0)) - shape.far, 0)
        figures = {
            "base": 1.0,
            # How wrong they look: to the learner without them, to its correction by their
            # neighbours, and to the neighbours alone. Beyond a point, more says nothing new.
            "misfit": np.arcsinh(np.clip(misfit - odds, -GROSS, GROSS)),
            "second": np.arcsinh(min(second, GROSS)),
            "neighbours": np.arcsinh(neighbours - odds * (neighbours > 0)),
            "damage": harm,
            "any_damage": min(harm, 0.5),
            # An honest region is varied, near the others, with values like theirs, and alone there.
            # It may have one target, so that counts for half.
            "made_up": made_up,
            "unnatural": min(made_up + shape.far + shape.alike / 2 + company, 1),
            # A second way to write a digit troubles a linear model, and not a flexible one.
            "at_home": natural
            * self._worth_keeping
            * np.interp(self._opinion.at_home(rows), _AT_HOME, (0, 1)),
            # A model that merely lacks a term gives way to the rows that need it. A long tail does
            # not move it either, but fades into the other rows.
            "unmoved": unmoved * max(1 - 2 * candidate.overlap, 0) * (problem.classes is None),
            "overlap": max(candidate.overlap, repeats),
            # Chance makes small groups, and a class may have kinds of its own.
            "size": np.log(min(len(rows) * candidate.leverage / _MANY, 1)),
            "share": np.log(share),
            "of_class": weights.sum() / problem.weights[peers].sum(),
        }
        what = "their label" if after.family == "labels" else "them"
        evidence = Evidence(
            "slice" if candidate.marks else "group",
            f"{candidate.shape}, and a model fitted without them contradicts {what}.",
            {"misfit": misfit, "damage": damage},
            candidate.marks,
        )
        least = {"targets": min(DOUBTFUL, misfit / 2), "labels": min(0, misfit - FITS)}
        if self._space.is_learned:
            # A member that is right by a narrow margin would teach the same again.
            least["labels"] = float(np.median(after.misfits)) / 2
        fits = after.misfits[rows] < least.get(after.family, 0)
        fits &= not candidate.is_closed
        kind = f"{after.family}, {'repeated' if candidate.is_repeated else 'varied'}"
        if kind == "labels, varied" and problem.max_fits and not self._space.has_inputs:
            # A flexible learner gives a group a place of its own, where it does others no damage.
            kind = "labels, flexible"
        return Case(candidate, rows[~fits], kind, figures, evidence)

    @cached_property
    def _worth_keeping(self) -> float:
        """1 if more absent rows go wrong without them than other rows come right; falling to 0."""
        was_wrong, is_wrong = self.before.values > 0, self.after.values > 0
        gained = (1.0 * was_wrong - is_wrong)[self.after.fitted].sum()
        return float(np.clip(2 - gained / max(int(is_wrong[self._absent].sum()), 1), 0, 1))

    @cached_property
    def _witnesses(self) -> Mask:
        return self._space.among & ~self._absent

    @cached_property
    def _second(self) -> Floats:
        errors = self._opinion.errors(self.after, self._witnesses, np.flatnonzero(self._absent))
        return errors if self.after.family == "labels" else np.abs(errors)

    @cached_property
    def _damages(self) -> Floats:
        """How far each absent row raises the summed loss of the others.

        At the fit with a group, the others' gradient balances the group's, and at the fit without
        it their gradient is zero. So by the trapezoid rule, the damage is half of a member's slope
        times the change in its error.
        """
        before, after = self.before, self.after
        slopes = before.slopes * (1 if after.family == "labels" else before.unit / after.unit)
        return slopes * (after.values - before.values) / after.unit / 2

    @cached_property
    def _white(self) -> Whitened:
        """The others' gradients, whose scatter stands in for the curvature."""
        gradients = self.after.fit.gradients.take(self._others)
        return whiten(gradients, self._space.problem.weights[self._others], 0.0, self._space.rng)

    @cached_property
    def _others(self) -> Ints:
        return self._space.sample[self.after.fitted[self._space.sample]]

    def _from_gradients(self, rows: Ints) -> tuple[float, float, float]:
        """How far the rows' gradients stood from the others', in units of the spread; their damage;
        and how much of their pull a fit with them leaves.

        Rows that the model merely cannot fit are balanced by others that it misses the other way.
        """
        white, m = self._white, len(rows)
        after, before, others = (
            white.of(errors.fit.gradients.take(some))
            for errors, some in (
                (self.after, rows),
                (self.before, rows),
                (self.before, self._others),
            )
        )
        mean = after.mean(np.ones(m))
        # Every row resembles itself, which among many columns would make any few rows a group.
        along = before.matmat(mean[:, None])[:, 0] - before.row_squares() / m
        usual = others.matmat(mean[:, None])
        distance = (np.median(along) - usual.mean()) / (usual.std() + 1e-300)
        damage = along.sum() * len(usual) / self.after.fitted.sum() / 2
        left = before.mean(np.ones(m)) @ mean / (mean @ mean + 1e-300)
        return float(distance), float(damage), float(np.interp(left, _UNMOVED, (0, 1)))
