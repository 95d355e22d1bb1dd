"""Operators made of other operators. None of them copies or densifies its parts."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sever._common.types import Floats, Ints
from sever.gradients._base import Gradients


class Outer(Gradients):
    """Rows that are outer products: row i is ``kron(deltas[i], features[i])``.

    This is the gradient of any loss by the weights of a linear map.

    Parameters
    ----------
    deltas : ndarray of shape (n, c)
        The derivative of each row's loss by the map's c outputs.
    features : Gradients of shape (n, d)
        The map's inputs.
    """

    def __init__(self, deltas: Floats, features: Gradients) -> None:
        self.deltas = deltas
        self.features = features
        self.shape = (features.shape[0], deltas.shape[1] * features.shape[1])

    def matmat(self, V: Floats) -> Floats:
        (n, c), d, k = self.deltas.shape, self.features.shape[1], V.shape[1]
        outputs = self.features.matmat(V.reshape(c, d, k).transpose(1, 0, 2).reshape(d, c * k))
        return np.einsum("nc,nck->nk", self.deltas, outputs.reshape(n, c, k))

    def rmatmat(self, U: Floats) -> Floats:
        (n, c), d, k = self.deltas.shape, self.features.shape[1], U.shape[1]
        sums = self.features.rmatmat((self.deltas[:, :, None] * U[:, None, :]).reshape(n, c * k))
        return sums.reshape(d, c, k).transpose(1, 0, 2).reshape(c * d, k)

    def round_trip(self, V: Floats, weights: Floats, extra: Floats) -> tuple[Floats, Floats]:
        deltas = self.deltas
        if deltas.shape[1] > 1:
            return super().round_trip(V, weights, extra)
        outputs, sums = self.features.round_trip(V, weights * deltas[:, 0] ** 2, deltas * extra)
        return deltas * outputs, sums

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        squares = self.deltas**2
        if column_weights is None:
            return squares.sum(axis=1) * self.features.row_squares()
        per_output = column_weights.reshape(squares.shape[1], -1)
        return np.sum(squares.T * [self.features.row_squares(w) for w in per_output], axis=0)

    def column_squares(self, weights: Floats) -> Floats:
        return np.concatenate([self.features.column_squares(weights * d**2) for d in self.deltas.T])

    def take(self, rows: Ints) -> "Outer":
        return Outer(self.deltas[rows], self.features.take(rows))


class Stack(Gradients):
    """Operators with the same rows, side by side: a network's layers, or weights and intercept.

    Parameters
    ----------
    parts : sequence of Gradients
    """

    def __init__(self, parts: Sequence[Gradients]) -> None:
        self.parts = list(parts)
        ends = np.cumsum([part.shape[1] for part in self.parts])
        self._cuts = ends[:-1]
        self.shape = (self.parts[0].shape[0], int(ends[-1]))

    def matmat(self, V: Floats) -> Floats:
        pieces = zip(self.parts, np.split(V, self._cuts), strict=True)
        return np.asarray(sum(part.matmat(piece) for part, piece in pieces))

    def rmatmat(self, U: Floats) -> Floats:
        return np.vstack([part.rmatmat(U) for part in self.parts])

    def round_trip(self, V: Floats, weights: Floats, extra: Floats) -> tuple[Floats, Floats]:
        if len(self.parts) == 1:
            return self.parts[0].round_trip(V, weights, extra)
        # Only one part can be read once, and a linear model's first part is its large one.
        rest, cut = Stack(self.parts[1:]), self._cuts[0]
        others = rest.matmat(V[cut:])
        extra = extra + weights[:, None] * others
        outputs, sums = self.parts[0].round_trip(V[:cut], weights, extra)
        return outputs + others, np.vstack([sums, rest.rmatmat(weights[:, None] * outputs + extra)])

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        if column_weights is None:
            return np.sum([part.row_squares() for part in self.parts], axis=0)
        pieces = zip(self.parts, np.split(column_weights, self._cuts), strict=True)
        return np.sum([part.row_squares(piece) for part, piece in pieces], axis=0)

    def column_squares(self, weights: Floats) -> Floats:
        return np.concatenate([part.column_squares(weights) for part in self.parts])

    def take(self, rows: Ints) -> "Stack":
        return Stack([part.take(rows) for part in self.parts])


class Centered(Gradients):
    """An operator with one vector subtracted from every row.

    Parameters
    ----------
    base : Gradients of shape (n, p)
    center : ndarray of shape (p,)
    """

    def __init__(self, base: Gradients, center: Floats) -> None:
        self.base = base
        self.center = center
        self.shape = base.shape

    def matmat(self, V: Floats) -> Floats:
        return self.base.matmat(V) - self.center @ V

    def rmatmat(self, U: Floats) -> Floats:
        return self.base.rmatmat(U) - np.outer(self.center, U.sum(axis=0))

    def round_trip(self, V: Floats, weights: Floats, extra: Floats) -> tuple[Floats, Floats]:
        shift = self.center @ V
        outputs, sums = self.base.round_trip(V, weights, extra - weights[:, None] * shift)
        outputs = outputs - shift
        return outputs, sums - np.outer(self.center, weights @ outputs + extra.sum(axis=0))

    def map_rows(self, V: Floats, function: Callable[[Floats], np.ndarray]) -> np.ndarray:
        return self.base.map_rows(V, partial(_less, self.center @ V, function))

    def gram_matmat(self, V: Floats, weights: Floats, center: Floats | None = None) -> Floats:
        both = self.center if center is None else self.center + center
        return self.base.gram_matmat(V, weights, both)

    def mean(self, weights: Floats) -> Floats:
        return self.base.mean(weights) - self.center

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        weighted = self.center if column_weights is None else self.center * column_weights
        cross = self.base.matmat(weighted[:, None])[:, 0]
        squares = self.base.row_squares(column_weights) - 2 * cross + self.center @ weighted
        return np.maximum(squares, 0)

    def column_squares(self, weights: Floats) -> Floats:
        cross = self.center * self.base.rmatmat(weights[:, None])[:, 0]
        squares = self.base.column_squares(weights) - 2 * cross + weights.sum() * self.center**2
        return np.maximum(squares, 0)

    def take(self, rows: Ints) -> "Centered":
        return Centered(self.base.take(rows), self.center)


def _less(shift: Floats, function: Callable[[Floats], np.ndarray], outputs: Floats) -> np.ndarray:
    return function(np.subtract(outputs, shift, out=outputs))
