"""Per-row gradients that do not factor, folded into a fixed number of columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sever.torch._layers import call
from sever.torch._loss import RowLoss
from sever.torch._operators import widened
from sever.torch._rows import map_tensors, row_by_row

WIDTH = 1024
_SIGNS = np.array([-1, 1], dtype=np.int8)
# Whole gradients exist for only as many rows at a time as come to this many entries.
_CHUNK_ENTRIES = 2**22


class Sketch:
    """A count sketch of the gradients by some parameters, or the gradients if they are short.

    Each coordinate is added, with a random sign, to one random column. Inner products are right on
    average, with a standard error of about ``WIDTH**-0.5`` times the two norms.
    """

    def __init__(
        self,
        model: nn.Module,
        parameters: Mapping[str, Tensor],
        names: Sequence[str],
        loss: RowLoss,
        seed: int,
    ) -> None:
        self._model = model
        self._parameters = parameters
        self._chosen = {name: parameters[name] for name in names}
        self._loss = loss
        self._size = sum(parameter.numel() for parameter in self._chosen.values())
        self.is_exact = self._size <= WIDTH
        rng, device = np.random.default_rng(seed), parameters[names[0]].device
        self._order = torch.as_tensor(rng.permutation(self._size), device=device)
        self._signs = torch.as_tensor(rng.choice(_SIGNS, self._size), device=device)

    def __call__(self, inputs: tuple[Any, ...], targets: Tensor) -> Tensor:
        """Return a row for each row of this batch."""
        step = max(_CHUNK_ENTRIES // self._size, 1)
        chunks = [slice(start, start + step) for start in range(0, len(targets), step)]
        return torch.cat([self._chunk(inputs, targets, rows) for rows in chunks])

    def _chunk(self, inputs: tuple[Any, ...], targets: Tensor, rows: slice) -> Tensor:
        inputs, targets = map_tensors(lambda x: x[rows], (inputs, targets))
        gradients = widened(row_by_row(self._gradient, len(targets), inputs, targets))
        if self.is_exact:
            return gradients
        # Shuffling and folding adds in a fixed order, which scattering on a GPU does not.
        shuffled = gradients.index_select(1, self._order).mul_(self._signs)
        padded = nn.functional.pad(shuffled, (0, -self._size % WIDTH))
        return padded.unflatten(1, (-1, WIDTH)).sum(dim=1)

    def _gradient(self, inputs: tuple[Any, ...], target: Tensor) -> Tensor:
        def loss(chosen: Mapping[str, Tensor]) -> Tensor:
            outputs = call(self._model, {**self._parameters, **chosen}, inputs, 1)
            return self._loss(outputs, target).sum()

        # An embedding can ask for a sparse gradient.
        parts = torch.func.grad(loss)(self._chosen).values()
        return torch.cat([part.to_dense().flatten() for part in parts])
