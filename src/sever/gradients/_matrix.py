"""A dense or sparse array in memory as an operator."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from sever._common.types import Floats, Ints
from sever.gradients._base import Gradients

# Work that needs a temporary does it a block at a time, so that no copy of the array is made.
_BLOCK_ENTRIES = 2**20
# A dense block of this size is still in the cache when it is used for the second time, and is large
# enough for BLAS to share among its threads.
_CACHE_ENTRIES = 2**19
# A gathered block is written as well as read, by one thread, and is quicker if it is smaller.
_GATHERED_ENTRIES = 2**17
# A subset of up to this many entries is copied, because gathering it at every product is slower.
_COPY_ENTRIES = 2**23
# From this share of the rows up, multiplying all of them is quicker than gathering a subset.
_MOST_ROWS = 0.4
_MOST_TWICE = 0.65


class Matrix(Gradients):
    """An explicit matrix, which is neither changed nor, if it holds floats, copied.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, p)
        Products are computed in its precision. Sparse formats other than CSR are converted.
    """

    def __init__(self, X: Any) -> None:
        X = sp.csr_array(X) if sp.issparse(X) else np.asarray(X)
        if X.ndim != 2:
            raise ValueError(f"Expected a row per sample in two dimensions, got shape {X.shape}.")
        if X.dtype not in (np.float32, np.float64):
            X = X.astype(np.float64)
        if sp.issparse(X) and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        self._X = X
        self._rows: Ints | None = None
        self._occupied: Matrix | bool | None = None
        self.shape = X.shape

    def matmat(self, V: Floats) -> Floats:
        if self._is_most:
            return self._whole().matmat(V)[self._rows]
        V = self._cast(V)
        out = np.empty((self.shape[0], V.shape[1]))
        for where, block in self._blocks(whole=True):
            # BLAS is twice as quick with the thin factor first.
            out[where] = block @ V if sp.issparse(block) else (V.T @ block.T).T
        return out

    def rmatmat(self, U: Floats) -> Floats:
        if self._is_most:
            return self._whole().rmatmat(self._spread(U))
        out = np.zeros((self.shape[1], U.shape[1]))
        for where, block in self._blocks(whole=True):
            out += (self._cast(U[where]).T @ block).T
        return out

    def round_trip(self, V: Floats, weights: Floats, extra: Floats) -> tuple[Floats, Floats]:
        # A gathered block serves both products, so gathering pays up to a larger share.
        if self._is_most and not (self._by_rows and self.shape[0] < _MOST_TWICE * len(self._X)):
            outputs, sums = self._whole().round_trip(V, self._spread(weights), self._spread(extra))
            return outputs[self._rows], sums
        outputs, sums, V = np.empty(extra.shape), np.zeros(V.shape), self._cast(V)
        # With several vectors the arithmetic is the cost, and a sparse slice is a copy.
        for where, block in self._blocks(whole=V.shape[1] > 1 or sp.issparse(self._X)):
            outputs[where] = along = block @ V
            sums += (self._cast(weights[where, None] * along + extra[where]).T @ block).T
        return outputs, sums

    def map_rows(self, V: Floats, function: Callable[[Floats], np.ndarray]) -> np.ndarray:
        if self.shape[0] * V.shape[1] <= _BLOCK_ENTRIES:
            return function(self.matmat(V))
        if V.shape[1] > self._width:
            return super().map_rows(V, function)
        V = self._cast(V)
        products = (block @ V for _, block in self._blocks(cached=False))
        return np.concatenate([function(np.asarray(part, np.float64)) for part in products])

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        if column_weights is None:
            column_weights = np.ones(self.shape[1])
        out = np.empty(self.shape[0])
        for where, squares in self._squares():
            out[where] = squares @ column_weights
        return out

    def column_squares(self, weights: Floats) -> Floats:
        out = np.zeros(self.shape[1])
        for where, squares in self._squares():
            out += weights[where] @ squares
        return out

    def gram(self, weights: Floats, center: Floats | None = None) -> Floats:
        out = np.zeros((self.shape[1], self.shape[1]))
        buffer, origin = None, np.zeros(self.shape[1]) if center is None else center
        for where, block in self._blocks(cached=False):
            root = np.sqrt(weights[where, None])
            if sp.issparse(block):
                scaled = block.multiply(root).tocsr()
                out += (scaled.T @ scaled).toarray()
            else:
                # Centring first keeps the digits of a column whose mean dwarfs its spread.
                buffer = np.empty_like(block, np.float64) if buffer is None else buffer
                scaled = np.subtract(block, origin, out=buffer[: len(block)])
                if (root != 1).any():
                    scaled *= root
                out += scaled.T @ scaled
        if center is not None and sp.issparse(self._X):
            return self._recenter(out, weights, center)
        return out

    def take(self, rows: Ints) -> "Matrix":
        if len(rows) == self.shape[0]:
            return self
        rows = rows if self._rows is None else self._rows[rows]
        if len(rows) * self._width <= _COPY_ENTRIES:
            return Matrix(self._X[rows])
        view = copy(self)
        view._rows, view.shape = rows, (len(rows), self.shape[1])
        return view

    @property
    def _width(self) -> float:
        """Stored entries per row."""
        return max(self._X.size / max(self._X.shape[0], 1), 1)

    @property
    def _is_most(self) -> bool:
        return self._rows is not None and len(self._rows) >= _MOST_ROWS * self._X.shape[0]

    @property
    def _by_rows(self) -> bool:
        return not sp.issparse(self._X) and not self._X.flags.f_contiguous

    def _whole(self) -> "Matrix":
        whole = copy(self)
        whole._rows, whole.shape = None, self._X.shape
        return whole

    def _spread(self, values: Floats) -> Floats:
        """A subset's values in their places among all the rows, and zeros for the others."""
        spread = np.zeros((self._X.shape[0], *values.shape[1:]))
        spread[self._rows] = values
        return spread

    def _blocks(self, whole: bool = False, cached: bool = True) -> Iterator[tuple[slice, Any]]:
        """Yield positions and their rows; all at once if ``whole`` and that needs no copy.

        A block may be overwritten by the next.
        """
        n, entries = self.shape[0], _BLOCK_ENTRIES
        if cached and self._by_rows:
            entries = _CACHE_ENTRIES if self._rows is None else _GATHERED_ENTRIES
        step = max(int(entries / self._width), 1)
        if self._rows is None and (whole or n <= step):
            yield slice(None), self._X
            return
        # Gathering into one buffer is a third quicker, but `take` would copy a strided array whole.
        in_place = self._rows is not None and self._by_rows and self._X.flags.c_contiguous
        buffer = np.empty((step * in_place, self.shape[1]), self._X.dtype)
        for start in range(0, n, step):
            where = slice(start, start + step)
            if self._rows is None:
                yield where, self._X[where]
            elif in_place:
                rows = self._rows[where]
                yield where, np.take(self._X, rows, axis=0, out=buffer[: len(rows)], mode="clip")
            else:
                yield where, self._X[self._rows[where]]

    def _squares(self) -> Iterator[tuple[slice, Any]]:
        """As :meth:`_blocks`, with every entry squared."""
        buffer = None
        for where, block in self._blocks():
            if sp.issparse(block):
                squares = np.square(block.data, dtype=np.float64)
                yield where, sp.csr_array((squares, block.indices, block.indptr), shape=block.shape)
            else:
                buffer = np.empty_like(block, np.float64) if buffer is None else buffer
                yield where, np.square(block, out=buffer[: len(block)], dtype=np.float64)

    def _cast(self, V: Floats) -> Floats:
        # A float64 factor would make NumPy convert all of a float32 array.
        return np.asarray(V, dtype=self._X.dtype)


def occupied(matrix: Matrix) -> Matrix:
    """Return a sparse matrix without its empty columns if they are the most, or else itself."""
    X = matrix._X
    if not sp.issparse(X) or matrix._rows is not None:
        return matrix
    if matrix._occupied is None:
        used = np.flatnonzero(np.bincount(X.indices))
        matrix._occupied = 0 < len(used) < X.shape[1] / 2 and Matrix(X[:, used])
    return matrix._occupied if isinstance(matrix._occupied, Matrix) else matrix
