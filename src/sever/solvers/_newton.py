"""Minimise a convex loss of a linear map's outputs, in few passes over the rows.

The method is L-BFGS that starts from the Hessian's diagonal. The whole Hessian takes its place once
the steps have cost as much as forming it does, so easy problems never pay for it and hard ones do
not crawl. Outputs are linear along a search direction, so the line search reads no rows, and a step
costs two passes. Least squares on narrow data takes one step.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sever._common.types import Floats, Mask
from sever.gradients import Gradients
from sever.solvers._curvature import Curvature
from sever.solvers.heads import LossTerms

_MEMORY = 20
# A strategy tries several removals from the same rows, so the last fit is often not the nearest.
_STARTS = 3
# The Hessian is formed again once this share of the curvature has moved to other rows.
_DRIFT = 0.3
# Several outputs share one Hessian, which is crude however fresh it is.
_DRIFT_OF_SEVERAL = 0.6
# A row has lost its curvature when it has under this share of what the Hessian holds.
_FADED = 0.01
# What the Hessian costs in steps: its diagonal, and each column of the whole.
_DIAGONAL_PRICE = 3
_COLUMN_PRICE = 1 / 30
# The diagonal helps little, so it is formed again only after this many steps.
_DIAGONAL_LIFE = 10
# A rough solution has this many times the tolerance, and is about as near as scikit-learn's get.
_ROUGH = 100


@dataclass(frozen=True, eq=False)
class Objective:
    """``weights @ head(outputs).losses + penalty / 2 * |coef|**2``

    Attributes
    ----------
    head : callable
        From outputs of shape (n, c) to each row's loss, which is not negative, and its derivative.
    weights : ndarray of shape (n,)
        Zero for the rows that are left out.
    penalty : float
    baseline : ndarray of shape (c,)
        The best constant output.
    curvature : callable, optional
        From the head to each row's second derivative, or its average over several outputs.
        None stands for the constant 1 of least squares.
    cutoff : float, optional
        For least squares without a penalty: see :meth:`Curvature.inverse`.
    """

    head: Callable[[Floats], LossTerms]
    weights: Floats
    penalty: float
    baseline: Floats
    curvature: Callable[[LossTerms], Floats] | None = None
    cutoff: float | None = None

    def at(self, theta: Floats, outputs: Floats) -> "Point":
        """Evaluate at parameters whose outputs are known."""
        head = self.head(outputs)
        value = self.weights @ head.losses + self.penalty / 2 * np.sum(theta[:-1] ** 2)
        return Point(theta, outputs, head, float(value), self.weights[:, None] * head.deltas)


@dataclass(frozen=True, eq=False)
class Point:
    """Parameters of shape (d + 1, c), the intercept's row last, and what follows from them."""

    theta: Floats
    outputs: Floats
    head: LossTerms
    value: float
    pulls: Floats


class Newton:
    """Solves one objective after another on the same rows, each from the nearest recent solution.

    Parameters
    ----------
    features : Gradients of shape (n, d)
    intercept : bool
    eps : float
        The relative error of the features' products.

    Attributes
    ----------
    hessian : Curvature
    """

    def __init__(self, features: Gradients, intercept: bool, eps: float) -> None:
        self.features = features
        self.intercept = intercept
        self.hessian = Curvature(features, intercept, eps)
        # The rows, parameters and outputs of the last solution and of those nearest to it.
        self._starts: list[tuple[Mask, Floats, Floats]] = []
        # The steps taken since the whole Hessian, and since any part of it, was formed.
        self._since_whole = self._since_any = 0

    def minimize(
        self, objective: Objective, tol: float, max_iter: int, rough: bool
    ) -> tuple[Point, int, bool]:
        """Return the last point, the number of steps, and whether they converged.

        They have converged when a step promises less than ``tol**2`` of the objective, or somewhat
        more if a ``rough`` solution will do.
        """
        if objective.curvature is None and self.hessian.narrow:
            theta = self._least_squares(objective)
            return objective.at(theta, self._outputs(theta)), 1, True
        point = self._constant(objective)
        # An exact fit has an objective of zero, which no step is small against.
        floor, rows = 1e-6 * point.value, objective.weights > 0
        if self._starts:
            self._starts.sort(key=lambda start: -np.count_nonzero(start[0] != rows))
            warm = objective.at(*self._starts[-1][1:])
            point = warm if warm.value < point.value else point
        point, n_steps, converged = self._descend(
            objective, point, (_ROUGH * tol if rough else tol) ** 2, floor, max_iter, rough
        )
        self._starts = [*self._starts, (rows, point.theta, point.outputs)][-_STARTS:]
        return point, n_steps, converged

    def _least_squares(self, objective: Objective) -> Floats:
        """One step solves it from anywhere, and from zero it gives the shortest solution."""
        self._update(objective.weights, True)
        start = self._constant(objective)
        solve = self.hessian.inverse(objective.penalty, objective.cutoff)
        return start.theta - solve(self._gradient(objective, start))

    def _descend(
        self,
        objective: Objective,
        point: Point,
        share: float,
        floor: float,
        max_iter: int,
        rough: bool,
    ) -> tuple[Point, int, bool]:
        # Earlier objectives that were solved without the whole Hessian are no reason to form it.
        self._since_whole = 0
        self._refresh(objective, point)
        point = self._without_idle_columns(objective, point)
        pairs: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        solve, previous = None, None
        for step in range(1, max_iter + 1):
            gradient = self._gradient(objective, point)
            if previous is not None:
                pairs.append((point.theta - previous[0], gradient - previous[1]))
            previous = point.theta, gradient
            if solve is None or self._refresh(objective, point):
                solve = self.hessian.inverse(objective.penalty, objective.cutoff)
            direction = -_two_loops(gradient, pairs, solve)
            enough = share * (point.value + floor)
            if (
                not rough
                and -np.vdot(gradient, direction) <= enough
                and self._fade(objective, point)
            ):
                solve = self.hessian.inverse(objective.penalty, objective.cutoff)
                direction = -_two_loops(gradient, pairs, solve)

            self._since_whole += 1
            self._since_any += 1
            slope = float(np.vdot(gradient, direction))
            move = self._outputs(direction)
            start, point = point, _line_search(objective, point, direction, move, slope)
            if point is start or -slope <= enough:
                return point, step, True
        return point, max_iter, False

    def _constant(self, objective: Objective) -> Point:
        n, d = self.features.shape
        theta = np.zeros((d + 1, len(objective.baseline)))
        theta[-1] = objective.baseline * self.intercept
        return objective.at(theta, np.tile(theta[-1], (n, 1)))

    def _without_idle_columns(self, objective: Objective, point: Point) -> Point:
        """Forget the coefficients of columns that only left-out rows use. No step moves them."""
        idle = point.theta[:-1] * ~self.hessian.varies[:, None]
        if not idle.any():
            return point
        step = np.vstack([-idle, self.hessian.center @ idle])
        return objective.at(point.theta + step, point.outputs + self._outputs(step))

    def _outputs(self, theta: Floats) -> Floats:
        return self.features.matmat(theta[:-1]) + theta[-1]

    def _gradient(self, objective: Objective, point: Point) -> Floats:
        by_coef = self.features.rmatmat(point.pulls) + objective.penalty * point.theta[:-1]
        return np.vstack([by_coef, self.intercept * point.pulls.sum(axis=0)])

    def _refresh(self, objective: Objective, point: Point) -> bool:
        """Update the Hessian where that is worth its price, and say whether it changed."""
        hessian, old, new = self.hessian, self.hessian.weights, _curvatures(objective, point)
        if objective.curvature is None:
            return self._update(new, False)
        # A step with several outputs costs about as much as four with one.
        price = _COLUMN_PRICE * self.features.shape[1] / min(point.theta.shape[1], 4)
        whole = hessian.narrow and self._since_whole + _DIAGONAL_PRICE >= price
        drift = _DRIFT_OF_SEVERAL if point.theta.shape[1] > 1 else _DRIFT
        drifted = old is None or np.abs(new - old).sum() > drift * (new + old).sum()
        if whole and (drifted or not hessian.complete):
            self._since_whole = 0
            return self._update(new, True)
        if old is None or (drifted and not hessian.complete and self._since_any >= _DIAGONAL_LIFE):
            self._since_any = 0
            return self._update(new, False)
        return self._update(np.where((old == 0) | (new == 0), new, old), hessian.complete)

    def _fade(self, objective: Objective, point: Point) -> bool:
        """Take the rows that have lost their curvature out of the Hessian, and say if any had.

        A few huge ones move little of the total, but make every step look like the last.
        """
        old, new = self.hessian.weights, _curvatures(objective, point)
        assert old is not None
        return self._update(np.where(new < _FADED * old, new, old), self.hessian.complete)

    def _update(self, weights: Floats, complete: bool) -> bool:
        old = self.hessian.weights
        if old is not None and complete == self.hessian.complete and np.array_equal(old, weights):
            return False
        self.hessian.update(weights, complete)
        return True


def _curvatures(objective: Objective, point: Point) -> Floats:
    if objective.curvature is None:
        return objective.weights
    # Saturated rows have no curvature left in floating point, and all rows can saturate.
    return objective.weights * np.maximum(objective.curvature(point.head), 1e-12)


def _two_loops(
    gradient: Floats, pairs: deque[tuple[Floats, Floats]], solve: Callable[[Floats], Floats]
) -> Floats:
    """Apply the inverse Hessian, corrected by past steps and the changes in gradient over them."""
    usable = [(s, y, bend) for s, y in pairs if (bend := np.vdot(s, y)) > 0]
    shares = []
    for s, y, bend in reversed(usable):
        shares.append(np.vdot(s, gradient) / bend)
        gradient = gradient - shares[-1] * y
    result = solve(gradient)
    if usable:
        _, y, bend = usable[-1]
        result *= bend / np.vdot(y, solve(y))
    for (s, y, bend), share in zip(usable, reversed(shares), strict=True):
        result += (share - np.vdot(y, result) / bend) * s
    return result


def _line_search(
    objective: Objective, start: Point, direction: Floats, move: Floats, slope: float
) -> Point:
    """Find a point near the lowest on the line, or return ``start`` if none is lower."""
    best, length, low, high = start, 1.0, 0.0, np.inf
    # Next to the minimum a step gains less than the rounding error of the value.
    ceiling = start.value * (1 + 1e-13)
    for _ in range(50 if slope < 0 else 0):
        point = objective.at(start.theta + length * direction, start.outputs + length * move)
        here = np.vdot(point.pulls, move)
        here += objective.penalty * np.vdot(point.theta[:-1], direction[:-1])
        if point.value <= ceiling and abs(here) <= -slope / 4:
            return point
        best = point if point.value < best.value else best
        low, high = (length, high) if here < 0 and point.value <= ceiling else (low, length)
        secant = length * slope / (slope - here) if here > slope else np.inf
        width = min(high - low, 10 * length)
        length = float(np.clip(secant, low + width / 10, low + 0.9 * width))
    return best
