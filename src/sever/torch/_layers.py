"""Which parameters to differentiate by, and which of them have gradients that factor.

A linear layer that is applied once to one vector per row has the gradient ``delta (x) input``, so
one backward pass gives it for a whole batch. The way to know is to watch the model run.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import ParametrizationList

Hook = Callable[[str, nn.Module, tuple[Any, ...], Any], Any]


@dataclass(frozen=True)
class Layout:
    """Where a model's gradients come from.

    Attributes
    ----------
    factored : list of str
        The chosen linear layers whose gradients factor.
    others : list of str
        The other chosen parameters.
    head : str or None
        The last layer to run, if its gradients factor, whether or not it was chosen.
    """

    factored: list[str]
    others: list[str]
    head: str | None


def inspectable(model: nn.Module) -> nn.Module:
    """Return the model, or the one inside a wrapper that spreads it over devices."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        model = model.module
    if any(isinstance(layer, torch.jit.ScriptModule) for layer in model.modules()):
        raise TypeError(
            "Sever cannot watch the layers of a TorchScript module. Have train return the module "
            "from before torch.jit.script or torch.jit.trace, which shares its weights."
        )
    return model


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch dropout off and batch norm to its running statistics, then put every mode back."""
    modes = [(module, module.training) for module in model.modules()]
    use_cudnn = torch.backends.cudnn.enabled
    try:
        if any(isinstance(module, nn.RNNBase) for module, _ in modes):
            # cuDNN differentiates recurrent layers in training mode only. `cudnn.flags` would
            # raise for a user who has set an `fp32_precision`.
            torch.backends.cudnn.enabled = False
        model.eval()
        yield
    finally:
        torch.backends.cudnn.enabled = use_cudnn
        for module, mode in modes:
            module.training = mode


def call(
    model: nn.Module,
    parameters: Mapping[str, Tensor],
    inputs: tuple[Any, ...],
    n_rows: int,
    hook: Hook = lambda *_: None,
    layers: Sequence[str] = (),
) -> Tensor:
    """Run the model on stand-ins for its parameters, with a forward hook on the named layers."""
    with ExitStack() as stack:
        for name in layers:
            layer = model.get_submodule(name)
            stack.enter_context(layer.register_forward_hook(partial(hook, name), prepend=True))
        outputs = torch.func.functional_call(model, dict(parameters), inputs)
    if not isinstance(outputs, Tensor):
        raise TypeError(
            f"The model returns a {type(outputs).__name__}, and Sever needs one tensor. Have train "
            "return it inside a module that picks the output which the loss takes."
        )
    if outputs.shape[:1] == (n_rows,):
        return outputs
    if n_rows == 1:
        # The model squeezes its outputs, and with them a batch of one row.
        return outputs[None]
    raise ValueError(
        f"For a batch of {n_rows} rows the model's outputs have shape {tuple(outputs.shape)}. "
        "The rows must be their first dimension."
    )


def survey(
    model: nn.Module, inputs: tuple[Any, ...], n_rows: int, layers: str | Sequence[str]
) -> Layout:
    """Run the model on one batch, and sort the parameters of the chosen layers."""
    _check_batch_norm(model)
    names = {parameter: name for name, parameter in model.named_parameters()}
    last, linear = _watch(model, inputs, n_rows)
    if layers == "all":
        chosen = {parameter for parameter in names if parameter.requires_grad} or set(names)
    else:
        picked = [last] if layers == "last" else layers
        chosen = {parameter for name in picked for parameter in _parameters(model, name)}
    factored = [name for name in linear if chosen.issuperset(_parameters(model, name))]
    chosen.difference_update(*(_parameters(model, name) for name in factored))
    others = [name for parameter, name in names.items() if parameter in chosen]
    return Layout(factored, others, last if last in linear else None)


def _watch(model: nn.Module, inputs: tuple[Any, ...], n_rows: int) -> tuple[str, list[str]]:
    """The last layer with parameters to start running, and the linear layers that factor."""
    started: list[str] = []
    flat: set[str] = set()
    names = {parameter: name for name, parameter in model.named_parameters()}
    parameters = {name: parameter.detach() for parameter, name in names.items()}
    owners = Counter(own for layer in model.modules() for own in layer.parameters(recurse=False))
    weights = {
        name: parameters[names[layer.weight]].requires_grad_()
        for name, layer in model.named_modules()
        if type(layer) is nn.Linear
        and all(owners[own] == 1 for own in (layer.weight, layer.bias) if own is not None)
    }

    def cut_off(name: str, layer: nn.Module, args: tuple[Any, ...], output: Tensor) -> Any:
        if not args or args[0].shape[:-1] != (n_rows,):
            return None
        flat.add(name)
        return nn.functional.linear(args[0], layer.weight.detach(), layer.bias)

    with ExitStack() as stack:
        for name, layer in model.named_modules():
            owns = list(layer.parameters(recurse=False)) or hasattr(layer, "parametrizations")
            if owns and not isinstance(layer, ParametrizationList):
                note = partial(lambda name, *_: started.append(name), name)
                stack.enter_context(layer.register_forward_pre_hook(note))
        outputs = call(model, parameters, inputs, n_rows, cut_off, list(weights))
    if not started:
        raise ValueError(
            "No layer with parameters was seen to run. If the model is compiled, have train return "
            "the module from before torch.compile, which shares its weights."
        )

    # A weight that still reaches the outputs, with its own layer cut off, is used elsewhere too.
    elsewhere = [None] * len(weights)
    if outputs.requires_grad and weights:
        elsewhere = torch.autograd.grad(outputs.sum(), list(weights.values()), allow_unused=True)
    calls = Counter(started)
    return started[-1], [
        name
        for name, gradient in zip(weights, elsewhere, strict=True)
        if name in flat and calls[name] == 1 and gradient is None
    ]


def _parameters(model: nn.Module, name: str) -> list[nn.Parameter]:
    layers = dict(model.named_modules(remove_duplicate=False))
    if name not in layers or not list(layers[name].parameters()):
        known = [key for key, layer in layers.items() if key and list(layer.parameters())]
        raise ValueError(
            f"The model has no layer {name!r} with parameters. Choose among {known}, as "
            "model.named_modules() names them."
        )
    return list(layers[name].parameters())


def _check_batch_norm(model: nn.Module) -> None:
    kinds = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm
    for name, layer in model.named_modules():
        if isinstance(layer, kinds) and layer.running_mean is None:
            raise ValueError(
                f"The batch norm {name!r} keeps no running statistics, so a row's loss depends on "
                "the rest of its batch. Set track_running_stats=True, or use GroupNorm."
            )
