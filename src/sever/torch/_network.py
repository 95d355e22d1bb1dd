"""One pass of a trained network over the dataset, which leaves the network as it was."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from sever.gradients import Gradients, Stack
from sever.torch._keywords import arguments
from sever.torch._layers import CONVOLUTIONS, Layout, call, evaluating, survey
from sever.torch._loss import RowLoss, check_classes, usual_loss
from sever.torch._operators import TensorMatrix, TensorOuter, widened
from sever.torch._rows import Batches, placed
from sever.torch._sketch import Sketch, TokenSketch

# Outputs that are wider than this, such as images, are not kept for every row.
_MAX_OUTPUTS = 4096


@dataclass(frozen=True, eq=False)
class Pass:
    """What a network makes of every row.

    Attributes
    ----------
    gradients : Gradients
        By the weight and bias of each layer that factors, and then by all the other parameters.
    is_sketched : bool
    losses : Tensor
    outputs, targets : Tensor or None
        None if they are too wide to keep, or their shape varies between batches.
    features : Tensor or None
        The inputs of the last linear or convolutional layer, as one vector per row.
    scores, deltas : Tensor or None
        The outputs of a last linear layer, and the loss's derivative by those outputs.
    """

    gradients: Gradients
    is_sketched: bool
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
        loss_fn: Callable[..., Tensor] | None,
        layers: str | Sequence[str],
        seed: int,
    ) -> None:
        self.model = model
        self._batches = batches
        self._seed = seed
        # Detached stand-ins keep `.grad` untouched, and the graph down to what is asked for.
        self._parameters = {name: value.detach() for name, value in model.named_parameters()}
        self._like = next(iter(self._parameters.values()))
        inputs, targets = next(self._placed())
        with evaluating(model):
            self.layout = survey(model, inputs, len(targets), layers)
            with torch.no_grad():
                outputs = call(model, self._parameters, inputs, len(targets))
        if batches.classes is not None:
            check_classes(batches.classes, outputs)
        # Transformers puts the classes last, where `cross_entropy` would not look for them.
        is_token_loss = loss_fn is nn.functional.cross_entropy and isinstance(inputs, dict)
        if loss_fn is None or (is_token_loss and outputs.shape[:-1] == targets.shape):
            loss_fn = usual_loss(model, targets, outputs)
        self.loss = RowLoss(loss_fn, outputs, targets)
        # One vector of outputs per row could come from a linear layer on the anchor's inputs.
        self.has_features = self.layout.anchor is not None and outputs[0].squeeze().ndim <= 1

    def has_bias(self, layer: str) -> bool:
        return self.model.get_submodule(layer).bias is not None

    def run(self, head: Mapping[str, Tensor] | None = None, sketched: bool = True) -> Pass:
        """Describe all the rows, with the last layer's parameters replaced by any in ``head``.

        Unless ``sketched``, the gradients that do not factor are left out.
        """
        layout, parameters = self.layout, dict(self._parameters)
        if not sketched:
            layout = replace(layout, tokenwise=[], others=[])
        for key, value in (head or {}).items():
            name = f"{layout.head}.{key}".removeprefix(".")
            parameters[name] = value.to(parameters[name])
        sketch, token_sketch = None, TokenSketch(self._seed)
        if layout.others:
            sketch = Sketch(self.model, parameters, layout.others, self.loss, self._seed)

        pieces: dict[Any, list[Tensor]] = defaultdict(list)
        with evaluating(self.model):
            for inputs, targets in self._placed():
                found = self._backpropagate(layout, parameters, inputs, targets, token_sketch)
                if sketch is not None:
                    found["others"] = sketch(inputs, targets)
                for key, rows in found.items():
                    pieces[key].append(rows.detach())
        whole = {key: self._joined(pieces.pop(key)) for key in list(pieces)}

        parts: list[Gradients] = []
        for name in layout.factored:
            deltas, inputs = whole[name, "deltas"], whole[name, "inputs"]
            parts += linear_gradients(deltas, inputs, self.has_bias(name))
        parts += [TensorMatrix(whole[key]) for key in ("tokenwise", "others") if key in whole]
        is_exact = not layout.tokenwise and (sketch is None or sketch.is_exact)
        features = whole.get((layout.head, "inputs"), whole.get("pooled"))
        return Pass(
            Stack(parts or [TensorMatrix(whole["losses"].new_zeros(len(whole["losses"]), 1))]),
            not is_exact,
            whole["losses"],
            whole["outputs"],
            whole["targets"],
            features,
            whole.get((layout.head, "scores")),
            whole.get((layout.head, "deltas")),
        )

    def _placed(self) -> Iterator[tuple[Any, Tensor]]:
        for inputs, targets in self._batches:
            inputs = placed(arguments(self.model, inputs, targets), self._like)
            yield inputs, targets.to(self._like.device)

    def _backpropagate(
        self,
        layout: Layout,
        parameters: Mapping[str, Tensor],
        inputs: Any,
        targets: Tensor,
        token_sketch: TokenSketch,
    ) -> dict[Any, Tensor]:
        """One batch's losses, and the two factors of each linear layer's gradients."""
        found: dict[Any, Tensor] = {}
        taken: dict[str, Tensor] = {}
        probes: dict[str, Tensor] = {}

        def tap(name: str, layer: nn.Module, args: tuple[Any, ...], output: Tensor) -> Tensor:
            if not args:
                return output
            # A view would keep a whole sequence alive, and could be overwritten in place.
            taken[name] = widened(args[0].detach()).clone()
            if name == layout.head:
                found[name, "scores"] = widened(output)
            # The derivative by an added zero is that by the output, even before an in-place ReLU.
            probes[name] = torch.zeros_like(output, requires_grad=True)
            return output + probes[name]

        flat = [name for name in {*layout.factored, layout.head} if name is not None]
        anchor = layout.anchor if self.has_features and layout.head is None else None
        layers = [name for name in {*flat, *layout.tokenwise, anchor} if name is not None]
        outputs = call(self.model, parameters, inputs, len(targets), tap, layers)
        found["losses"] = losses = self.loss(outputs, targets)
        deltas: dict[str, Tensor] = {}
        if probes and losses.requires_grad:
            slopes = torch.autograd.grad(losses.sum(), [*probes.values()], materialize_grads=True)
            deltas = dict(zip(probes, map(widened, slopes), strict=True))
        elif probes:
            raise ValueError(
                "The loss has no gradient. Check that neither the model nor loss_fn detaches its "
                "result or runs under torch.no_grad."
            )
        for name in flat:
            found[name, "inputs"], found[name, "deltas"] = taken[name], deltas[name]
        if layout.tokenwise:
            factors = [
                (deltas[name], self._with_one(name, taken[name])) for name in layout.tokenwise
            ]
            found["tokenwise"] = token_sketch(factors)
        if anchor is not None:
            found["pooled"] = outputs.new_empty(0)
            if anchor in taken and len(taken[anchor]) == len(targets):
                layer = self.model.get_submodule(anchor)
                found["pooled"] = _pooled(layer, taken[anchor], deltas[anchor])
        is_narrow = outputs.ndim == 2 or outputs[0].numel() <= _MAX_OUTPUTS
        found["outputs"] = widened(outputs) if is_narrow else outputs.new_empty(0)
        found["targets"] = targets if is_narrow else outputs.new_empty(0)
        return found

    def _with_one(self, layer: str, inputs: Tensor) -> Tensor:
        return nn.functional.pad(inputs, (0, int(self.has_bias(layer))), value=1)

    def _joined(self, pieces: list[Tensor]) -> Any:
        if len({piece.shape[1:] for piece in pieces}) > 1 or not all(map(len, pieces)):
            return None
        return self._batches.in_order(torch.cat(pieces))


def _pooled(layer: nn.Module, inputs: Tensor, deltas: Tensor) -> Tensor:
    """A layer's inputs as a vector per row: their mean over the places that the loss depends on."""
    if isinstance(layer, CONVOLUTIONS):
        if deltas[0, 0].numel() == 1:
            return inputs.flatten(1)
        inputs, deltas = inputs.movedim(1, -1), deltas.movedim(1, -1)
    inputs, deltas = (x.reshape(len(x), -1, x.shape[-1]) for x in (inputs, deltas))
    if inputs.shape[1] != deltas.shape[1]:
        return inputs.mean(dim=1)
    weights = deltas.abs().sum(dim=2, keepdim=True) + torch.finfo(deltas.dtype).tiny
    return (inputs * (weights / weights.sum(dim=1, keepdim=True))).sum(dim=1)
