"""Which parameters to differentiate by, and which of them have gradients that factor.

A linear layer that is applied once to one vector per row has the gradient ``delta (x) input``, so
one backward pass gives it for a whole batch. Applied to every token, it has a sum of such products.
The way to know is to watch the model run.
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

from sever.torch._keywords import output_of
from sever.torch._rows import map_tensors

Hook = Callable[[str, nn.Module, tuple[Any, ...], Any], Any]
CONVOLUTIONS = nn.Conv1d, nn.Conv2d, nn.Conv3d
# The columns of a sketch. Gradients that are no longer than this are kept as they are.
WIDTH = 1024


@dataclass(frozen=True)
class Layout:
    """Where a model's gradients come from.

    Attributes
    ----------
    factored : list of str
        The chosen linear layers whose gradients factor.
    tokenwise : list of str
        The chosen linear layers that run on every token, and are too large to keep whole.
    others : list of str
        The other chosen parameters.
    head : str or None
        The last layer to run, if its gradients factor, whether or not it was chosen.
    anchor : str or None
        The last linear or convolutional layer to run, whose inputs are the network's features.
    """

    factored: list[str]
    tokenwise: list[str]
    others: list[str]
    head: str | None
    anchor: str | None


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
    inputs: Any,
    n_rows: int,
    hook: Hook = lambda *_: None,
    layers: Sequence[str] = (),
) -> Tensor:
    """Run the model on stand-ins for its parameters, with a forward hook on the named layers."""
    with ExitStack() as stack:
        for name in layers:
            layer = model.get_submodule(name)
            stack.enter_context(layer.register_forward_hook(partial(hook, name), prepend=True))
        args, keywords = ((), inputs) if isinstance(inputs, dict) else (inputs, {})
        outputs = output_of(torch.func.functional_call(model, dict(parameters), args, keywords))
    if outputs.shape[:1] == (n_rows,):
        return outputs
    if n_rows == 1:
        # The model squeezes its outputs, and with them a batch of one row.
        return outputs[None]
    raise ValueError(
        f"For a batch of {n_rows} rows the model's outputs have shape {tuple(outputs.shape)}. "
        "The rows must be their first dimension."
    )


def survey(model: nn.Module, inputs: Any, n_rows: int, layers: str | Sequence[str]) -> Layout:
    """Run the model on one batch, and sort the parameters of the chosen layers."""
    _check_batch_norm(model)
    names = {parameter: name for name, parameter in model.named_parameters()}
    started, ranks, shared = _watch(model, inputs, n_rows)
    last = started[-1]
    if layers == "all":
        chosen = {parameter for parameter in names if parameter.requires_grad} or set(names)
    else:
        picked = [last] if layers == "last" else layers
        chosen = {parameter for name in picked for parameter in _parameters(model, name)}
    linear = [name for name, rank in ranks.items() if rank == 2 and name not in shared]
    whole = [name for name in ranks if chosen.issuperset(_parameters(model, name))]
    factored = [name for name in whole if name in linear]
    tokenwise = [
        name
        for name in whole
        if ranks[name] > 2
        and model.get_submodule(name).weight.numel() > WIDTH
        # An output layer that is tied to the embeddings is taken as an output layer only.
        and (name not in shared or layers == "last")
    ]
    if tokenwise:
        # A first dimension that is time can have the batch's size by chance, but not twice.
        alone = _watch(model, map_tensors(lambda x: x[:1], inputs), 1)[1]
        tokenwise = [name for name in tokenwise if name in alone]
    chosen.difference_update(*(_parameters(model, name) for name in factored + tokenwise))
    others = [name for parameter, name in names.items() if parameter in chosen]
    kinds = nn.Linear, *CONVOLUTIONS
    anchors = [name for name in started if isinstance(model.get_submodule(name), kinds)]
    head = last if last in linear else None
    return Layout(factored, tokenwise, others, head, anchors[-1] if anchors else None)


def _watch(
    model: nn.Module, inputs: Any, n_rows: int
) -> tuple[list[str], dict[str, int], set[str]]:
    """Run the model once.

    Returns
    -------
    started : list of str
        The layers with parameters, in the order in which they start to run.
    ranks : dict of str to int
        For each linear layer that runs once with the rows first, the dimensions of its input.
    shared : set of str
        The linear layers whose parameters are used elsewhere too.
    """
    started: list[str] = []
    ranks: dict[str, int] = {}
    names = {parameter: name for name, parameter in model.named_parameters()}
    parameters = {name: parameter.detach() for parameter, name in names.items()}
    owners = Counter(own for layer in model.modules() for own in layer.parameters(recurse=False))
    linear = {
        name: layer
        for name, layer in model.named_modules()
        if type(layer) is nn.Linear and layer.weight in names
    }
    shared = {
        name for name, layer in linear.items() if any(owners[own] > 1 for own in layer.parameters())
    }
    weights = {
        name: parameters[names[layer.weight]].requires_grad_()
        for name, layer in linear.items()
        if name not in shared
    }

    def cut_off(name: str, layer: nn.Module, args: tuple[Any, ...], output: Tensor) -> Any:
        if not args or args[0].ndim < 2 or len(args[0]) != n_rows:
            return None
        ranks[name] = args[0].ndim
        return nn.functional.linear(args[0], layer.weight.detach(), layer.bias)

    with ExitStack() as stack:
        for name, layer in model.named_modules():
            owns = list(layer.parameters(recurse=False)) or hasattr(layer, "parametrizations")
            if owns and not isinstance(layer, ParametrizationList):
                note = partial(lambda name, *_: started.append(name), name)
                stack.enter_context(layer.register_forward_pre_hook(note))
        outputs = call(model, parameters, inputs, n_rows, cut_off, list(linear))
    if not started:
        raise ValueError(
            "No layer with parameters was seen to run. If the model is compiled, have train return "
            "the module from before torch.compile, which shares its weights."
        )

    # A weight that still reaches the outputs, with its own layer cut off, is used elsewhere too.
    elsewhere = [None] * len(weights)
    if outputs.requires_grad and weights:
        elsewhere = torch.autograd.grad(outputs.sum(), list(weights.values()), allow_unused=True)
    shared |= {name for name, found in zip(weights, elsewhere, strict=True) if found is not None}
    calls = Counter(started)
    once = {name: ranks[name] for name in linear if name in ranks and calls[name] == 1}
    return started, once, shared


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
