"""The Hessian of a linear model's objective, from weighted sums over the rows."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial

import numpy as np
from scipy import linalg

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Centered, Gradients

# Up to this many columns the Hessian is formed; wider data gets its diagonal.
NARROW = 2048
# Sums are corrected, and not made again, if at most this share of the rows has a new weight.
_FEW_ROWS = 0.3
# A correction that cancels all but this share of a column's sum has lost too many digits.
_CANCELLED = 1e-3
# In a matrix with a unit diagonal, eigenvalues under this share of the largest are rounding error.
_NULL = 1e-13


class Curvature:
    """``sum(weights * outer(a, a))`` over the rows ``a``, plus a penalty that spares the intercept.

    The sums are taken about the rows' mean, which keeps the digits of a column whose mean dwarfs
    its spread, and separates the intercept from the coefficients.

    Parameters
    ----------
    features : Gradients of shape (n, d)
    intercept : bool
    eps : float
        The relative error of the features' products.

    Attributes
    ----------
    weights : ndarray of shape (n,) or None
        Those of the last :meth:`update`.
    center : ndarray of shape (d,)
        The rows' weighted mean, or zero without an intercept.
    scatter : ndarray of shape (d, d) or (d,)
        The sums about it.
    complete : bool
        Whether this is the whole matrix, and not only its diagonal.
    narrow : bool
        Whether the whole matrix is small enough to form.
    """

    def __init__(self, features: Gradients, intercept: bool, eps: float) -> None:
        self.features = features
        self.intercept = intercept
        self.eps = eps
        self.narrow, self.complete = features.shape[1] <= NARROW, False
        self.weights: Floats | None = None
        self.center: Floats = np.zeros(features.shape[1])
        self.scatter: Floats = np.zeros(0)
        self._peak: Floats = np.zeros(0)

    def update(self, weights: Floats, complete: bool) -> None:
        """Bring the sums up to date with these weights, reading as few rows as possible."""
        if complete != self.complete or not self.correct(weights):
            self.complete = complete
            if self.intercept:
                self.center = self.features.mean(weights)
            if complete:
                self.scatter = self._sums(self.features, weights)
            else:
                squares = self.features.column_squares(weights)
                self.scatter = np.maximum(squares - weights.sum() * self.center**2, 0)
            self.weights, self._peak = weights, _diagonal(self.scatter)

    @property
    def varies(self) -> Mask:
        """Which columns have any spread. What rounding leaves of a constant one does not count."""
        assert self.weights is not None
        return _diagonal(self.scatter) > self.weights.sum() * (100 * self.eps * self.center) ** 2

    def inverse(self, penalty: float, cutoff: float | None = None) -> Callable[[Floats], Floats]:
        """Return a solver for right-hand sides of shape (d + 1, c), the intercept's row last.

        It gives nothing to a column that does not vary. With a ``cutoff``, it gives the shortest
        solution, as ``lstsq`` does, without the singular values under that share of the largest.
        """
        assert self.weights is not None
        center, total, varies = self.center, self.weights.sum(), self.varies
        scales = np.zeros((len(center), 1))
        scales[varies, 0] = (_diagonal(self.scatter)[varies] + penalty) ** -0.5
        within: Callable[[Floats], Floats] = np.asarray
        if self.complete:
            unit = scales * self.scatter * scales.T
            np.fill_diagonal(unit, 1)
            if cutoff is None:
                within = _solver(unit, definite=penalty > 0, eps=self.eps)
            else:
                within = _shortest(unit, scales, cutoff, self.eps)
                scales = varies[:, None].astype(np.float64)

        def solve(right: Floats) -> Floats:
            coef = scales * within(scales * (right[:-1] - np.outer(center, right[-1])))
            return np.vstack([coef, self.intercept * (right[-1] / total - center @ coef)])

        return solve

    def _sums(self, rows: Gradients, weights: Floats) -> Floats:
        if self.complete:
            return rows.gram(weights, self.center if self.intercept else None)
        return Centered(rows, self.center).column_squares(weights)

    def correct(self, weights: Floats) -> bool:
        """Add and subtract the rows whose weight changed, or return False if that will not do."""
        if self.weights is None:
            return False
        change = weights - self.weights
        if not change.any():
            return True
        if np.count_nonzero(change) > _FEW_ROWS * len(change):
            return False
        scatter, shift = self.scatter.copy(), np.zeros(len(self.center))
        for sign in (1, -1):
            if len(rows := np.flatnonzero(sign * change > 0)):
                part = self.features.take(rows)
                scatter += sign * self._sums(part, sign * change[rows])
                if self.intercept:
                    shift += Centered(part, self.center).rmatmat(change[rows, None])[:, 0]
            self._peak = np.maximum(self._peak, _diagonal(scatter))
        scatter -= (np.outer(shift, shift) if self.complete else shift**2) / weights.sum()
        if np.any(_diagonal(scatter) < _CANCELLED * self._peak):
            return False
        self.scatter, self.center = scatter, self.center + shift / weights.sum()
        self.weights = weights
        return True


class Summarised(Gradients):
    """Features whose mean and scatter, under nearly the same weights, need no pass over the rows.

    Parameters
    ----------
    sums : Curvature
        Complete, and with an intercept. It is not changed.
    """

    def __init__(self, sums: Curvature) -> None:
        self._sums, self._rows = copy(sums), sums.features
        self.shape = self._rows.shape

    def mean(self, weights: Floats) -> Floats:
        return self._sums.center if self._sums.correct(weights) else self._rows.mean(weights)

    def gram_matmat(self, V: Floats, weights: Floats, center: Floats | None = None) -> Floats:
        if not self._sums.correct(weights):
            return self._rows.gram_matmat(V, weights, center)
        offset = self._sums.center - (0 if center is None else center)
        return self._sums.scatter @ V + weights.sum() * np.outer(offset, offset @ V)

    def matmat(self, V: Floats) -> Floats:
        return self._rows.matmat(V)

    def rmatmat(self, U: Floats) -> Floats:
        return self._rows.rmatmat(U)

    def round_trip(self, V: Floats, weights: Floats, extra: Floats) -> tuple[Floats, Floats]:
        return self._rows.round_trip(V, weights, extra)

    def map_rows(self, V: Floats, function: Callable[[Floats], np.ndarray]) -> np.ndarray:
        return self._rows.map_rows(V, function)

    def gram(self, weights: Floats, center: Floats | None = None) -> Floats:
        return self._rows.gram(weights, center)

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        return self._rows.row_squares(column_weights)

    def column_squares(self, weights: Floats) -> Floats:
        return self._rows.column_squares(weights)

    def take(self, rows: Ints) -> Gradients:
        return self if len(rows) == self.shape[0] else self._rows.take(rows)


def _diagonal(scatter: Floats) -> Floats:
    return np.diag(scatter) if scatter.ndim == 2 else scatter


def _solver(matrix: Floats, definite: bool, eps: float) -> Callable[[Floats], Floats]:
    if definite:
        # A penalty can be too small to tell collinear columns apart in floating point.
        with suppress(linalg.LinAlgError):
            return partial(linalg.cho_solve, linalg.cho_factor(matrix))
    return linalg.pinvh(matrix, rtol=max(eps, _NULL)).__matmul__


def _shortest(
    unit: Floats, scales: Floats, cutoff: float, eps: float
) -> Callable[[Floats], Floats]:
    """The pseudo-inverse of the matrix in the columns' own units, in which length is measured."""
    # Rounding error is told from spread before the units come in, as they may be far apart.
    values, vectors = np.linalg.eigh(unit)
    real = values > max(eps, _NULL) * values[-1]
    sizes = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)
    axes, singular, _ = np.linalg.svd(sizes * vectors[:, real] * np.sqrt(values[real]), False)
    kept = singular > cutoff * singular[0]
    root = axes[:, kept] / singular[kept]
    return lambda right: root @ (root.T @ right)
