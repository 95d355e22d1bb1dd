"""Compiled loops that multiply a row from both sides while it is in the cache.

Importing this module loads Numba, so only :mod:`sever.gradients._sweep` does, for large matrices.
The loops hold no lock and start no threads. They take the same arguments after the matrix:

``rows``
    The m rows to visit.
``V``
    Vectors to project the rows on, or none. ``outputs``, of shape (m, k), gains the projections.
``weights``, ``pulls``, ``codes``
    ``pulls``, of shape (m, k), gains ``weights`` times the outputs. With class ``codes`` it is set
    to the derivative of the weighted cross-entropy instead, and the total loss is returned.
``sums``
    Gains the rows, each times its pulls; or is empty.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

# Sums may be reordered, so that they use vector instructions. NaN and infinity keep their meaning.
_compiled = njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
_inlined = njit(inline="always")


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [pointer, flag(0), flag(2), flag(1)])

    return types.void(address), generate


@_inlined
def _pull(i: int, outputs: Any, weights: Any, pulls: Any, codes: Any) -> float:
    k = outputs.shape[1]
    if not len(codes):
        for c in range(k if len(weights) else 0):
            pulls[i, c] += weights[i] * outputs[i, c]
        return 0.0
    # A single output is the second class's, against zero for the first.
    own = codes[i] - (k == 1)
    top = 0.0 if k == 1 else -np.inf
    for c in range(k):
        top = max(top, outputs[i, c])
    total = np.exp(-top) if k == 1 else 0.0
    for c in range(k):
        pulls[i, c] = np.exp(outputs[i, c] - top)
        total += pulls[i, c]
    for c in range(k):
        pulls[i, c] = weights[i] * (pulls[i, c] / total - (c == own))
    return weights[i] * (np.log(total) + top - (outputs[i, own] if own >= 0 else 0.0))


@_compiled
def dense(
    X: Any, rows: Any, V: Any, outputs: Any, weights: Any, pulls: Any, codes: Any, sums: Any
) -> float:
    """Visit the rows of a C-ordered array. ``V`` and ``sums`` have shape (k, p)."""
    loss, last, zero = 0.0, len(rows) - 1, X.dtype.type(0)
    # Four rows at a time share each load of V and of the sums. The last row fills a short group.
    for i in range(0, last + 1, 4):
        size = min(4, last + 1 - i)
        r0, r1, r2, r3 = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)], rows[i + size - 1]
        for ahead in range(i + 4, min(i + 8, last + 1)):
            start = X.ctypes.data + rows[ahead] * X.strides[0]
            for line in range(0, min(X.strides[0], AHEAD), 64):
                _prefetch(np.intp(start) + line)
        for c in range(len(V)):
            s0 = s1 = s2 = s3 = zero
            for j in range(X.shape[1]):
                s0 += X[r0, j] * V[c, j]
                s1 += X[r1, j] * V[c, j]
                s2 += X[r2, j] * V[c, j]
                s3 += X[r3, j] * V[c, j]
            for row in range(size):
                outputs[i + row, c] += (s0, s1, s2, s3)[row]
        for row in range(size):
            loss += _pull(i + row, outputs, weights, pulls, codes)
        for c in range(len(sums)):
            s0 = X.dtype.type(pulls[i, c])
            s1 = X.dtype.type(pulls[i + 1, c]) if size > 1 else zero
            s2 = X.dtype.type(pulls[i + 2, c]) if size > 2 else zero
            s3 = X.dtype.type(pulls[i + 3, c]) if size > 3 else zero
            for j in range(X.shape[1]):
                sums[c, j] += s0 * X[r0, j] + s1 * X[r1, j] + s2 * X[r2, j] + s3 * X[r3, j]
    return loss


@_compiled
def sparse(
    X: Any, rows: Any, V: Any, outputs: Any, weights: Any, pulls: Any, codes: Any, sums: Any
) -> float:
    """Visit the rows of ``(data, indices, indptr)``. ``V`` and ``sums`` have shape (k, p)."""
    data, indices, indptr = X
    loss = 0.0
    for i in range(len(rows)):
        # Unsigned positions spare the check for counting from the end.
        start, stop = np.uintp(indptr[rows[i]]), np.uintp(indptr[rows[i] + 1])
        for c in range(len(V)):
            total = 0.0
            for j in range(start, stop):
                total += data[j] * V[c, np.uintp(indices[j])]
            outputs[i, c] += total
        loss += _pull(i, outputs, weights, pulls, codes)
        for c in range(len(sums)):
            pull = pulls[i, c]
            for j in range(start, stop):
                sums[c, np.uintp(indices[j])] += pull * data[j]
    return loss
import os
AHEAD=int(os.environ.get("AHEAD",0))
