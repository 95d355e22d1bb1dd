"""The user's loss for each row, and what it says of a model's outputs."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from sever._common.types import Floats, Ints
from sever.torch._keywords import unwrapped
from sever.torch._operators import to_numpy, widened
from sever.torch._rows import are_binary, are_several_labels, are_shares, placed, row_by_row

_IGNORED = -100


def usual_loss(model: nn.Module, targets: Tensor, outputs: Tensor) -> Callable[..., Tensor]:
    """The loss that Transformers would choose for such a model and such targets."""
    if not targets.is_floating_point() and outputs.shape[:-1] == targets.shape:
        if targets.ndim == 1:
            return nn.functional.cross_entropy
        inner = unwrapped(model)
        generates = hasattr(inner, "can_generate") and inner.can_generate()
        return partial(_token_loss, shift=generates and not inner.config.is_encoder_decoder)
    if outputs.numel() != targets.numel():
        raise ValueError(
            f"There is no usual loss for outputs of shape {tuple(outputs.shape)} and targets of "
            f"shape {tuple(targets.shape)} and type {targets.dtype}. Pass loss_fn."
        )
    if are_several_labels(targets):
        return nn.functional.binary_cross_entropy_with_logits
    return nn.functional.mse_loss


def _token_loss(logits: Tensor, labels: Tensor, shift: bool, reduction: str) -> Tensor:
    """Each row's mean loss per labelled token. A sum would make every long row an outlier."""
    if shift:
        labels = nn.functional.pad(labels[:, 1:], (0, 1), value=_IGNORED)
    losses = nn.functional.cross_entropy(logits.flatten(0, -2), labels.flatten(), reduction="none")
    counts = (labels != _IGNORED).flatten(1).sum(dim=1)
    return losses.reshape(len(labels), -1).sum(dim=1) / counts.clamp(min=1)


class _KeepWeights(TorchFunctionMode):
    """Stop PyTorch's weighted means from dividing by the class weights, wherever they are called.

    Over one row that would cancel its weight.
    """

    def __torch_function__(
        self, function: Any, types: Iterable[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function not in (nn.functional.cross_entropy, nn.functional.nll_loss):
            return function(*args, **kwargs)
        bound = signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        if given["reduction"] != "mean" or given["target"].is_floating_point():
            return function(*args, **kwargs)
        count = (given["target"] != given["ignore_index"]).sum()
        return function(**given | {"reduction": "sum"}) / count.clamp(min=1)


class RowLoss:
    """A loss of a batch, turned into one value per row, in at least single precision.

    A loss that has a ``reduction`` is asked not to reduce. Any other, and one that reduces all the
    same on the batch that it is tried on, is given one row at a time.

    Attributes
    ----------
    is_additive : bool
        Whether that batch's loss is the sum or the mean of its rows' losses.
    """

    def __init__(self, loss_fn: Callable[..., Tensor], outputs: Tensor, targets: Tensor) -> None:
        self._like = widened(outputs.new_zeros(()))
        self._function: Any = loss_fn
        if isinstance(loss_fn, nn.Module):
            self._function = deepcopy(loss_fn).to(self._like)
        self._elementwise = True
        if isinstance(loss_fn, nn.Module) and hasattr(loss_fn, "reduction"):
            self._function.reduction = "none"
        elif "reduction" in signature(loss_fn).parameters:
            self._function = partial(loss_fn, reduction="none")
        else:
            self._elementwise = False
        self._aligns = self._elementwise
        whole = self._apply(*placed((outputs, targets), self._like))
        self._elementwise &= whole.ndim > 0 and whole.numel() % len(targets) == 0
        self.is_additive = True
        if not self._elementwise and whole.numel() == 1:
            rows = self(outputs, targets)
            totals = torch.stack([rows.sum(), rows.mean()])
            agree = torch.isclose(totals, whole.to(totals), rtol=1e-3, equal_nan=True)
            self.is_additive = bool(agree.any())

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        outputs, targets = placed((outputs, targets), self._like)
        if not self._elementwise:
            return row_by_row(lambda *row: self._apply(*row).sum(), len(targets), outputs, targets)
        return self._apply(outputs, targets).reshape(len(targets), -1).sum(dim=1)

    def _apply(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if self._aligns and outputs.numel() == targets.numel():
            # A column against a vector would be broadcast to a square.
            targets = targets.reshape(outputs.shape).to(outputs.dtype)
        with _KeepWeights():
            return self._function(outputs, targets)

    def logits(self, outputs: Tensor, targets: Tensor, classes: Ints) -> Floats:
        """A score for each of the classes that occur."""
        if outputs.numel() == len(outputs):
            # One output may be a logit, a probability or a margin, and only the loss knows which.
            losses = [self(outputs, torch.full_like(targets, label)) for label in classes.tolist()]
            return -to_numpy(torch.stack(losses, dim=1))
        scores = to_numpy(outputs.flatten(1))
        if scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=0.02):
            scores = np.log(scores + 1e-30)
        return scores[:, classes]

    def errors(self, outputs: Tensor, targets: Tensor) -> dict[str, Floats]:
        """A `Fit`'s ``residuals`` and ``targets``, as far as these outputs have them.

        They do if each predicts a quantity, or one of several labels.
        """
        if outputs.numel() != targets.numel():
            return {}
        perfect = targets.reshape(outputs.shape).to(outputs)
        if are_several_labels(targets):
            are_chances = outputs.min() >= 0 and outputs.max() <= 1
            chances = outputs if are_chances else outputs.sigmoid()
            found = {"residuals": chances - perfect.clamp(min=0), "targets": perfect.clamp(min=0)}
        elif are_binary(targets) or are_shares(targets):
            return {}
        elif self(perfect, targets).any():
            # The outputs are on another scale, such as log counts. This is Pearson's residual.
            slopes = torch.func.grad(lambda outputs: self(outputs, targets).sum())
            curvatures = torch.func.grad(lambda outputs: slopes(outputs).sum())(outputs)
            found = {"residuals": slopes(outputs) / curvatures.sqrt()}
        else:
            found = {"residuals": outputs - perfect, "targets": perfect}
        if not found["residuals"].isfinite().all():
            return {}
        return {name: to_numpy(values).reshape(len(values), -1) for name, values in found.items()}


def check_classes(classes: Ints, outputs: Tensor) -> None:
    """Raise unless a model with these outputs can tell these classes apart."""
    width = outputs[0].numel()
    if width == 1 and len(classes) > 2:
        raise ValueError(
            f"The targets are integers, so they count as {len(classes)} classes, but the model has "
            "one output. For a regression, make the targets floats."
        )
    if width > 1 and (classes[0] < 0 or classes[-1] >= width):
        raise ValueError(
            f"The model scores the classes 0 to {width - 1}, but the labels run from {classes[0]} "
            f"to {classes[-1]}. Renumber them, and leave out any rows that have no label."
        )
