"""The interface that every matrix of gradients or features has."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from sever._common.types import Floats, Ints

# The most entries of a product that are held at once, where it is only wanted row by row.
_HELD_ENTRIES = 2**22


class Gradients(ABC):
    """An n-by-p matrix ``G`` with a row per training row, known through its products.

    Arguments and results are NumPy arrays, wherever the rows themselves live. The methods that are
    not abstract are written in terms of the others; override them where one pass over the data can
    do the work of two.

    Attributes
    ----------
    shape : tuple of int
        The number of rows, n, and of columns, p.
    """

    shape: tuple[int, int]

    @abstractmethod
    def matmat(self, V: Floats) -> Floats:
        """Return ``G @ V``, of shape (n, k), for ``V`` of shape (p, k)."""

    @abstractmethod
    def rmatmat(self, U: Floats) -> Floats:
        """Return ``G.T @ U``, of shape (p, k), for ``U`` of shape (n, k)."""

    @abstractmethod
    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        """Return ``G**2 @ column_weights``: by default, each row's squared norm."""

    @abstractmethod
    def column_squares(self, weights: Floats) -> Floats:
        """Return ``weights @ G**2``, of shape (p,)."""

    @abstractmethod
    def take(self, rows: Ints) -> "Gradients":
        """Return the operator made of the rows at these increasing positions."""

    def round_trip(self, V: Floats, weights: Floats, extra: Floats) -> tuple[Floats, Floats]:
        """Return ``G @ V`` and ``G.T @ (diag(weights) @ G @ V + extra)``.

        ``extra``, of shape (n, k), lets an operator that is made of others pass the work on whole,
        so that the rows are read once for both products.
        """
        outputs = self.matmat(V)
        return outputs, self.rmatmat(weights[:, None] * outputs + extra)

    def map_rows(self, V: Floats, function: Callable[[Floats], np.ndarray]) -> np.ndarray:
        """Return ``function(G @ V)``, for a function that treats each row alone.

        It is called on some rows at a time, and where they live. It may overwrite its argument.
        """
        n, step = self.shape[0], max(_HELD_ENTRIES // max(V.shape[1], 1), 1)
        if n <= step:
            return function(self.matmat(V))
        parts = (self.take(np.arange(i, min(i + step, n))) for i in range(0, n, step))
        return np.concatenate([function(part.matmat(V)) for part in parts])

    def gram_matmat(self, V: Floats, weights: Floats, center: Floats | None = None) -> Floats:
        """Return :meth:`gram` times ``V``, without forming it."""
        if center is None:
            return self.round_trip(V, weights, np.zeros((self.shape[0], V.shape[1])))[1]
        shift = center @ V
        outputs, sums = self.round_trip(V, weights, -weights[:, None] * shift)
        return sums - np.outer(center, weights @ (outputs - shift))

    def gram(self, weights: Floats, center: Floats | None = None) -> Floats:
        """Return the p-by-p matrix ``(G - center).T @ diag(weights) @ (G - center)``.

        The weights are not negative. Only for operators with few columns.
        """
        p = self.shape[1]
        blocks = [np.eye(p, min(64, p - start), -start) for start in range(0, p, 64)]
        gram = np.hstack([self.gram_matmat(block, weights) for block in blocks])
        return gram if center is None else self._recenter(gram, weights, center)

    def mean(self, weights: Floats) -> Floats:
        """Return the weighted mean of the rows, of shape (p,)."""
        return self.rmatmat(weights[:, None] / weights.sum())[:, 0]

    def _recenter(self, gram: Floats, weights: Floats, center: Floats) -> Floats:
        cross = np.outer(self.rmatmat(weights[:, None]), center)
        return gram - cross - cross.T + weights.sum() * np.outer(center, center)
