"""A training function and its dataset as a Problem."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Subset

from sever._common.types import Mask
from sever.gradients import Stack
from sever.problem import Fit, Problem
from sever.torch._head import Head
from sever.torch._layers import inspectable
from sever.torch._network import Network, Pass, linear_gradients
from sever.torch._operators import TensorMatrix, to_numpy
from sever.torch._rows import Batches

MAX_TRAININGS = 4


class NetworkProblem(Problem):
    """Trains a network for each fit, and only its last layer for a trial."""

    _network: Network
    _seen: Pass
    _head: Head | None

    def __init__(
        self,
        train: Callable[[Subset], nn.Module],
        dataset: Any,
        batches: Batches,
        loss_fn: Callable[..., Tensor],
        layers: str | Sequence[str] = "last",
        trusted: Mask | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(
            len(dataset), labels=batches.labels, trusted=trusted, max_fits=MAX_TRAININGS
        )
        if self.classes is not None and len(self.classes) < 2:
            raise ValueError(
                f"Every row has the label {self.classes[0]}. Give at least two classes."
            )
        self._train = train
        self._dataset = dataset
        self._settings = batches, loss_fn, layers, seed
        self._first: nn.Module | None = None

    def solve(self, mask: Mask) -> Fit:
        model = self._trained(mask)
        if mask.all():
            self._first = model
        network = self._network = Network(inspectable(model), *self._settings)
        self._seen, self._head = network.run(), None
        _check_finite(self._seen)
        if (name := network.layout.head) is not None:
            eps = torch.finfo(network.model.get_submodule(name).weight.dtype).eps
            self._head = Head.of(self._seen, network.loss, network.has_bias(name), eps)
        return self._describe(model, self._seen)

    def trial(self, mask: Mask) -> Fit:
        """Refit the latest network's last layer or, failing that, return that network's fit."""
        latest = self.fit(mask) if self._latest is None else self._latest[1]
        if (head := self._head) is None:
            return latest
        refitted = head.refit(mask, classify=self.classes is not None)
        if not self._head_only:
            return self._describe(None, self._network.run(refitted))
        scores, targets = nn.functional.linear(head.features, **refitted), self._seen.targets
        outputs, deltas = head.outputs(scores), head.slopes(scores, targets)
        seen = replace(
            self._seen,
            gradients=Stack(linear_gradients(deltas, head.features, head.has_bias)),
            losses=self._network.loss(outputs, targets),
            outputs=outputs,
            scores=scores,
            deltas=deltas,
        )
        return self._describe(None, seen)

    def model(self, mask: Mask) -> nn.Module:
        if self._latest is not None and np.array_equal(self._latest[0], mask):
            return self._latest[1].model
        if self._first is not None and mask.all():
            return self._first
        return self._trained(mask)

    @property
    def _head_only(self) -> bool:
        layout = self._network.layout
        return layout.factored == [layout.head] and not layout.others

    def _trained(self, mask: Mask) -> nn.Module:
        model = self._train(Subset(self._dataset, np.flatnonzero(mask).tolist()))
        if not isinstance(model, nn.Module) or not list(model.parameters()):
            raise TypeError(
                "train(subset) must return the trained torch.nn.Module, with its parameters; "
                f"it returned {type(model).__name__}."
            )
        return model

    def _describe(self, model: nn.Module | None, seen: Pass) -> Fit:
        known: dict[str, Any] = {"losses": to_numpy(seen.losses), "kind": seen.kind}
        if seen.outputs is not None and seen.targets is not None:
            loss = self._network.loss
            if self.classes is None:
                known["residuals"] = loss.residuals(seen.outputs, seen.targets)
            else:
                known["logits"] = loss.logits(seen.outputs, seen.targets, self.classes)
        # Given features, a strategy reads them in place of the gradients that the user chose.
        if self._head_only:
            known |= {"features": TensorMatrix(seen.features), "deltas": to_numpy(seen.deltas)}
            known["penalty"] = self._head.penalty if self._head else 0.0
        return Fit(model, seen.gradients, **known)


def _check_finite(seen: Pass) -> None:
    squares = seen.gradients.row_squares()
    broken = np.flatnonzero(~np.isfinite(to_numpy(seen.losses) + squares))
    if len(broken):
        raise ValueError(
            f"The trained model's loss or gradient is NaN or infinite on {len(broken)} of "
            f"{len(squares)} rows, first on row {broken[0]}. Check that the data is finite and "
            "that training does not diverge."
        )
