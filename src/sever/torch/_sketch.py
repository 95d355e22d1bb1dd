"""Per-row gradients that do not factor, folded into a fixed number of columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sever.torch._layers import WIDTH, call
from sever.torch._loss import RowLoss
from sever.torch._operators import widened
from sever.torch._rows import map_tensors, row_by_row

_SIGNS = np.array([-1, 1], dtype=np.int8)
# Whole gradients exist for only as many rows at a time as come to this many entries.
_CHUNK_ENTRIES = 2**22


class TokenSketch:
    """A count sketch of the gradients by linear layers that run on every token.

    A row's gradient is a sum of outer products, and the circular convolution of two factors' count
    sketches is a count sketch of their outer product. So no gradient is ever formed.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._hashes: dict[tuple[int, int], list[Tensor]] = {}

    def __call__(self, factors: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """Return a row for each row, given each layer's deltas and inputs."""
        spectra = [
            (self._spectrum(deltas, (layer, 0)) * self._spectrum(inputs, (layer, 1))).sum(dim=1)
            for layer, (deltas, inputs) in enumerate(factors)
        ]
        return torch.fft.irfft(sum(spectra), WIDTH)

    def _spectrum(self, values: Tensor, key: tuple[int, int]) -> Tensor:
        size = values.shape[-1]
        if key not in self._hashes:
            rng = np.random.default_rng([self._seed, *key])
            drawn = rng.choice(_SIGNS, size), rng.permutation(WIDTH)
            self._hashes[key] = [torch.as_tensor(x, device=values.device) for x in drawn]
        signs, order = self._hashes[key]
        return torch.fft.rfft(_folded(widened(values).flatten(1, -2) * signs)[..., order])


def _folded(values: Tensor) -> Tensor:
    padded = nn.functional.pad(values, (0, -values.shape[-1] % WIDTH))
    return padded.unflatten(-1, (-1, WIDTH)).sum(dim=-2)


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

    def __call__(self, inputs: Any, targets: Tensor) -> Tensor:
        """Return a row for each row of this batch."""
        step = max(_CHUNK_ENTRIES // self._size, 1)
        chunks = [slice(start, start + step) for start in range(0, len(targets), step)]
        return torch.cat([self._chunk(inputs, targets, rows) for rows in chunks])

    def _chunk(self, inputs: Any, targets: Tensor, rows: slice) -> Tensor:
        inputs, targets = map_tensors(lambda x: x[rows], (inputs, targets))
        gradients = widened(row_by_row(self._gradient, len(targets), inputs, targets))
        if self.is_exact:
            return gradients
        # Shuffling and folding adds in a fixed order, which scattering on a GPU does not.
        return _folded(gradients.index_select(1, self._order).mul_(self._signs))

    def _gradient(self, inputs: Any, target: Tensor) -> Tensor:
        def loss(chosen: Mapping[str, Tensor]) -> Tensor:
            outputs = call(self._model, {**self._parameters, **chosen}, inputs, 1)
            return self._loss(outputs, target).sum()

        # An embedding can ask for a sparse gradient.
        parts = torch.func.grad(loss)(self._chosen).values()
        return torch.cat([part.to_dense().flatten() for part in parts])
