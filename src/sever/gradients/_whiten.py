"""Rows in coordinates where every direction has the same variance."""

from functools import partial

import numpy as np

from sever._common.types import Floats, Ints
from sever.gradients._base import Gradients
from sever.gradients._compose import Centered
from sever.gradients._spectrum import top_directions

# Up to this many columns the covariance is formed; wider data gets a diagonal plus a low rank.
_NARROW = 256
_RANK = 24
# Added to the correlation matrix, so that a direction with no variance is not blown up.
_SHRINKAGE = 0.02


class Whitened(Gradients):
    """Row i is ``M (a_i - center)``, where ``M.T @ M`` inverts a regularised scatter matrix.

    ``M = (I - axes diag(cuts) axes.T) diag(scales)``: the columns are scaled, and then some
    orthonormal axes are shortened or stretched. Build one with :func:`whiten`.
    """

    def __init__(self, base: Centered, scales: Floats, axes: Floats, cuts: Floats) -> None:
        self.base = base
        self.scales = scales
        self.axes = axes
        self.cuts = cuts
        self.shape = base.shape

    def matmat(self, V: Floats) -> Floats:
        return self.base.matmat(self.scales[:, None] * self._shorten(V))

    def rmatmat(self, U: Floats) -> Floats:
        return self._shorten(self.scales[:, None] * self.base.rmatmat(U))

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        if column_weights is not None:
            raise NotImplementedError("Whitened columns are mixtures and take no weights.")
        scaled_axes = self.scales[:, None] * self.axes
        complete = self.axes.shape[1] == self.shape[1]
        squares = np.zeros(self.shape[0]) if complete else self.base.row_squares(self.scales**2)
        gains = (1 - self.cuts) ** 2 - (not complete)
        if len(gains):
            squares += self.base.map_rows(scaled_axes, partial(_weighted_squares, gains))
        return np.maximum(squares, 0)

    def column_squares(self, weights: Floats) -> Floats:
        return np.diag(self.gram(weights))

    def take(self, rows: Ints) -> "Whitened":
        return Whitened(self.base.take(rows), self.scales, self.axes, self.cuts)

    def of(self, rows: Gradients) -> "Whitened":
        """Return other rows in the same coordinates."""
        return Whitened(Centered(rows, self.base.center), self.scales, self.axes, self.cuts)

    def _shorten(self, V: Floats) -> Floats:
        if not self.cuts.size:
            return V
        return V - self.axes @ (self.cuts[:, None] * (self.axes.T @ V))


def _weighted_squares(weights: Floats, rows: Floats) -> Floats:
    return np.square(rows, out=rows) @ weights


def whiten(rows: Gradients, weights: Floats, penalty: float, rng: np.random.Generator) -> Whitened:
    """Whiten by the scatter ``sum(weights * outer(a - mean, a - mean)) + penalty * I``.

    A whitened row's squared norm is then its leverage per unit of weight. Without a penalty, the
    result does not depend on the columns' units.
    """
    p = rows.shape[1]
    centered = Centered(rows, rows.mean(weights))
    scatter = rows.gram(weights, centered.center) if p <= _NARROW else None
    squares = centered.column_squares(weights) if scatter is None else np.diag(scatter)
    # What rounding leaves of a constant column is not variance.
    squares = np.where(squares > 1e-13 * weights.sum() * centered.center**2, squares, 0)
    diagonal = (1 + _SHRINKAGE) * squares + penalty
    scales = np.divide(1, np.sqrt(diagonal), out=np.zeros(p), where=diagonal > 0)
    ridge = np.where(diagonal > 0, 1 - squares * scales**2, 1)

    if scatter is not None:
        values, axes = np.linalg.eigh(scales[:, None] * scatter * scales + np.diag(ridge))
    else:
        scaled = Whitened(centered, scales, np.zeros((p, 0)), np.zeros(0))
        values, axes = top_directions(
            scaled, _RANK, weights=weights, max_passes=3, random_state=rng
        )
        values = np.maximum(values * weights.sum() + ridge @ axes**2, 1)
    return Whitened(centered, scales, axes, 1 - np.maximum(values, _SHRINKAGE / 2) ** -0.5)
