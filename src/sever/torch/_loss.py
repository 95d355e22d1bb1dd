"""The user's loss for each row, and what it says of a model's outputs."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sever._common.types import Floats, Ints
from sever.torch._operators import to_numpy, widened
from sever.torch._rows import are_binary, are_shares, placed, row_by_row


class RowLoss:
    """A loss of a batch, turned into one value per row, in at least single precision.

    A loss that has a ``reduction`` is asked not to reduce, which keeps its class weights: a mean
    over one row would divide them out. Any other is given one row at a time.
    """

    def __init__(self, loss_fn: Callable[..., Tensor], like: Tensor) -> None:
        self._like = widened(like.new_zeros(()))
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

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        outputs, targets = placed((outputs, targets), self._like)
        if not self._elementwise:
            return row_by_row(
                lambda *row: self._function(*row).sum(), len(targets), outputs, targets
            )
        if outputs.numel() == targets.numel():
            # A column against a vector would be broadcast to a square.
            targets = targets.reshape(outputs.shape).to(outputs.dtype)
        return self._function(outputs, targets).reshape(len(targets), -1).sum(dim=1)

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

    def residuals(self, outputs: Tensor, targets: Tensor) -> Floats | None:
        """Each output's error, if each predicts a quantity.

        Errors in probabilities are mostly near zero, and a strategy that took them for noise would
        find every hard row extreme.
        """
        if outputs.numel() != targets.numel() or are_binary(targets) or are_shares(targets):
            return None
        perfect = targets.reshape(outputs.shape).to(outputs)
        errors = outputs - perfect
        if self(perfect, targets).any():
            # The outputs are on another scale, such as log counts. This is Pearson's residual.
            slopes = torch.func.grad(lambda outputs: self(outputs, targets).sum())
            curvatures = torch.func.grad(lambda outputs: slopes(outputs).sum())(outputs)
            errors = slopes(outputs) / curvatures.sqrt()
        return to_numpy(errors).reshape(len(errors), -1) if errors.isfinite().all() else None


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
