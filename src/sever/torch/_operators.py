"""Tensors as operators. The rows stay on their device, and only thin factors travel."""

import numpy as np
import torch
from torch import Tensor

from sever._common.types import Floats, Ints
from sever.gradients import Gradients

# Work that needs a temporary does it on about this many entries at a time.
_BLOCK_ENTRIES = 2**22


def widened(values: Tensor) -> Tensor:
    """At least single precision, since sums over the rows overflow or vanish in half."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def to_numpy(values: Tensor) -> Floats:
    return values.detach().cpu().double().numpy()


def _like(values: Floats, other: Tensor) -> Tensor:
    return torch.tensor(np.ascontiguousarray(values), dtype=other.dtype, device=other.device)


def _block_rows(width: int) -> int:
    return max(_BLOCK_ENTRIES // max(width, 1), 1)


class TensorMatrix(Gradients):
    """An explicit matrix of shape (n, p)."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows
        self.shape = (rows.shape[0], rows.shape[1])

    def matmat(self, V: Floats) -> Floats:
        return to_numpy(self.rows @ _like(V, self.rows))

    def rmatmat(self, U: Floats) -> Floats:
        return to_numpy(self.rows.T @ _like(U, self.rows))

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        weights = np.ones(self.shape[1]) if column_weights is None else column_weights
        factor = _like(weights, self.rows)
        blocks = self.rows.split(_block_rows(self.shape[1]))
        return to_numpy(torch.cat([block.square() @ factor for block in blocks]))

    def column_squares(self, weights: Floats) -> Floats:
        return to_numpy(sum(share @ block.square() for block, share in self._weighted(weights)))

    def gram(self, weights: Floats, center: Floats | None = None) -> Floats:
        origin = 0 if center is None else _like(center, self.rows)
        scaled = (
            (block - origin) * share.sqrt()[:, None] for block, share in self._weighted(weights)
        )
        return to_numpy(sum(block.T @ block for block in scaled))

    def take(self, rows: Ints) -> "TensorMatrix":
        return self if len(rows) == self.shape[0] else TensorMatrix(self.rows[rows])

    def _weighted(self, weights: Floats) -> "zip[tuple[Tensor, Tensor]]":
        step = _block_rows(self.shape[1])
        return zip(self.rows.split(step), _like(weights, self.rows).split(step), strict=True)


class TensorOuter(Gradients):
    """The gradients by a linear layer's weight: row i is ``kron(deltas[i], inputs[i])``.

    Unlike :class:`~sever.gradients.Outer`, it has both factors on the device, because a hidden
    layer's deltas are as wide as its inputs.
    """

    def __init__(self, deltas: Tensor, inputs: Tensor) -> None:
        self.deltas = deltas
        self.inputs = inputs
        self.shape = (len(inputs), deltas.shape[1] * inputs.shape[1])

    def matmat(self, V: Floats) -> Floats:
        c, d, k = self.deltas.shape[1], self.inputs.shape[1], V.shape[1]
        weights = _like(V, self.inputs).reshape(c, d, k).transpose(0, 1).reshape(d, c * k)
        products = [
            torch.einsum("nc,nck->nk", deltas, (inputs @ weights).reshape(len(inputs), c, k))
            for deltas, inputs in self._blocks(c * k)
        ]
        return to_numpy(torch.cat(products))

    def rmatmat(self, U: Floats) -> Floats:
        c, d, k = self.deltas.shape[1], self.inputs.shape[1], U.shape[1]
        sums = sum(
            inputs.T @ (deltas[:, :, None] * shares[:, None, :]).flatten(1)
            for deltas, inputs, shares in self._blocks(c * k, _like(U, self.inputs))
        )
        return to_numpy(sums).reshape(d, c, k).transpose(1, 0, 2).reshape(c * d, k)

    def row_squares(self, column_weights: Floats | None = None) -> Floats:
        if column_weights is None:
            return TensorMatrix(self.deltas).row_squares() * TensorMatrix(self.inputs).row_squares()
        weights = _like(column_weights, self.inputs).reshape(self.deltas.shape[1], -1)
        squares = [
            (deltas.square() * (inputs.square() @ weights.T)).sum(dim=1)
            for deltas, inputs in self._blocks(sum(weights.shape))
        ]
        return to_numpy(torch.cat(squares))

    def column_squares(self, weights: Floats) -> Floats:
        width = self.deltas.shape[1] + self.inputs.shape[1]
        sums = sum(
            (deltas.square().T * shares) @ inputs.square()
            for deltas, inputs, shares in self._blocks(width, _like(weights, self.inputs))
        )
        return to_numpy(sums).ravel()

    def take(self, rows: Ints) -> "TensorOuter":
        if len(rows) == self.shape[0]:
            return self
        return TensorOuter(self.deltas[rows], self.inputs[rows])

    def _blocks(self, width: int, *more: Tensor) -> "zip[tuple[Tensor, ...]]":
        step = _block_rows(width)
        return zip(*(rows.split(step) for rows in (self.deltas, self.inputs, *more)), strict=True)
