"""One pass of a trained network over the dataset, which leaves the network as it was."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from sever.gradients import Gradients, Stack
from sever.torch._layers import call, evaluating, survey
from sever.torch._loss import RowLoss, check_classes
from sever.torch._operators import TensorMatrix, TensorOuter, widened
from sever.torch._rows import Batches, placed
from sever.torch._sketch import Sketch

# Outputs that are wider than this, such as images, are not kept for every row.
_MAX_OUTPUTS = 4096


@dataclass(frozen=True, eq=False)
class Pass:
    """What a network makes of every row.

    Attributes
    ----------
    gradients : Gradients
        By the weight and bias of each layer that factors, and then by all the other parameters.
    kind : str
    losses : Tensor
    outputs, targets : Tensor or None
        None if they are too wide to keep, or their shape varies between batches.
    features, scores, deltas : Tensor or None
        The inputs and outputs of a last linear layer, and the loss's derivative by those outputs.
    """

    gradients: Gradients
    kind: str
    losses: Tensor
    outputs: Tensor | None
    targets: Tensor | None
    features: Tensor | None
    scores: Tensor | None
    deltas: Tensor | None


def linear_gradients(deltas: Tensor, inputs: Tensor, has_bias: bool) -> list[Gradients]:
    """The gradients by a linear layer's weight and bias."""
    return [TensorOuter(deltas, inputs), *[TensorMatrix(deltas)] * has_bias]


class Network:
    """A trained model, with the rows and the layers that it is to be described by."""

    def __init__(
        self,
        model: nn.Module,
        batches: Batches,
        loss_fn: Callable[..., Tensor],
        layers: str | Sequence[str],
        seed: int,
    ) -> None:
        self.model = model
        self._batches = batches
        self._seed = seed
        # Detached stand-ins keep `.grad` untouched, and the graph down to what is asked for.
        self._parameters = {name: value.detach() for name, value in model.named_parameters()}
        self._like = next(iter(self._parameters.values()))
        self.loss = RowLoss(loss_fn, self._like)
        inputs, targets = next(iter(batches))
        with evaluating(model):
            self.layout = survey(model, placed(inputs, self._like), len(targets), layers)

    def has_bias(self, layer: str) -> bool:
        return self.model.get_submodule(layer).bias is not None

    def run(self, head: Mapping[str, Tensor] | None = None) -> Pass:
        """Describe all the rows, with the last layer's parameters replaced by any in ``head``."""
        layout, parameters = self.layout, dict(self._parameters)
        for key, value in (head or {}).items():
            name = f"{layout.head}.{key}".removeprefix(".")
            parameters[name] = value.to(parameters[name])
        sketch = None
        if layout.others:
            sketch = Sketch(self.model, parameters, layout.others, self.loss, self._seed)

        pieces: dict[Any, list[Tensor]] = defaultdict(list)
        with evaluating(self.model):
            for inputs, targets in self._batches:
                inputs, targets = placed(inputs, self._like), targets.to(self._like.device)
                found = self._backpropagate(parameters, inputs, targets)
                if sketch is not None:
                    found["others"] = sketch(inputs, targets)
                for key, rows in found.items():
                    pieces[key].append(rows.detach())
        whole = {key: _joined(pieces.pop(key)) for key in list(pieces)}

        parts: list[Gradients] = []
        for name in layout.factored:
            deltas, inputs = whole[name, "deltas"], whole[name, "inputs"]
            parts += linear_gradients(deltas, inputs, self.has_bias(name))
        if sketch is not None:
            parts.append(TensorMatrix(whole["others"]))
        return Pass(
            Stack(parts),
            "exact" if sketch is None or sketch.is_exact else "sketch",
            *(whole[key] for key in ("losses", "outputs", "targets")),
            *(whole.get((layout.head, key)) for key in ("inputs", "scores", "deltas")),
        )

    def _backpropagate(
        self, parameters: Mapping[str, Tensor], inputs: tuple[Any, ...], targets: Tensor
    ) -> dict[Any, Tensor]:
        """One batch's losses, and the two factors of each linear layer's gradients."""
        found: dict[Any, Tensor] = {}
        probes: dict[str, Tensor] = {}

        def tap(name: str, layer: nn.Module, args: tuple[Any, ...], output: Tensor) -> Tensor:
            # A view would keep a whole sequence alive, and could be overwritten in place.
            found[name, "inputs"] = widened(args[0].detach()).clone()
            if name == self.layout.head:
                found[name, "scores"] = widened(output)
            # The derivative by an added zero is that by the output, even before an in-place ReLU.
            probes[name] = torch.zeros_like(output, requires_grad=True)
            return output + probes[name]

        layers = [name for name in {*self.layout.factored, self.layout.head} if name is not None]
        outputs = call(self.model, parameters, inputs, len(targets), tap, layers)
        if self._batches.classes is not None:
            check_classes(self._batches.classes, outputs)
        found["losses"] = losses = self.loss(outputs, targets)
        if probes:
            deltas = torch.autograd.grad(
                losses.sum(), list(probes.values()), materialize_grads=True
            )
            found |= {(name, "deltas"): widened(d) for name, d in zip(probes, deltas, strict=True)}
        is_narrow = outputs.ndim == 2 or outputs[0].numel() <= _MAX_OUTPUTS
        found["outputs"] = widened(outputs) if is_narrow else outputs.new_empty(0)
        found["targets"] = targets if is_narrow else outputs.new_empty(0)
        return found


def _joined(pieces: list[Tensor]) -> Any:
    if len({piece.shape[1:] for piece in pieces}) > 1 or not all(map(len, pieces)):
        return None
    return torch.cat(pieces)
