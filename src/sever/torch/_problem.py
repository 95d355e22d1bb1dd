"""A training function and its dataset as a Problem."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Stack
from sever.problem import Fit, Problem
from sever.torch._head import Head
from sever.torch._layers import inspectable
from sever.torch._network import Network, Pass, linear_gradients
from sever.torch._operators import TensorMatrix, to_numpy
from sever.torch._rows import Batches

MAX_TRAININGS = 4
NOT_ADDITIVE = (
    "A batch's loss is neither the sum nor the mean of its rows' losses, so the gradients are "
    "approximate: each row was taken as a batch of its own. For exact ones, have loss_fn return a "
    "loss for each row."
)


class NetworkProblem(Problem):
    """Trains a network for each fit, and only its last layer for a trial.

    Attributes
    ----------
    caveats : list of str
        In what ways the latest network's gradients are approximate.
    """

    _network: Network
    _seen: Pass
    _head: Head | None

    def __init__(
        self,
        train: Callable[[Any], nn.Module],
        dataset: Any,
        batches: Batches,
        loss_fn: Callable[..., Tensor] | None,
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
        self._batches = batches
        self._layers = layers
        self._settings = batches, loss_fn, layers, seed
        self._first: nn.Module | None = None
        self._imitated = False
        self.caveats: list[str] = []

    def solve(self, mask: Mask) -> Fit:
        model = self.trained(np.flatnonzero(mask))
        if mask.all():
            self._first = model
        return self._examine(model)

    def final(self, model: nn.Module) -> Fit:
        """Describe the rows at the model that the user gets, which no strategy may have seen."""
        if self._latest is None or self._latest[1].model is not model:
            return self._examine(model)
        return self._latest[1]

    def _examine(self, model: nn.Module) -> Fit:
        network = self._network = Network(inspectable(model), *self._settings)
        layout = network.layout
        # A last layer that does not factor is costly to differentiate, and may not need to be.
        is_postponed = self._layers == "last" and network.has_features and layout.head is None
        seen, head = network.run(sketched=not is_postponed), None
        _check_finite(seen)
        if layout.head is not None:
            eps = torch.finfo(network.model.get_submodule(layout.head).weight.dtype).eps
            head = Head.of(seen, network.loss, network.has_bias(layout.head), eps)
        self._imitated = False
        if head is None and self._layers == "last" and network.has_features:
            head = Head.imitating(seen, network.loss)
            if head is not None:
                self._imitated = True
                seen = self._at(seen, head, head.scores)
            elif is_postponed:
                seen = network.run()
            _check_finite(seen)
        self._seen, self._head = seen, head
        self.caveats = self._caveats()
        return self._describe(model, seen)

    def trial(self, mask: Mask) -> Fit:
        """Refit the latest network's last layer or, failing that, return that network's fit."""
        latest = self.fit(mask) if self._latest is None else self._latest[1]
        if (head := self._head) is None:
            return latest
        refitted = head.refit(mask, classify=self.classes is not None)
        if not self._head_only:
            return self._describe(None, self._network.run(refitted))
        scores = nn.functional.linear(head.features, **refitted)
        return self._describe(None, self._at(self._seen, head, scores))

    def model(self, mask: Mask) -> nn.Module:
        if self._latest is not None and np.array_equal(self._latest[0], mask):
            return self._latest[1].model
        if self._first is not None and mask.all():
            return self._first
        return self.trained(np.flatnonzero(mask))

    def trained(self, rows: Ints) -> nn.Module:
        """Call the user's function on the rows at these positions."""
        model = self._train(self._batches.subset(rows))
        if not isinstance(model, nn.Module) or not list(model.parameters()):
            raise TypeError(
                "train(subset) must return the trained torch.nn.Module, with its parameters; "
                f"it returned {type(model).__name__}."
            )
        return model

    @property
    def values(self) -> tuple[Floats, Floats] | None:
        """Each row's target and the latest network's output, if that predicts one number."""
        outputs, targets = self._seen.outputs, self._seen.targets
        if outputs is None or targets is None:
            return None
        if not outputs.numel() == targets.numel() == self.n_samples:
            return None
        # A loss that is not zero at the target takes outputs on another scale.
        if self._network.loss(targets.reshape(outputs.shape).to(outputs), targets).any():
            return None
        return to_numpy(targets).ravel(), to_numpy(outputs).ravel()

    @property
    def _head_only(self) -> bool:
        layout = self._network.layout
        is_alone = layout.factored == [layout.head] and not layout.others + layout.tokenwise
        return is_alone or self._imitated

    def _at(self, seen: Pass, head: Head, scores: Tensor) -> Pass:
        """The pass of a network whose head gives these scores."""
        outputs, deltas = head.outputs(scores), head.slopes(scores, seen.targets)
        return replace(
            seen,
            gradients=Stack(linear_gradients(deltas, head.features, head.has_bias)),
            losses=self._network.loss(outputs, seen.targets),
            outputs=outputs,
            scores=scores,
            deltas=deltas,
        )

    def _caveats(self) -> list[str]:
        layout, caveats = self._network.layout, []
        if self._imitated:
            caveats.append(
                "The gradients are those of a linear layer that imitates the network from the "
                f"inputs of {layout.anchor or 'its only layer'} on."
            )
        elif self._seen.is_sketched:
            caveats.append("The gradients are sketched, which keeps their angles to about 3%.")
        if self._head is None:
            caveats.append(
                "The network has no last layer that can be refitted alone, so suspects were "
                "tested by whole trainings only."
            )
        if not self._network.loss.is_additive:
            caveats.append(NOT_ADDITIVE)
        return caveats

    def _describe(self, model: nn.Module | None, seen: Pass) -> Fit:
        kind = (
            "imitated last layer" if self._imitated else "sketch" if seen.is_sketched else "exact"
        )
        known: dict[str, Any] = {"losses": to_numpy(seen.losses), "kind": kind}
        if seen.outputs is not None and seen.targets is not None:
            loss = self._network.loss
            if self.classes is None:
                known |= loss.errors(seen.outputs, seen.targets)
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
