"""The region in which a planted row passes for a member of its class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.metrics.pairwise import euclidean_distances

from sever._common.types import Floats

# The pair (a, b) stands for the points with a.x <= b.
HalfSpace = tuple[Floats, float]

# Capping the multipliers turns a half-space that cannot be reached into a steep penalty.
_MAX_MULTIPLIER = 1e3


class FeasibleSet:
    """A sphere around the class mean, cut by the features' bounds and optionally by a slab.

    The sphere and the slab each hold the share `quantile` of the rows `X[members]`. The slab lies
    across the line from their mean to that of the other rows.
    """

    def __init__(self, X: Any, members: Any, quantile: float, slab: bool) -> None:
        own = X[members]
        self.center = own.mean(axis=0)
        self.radius = np.quantile(euclidean_distances(own, self.center[None]), quantile)
        self.lower, self.upper = X.min(axis=0), X.max(axis=0)
        if sparse.issparse(X):
            self.lower, self.upper = self.lower.toarray().ravel(), self.upper.toarray().ravel()
            self.whole = np.bincount(X.indices[X.data % 1 != 0], minlength=X.shape[1]) == 0
        else:
            self.whole = (np.floor(X) == X).all(axis=0)
        self.slab: list[HalfSpace] = []
        if slab:
            axis = self.center - X[~members].mean(axis=0)
            middle = axis @ self.center
            width = np.quantile(np.abs(own @ axis - middle), quantile)
            self.slab = [(axis, middle + width), (-axis, width - middle)]

    def project(self, point: Floats, half_spaces: Sequence[HalfSpace] = ()) -> Floats:
        """Return the feasible point nearest to `point`, inside `half_spaces` if it can be."""
        if not self.radius:
            return self.center
        # Here the sphere is the unit ball, so the solver's tolerances have no unit.
        goal, lower, upper = (np.array([point, self.lower, self.upper]) - self.center) / self.radius
        cuts = [(a, b) for a, b in [*self.slab, *half_spaces] if a.any()]
        normals = np.reshape([a * self.radius for a, _ in cuts], (len(cuts), len(goal)))
        lengths = np.linalg.norm(normals, axis=1)
        limits = np.array([b - a @ self.center for a, b in cuts]) / lengths
        normals /= lengths[:, None]

        # The dual has a multiplier for the ball and one per cut, however many features there are.
        def primal(multipliers: Floats) -> Floats:
            return np.clip((goal - multipliers[1:] @ normals) / (1 + multipliers[0]), lower, upper)

        def negative_dual(multipliers: Floats) -> tuple[float, Floats]:
            u = primal(multipliers)
            excess = np.append((u @ u - 1) / 2, normals @ u - limits)
            return goal @ u - u @ u / 2 - multipliers @ excess, -excess

        start = np.zeros(1 + len(cuts))
        bounds = [(0, None)] + [(0, _MAX_MULTIPLIER * (1 + np.linalg.norm(goal)))] * len(cuts)
        solution = minimize(
            negative_dual, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10
        )
        return self._pull_inside(self.center + self.radius * primal(solution.x))

    def furthest(self, direction: Floats, half_spaces: Sequence[HalfSpace] = ()) -> Floats:
        """Return a feasible point that goes nearly as far along `direction` as any."""
        reach = 20 * self.radius / (np.linalg.norm(direction) or 1.0)
        return self.project(self.center + reach * direction, half_spaces)

    def copies(self, point: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Repeat `point`, rounding at random in the columns that hold whole numbers."""
        # Rounding adds variance, so retreat until the mean squared distance fits the sphere.
        offset = point - self.center
        for share in np.linspace(1, 0, 51):
            point = self.center + share * offset
            fraction = point[self.whole] % 1
            if share**2 * offset @ offset + fraction @ (1 - fraction) <= 1.000001 * self.radius**2:
                break
        rows = np.tile(np.clip(point, self.lower, self.upper), (count, 1))
        rows[:, self.whole] = np.floor(rows[:, self.whole] + rng.random((count, len(fraction))))
        return rows

    def _pull_inside(self, point: Floats) -> Floats:
        """Undo any excess that the solver left, by moving towards the center."""
        offset = point - self.center
        usage = [(np.linalg.norm(offset), self.radius)]
        usage += [(a @ offset, max(b - a @ self.center, 0.0)) for a, b in self.slab]
        share = min((room / used for used, room in usage if used > room), default=1.0)
        return self.center + share * offset
