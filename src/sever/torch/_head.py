"""A stand-in for training: the last linear layer alone, fitted again on fixed features.

The fit starts from zero and is penalised, so it forgets whatever only the removed rows taught it.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from sever._common.types import Mask
from sever.torch._loss import RowLoss
from sever.torch._network import Pass

# What a model may do after its last layer. Running the model to find out would cost a whole pass.
_LINKS: list[Callable[[Tensor], Tensor]] = [
    lambda scores: scores,
    partial(torch.log_softmax, dim=1),
    partial(torch.softmax, dim=1),
    torch.sigmoid,
    torch.tanh,
    torch.exp,
    nn.functional.softplus,
]
_MAX_STEPS = 150


class Head:
    """A last linear layer with its features. Build one with :meth:`of`.

    Attributes
    ----------
    penalty : float
        The features' mean variance, which is a penalty of 1 on standardised features.
    """

    def __init__(
        self, seen: Pass, link: Callable[[Tensor], Tensor], loss: RowLoss, has_bias: bool
    ) -> None:
        self.features: Tensor = seen.features
        self._scores: Tensor = seen.scores
        self._outputs: Tensor = seen.outputs
        self._targets: Tensor = seen.targets
        self._link = link
        self._loss = loss
        self.has_bias = has_bias
        self.penalty = torch.var(self.features, dim=0, correction=0).mean().item() or 1.0

    @classmethod
    def of(cls, seen: Pass, loss: RowLoss, has_bias: bool, eps: float) -> "Head | None":
        """Return the head, unless the outputs are no known function of a last linear layer's."""
        if (
            seen.scores is None
            or seen.outputs is None
            or seen.outputs.numel() != seen.scores.numel()
        ):
            return None
        outputs = seen.outputs.reshape(seen.scores.shape)
        for link in _LINKS:
            if (link(seen.scores) - outputs).norm() <= 8 * eps * outputs.norm():
                return cls(seen, link, loss, has_bias)
        return None

    def outputs(self, scores: Tensor) -> Tensor:
        """The model's outputs when the layer gives these."""
        return self._link(scores).reshape(len(scores), *self._outputs.shape[1:])

    def refit(self, mask: Mask, classify: bool) -> dict[str, Tensor]:
        """Return the ``weight``, and any ``bias``, that fit the rows in ``mask``."""
        features, scores, targets = self.features[mask], self._scores[mask], self._targets[mask]
        # The solver sees centered features, and unknowns and an objective of about unit size.
        center, start = features.mean(dim=0) * self.has_bias, scores.mean(dim=0) * self.has_bias
        features = (features - center) / self.penalty**0.5
        unit = 1.0 if classify else (scores - start).square().mean().sqrt().item() or 1.0
        curvature = 1.0 if classify else self._curvature(start.expand_as(scores), scores, targets)
        weight = features.new_zeros(scores.shape[1], features.shape[1], requires_grad=True)
        bias = torch.zeros_like(start, requires_grad=self.has_bias)
        solver = torch.optim.LBFGS(
            [weight, bias], max_iter=_MAX_STEPS, history_size=10, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            solver.zero_grad()
            outputs = self.outputs(start + unit * nn.functional.linear(features, weight, bias))
            total = self._loss(outputs, targets).sum() / (curvature * unit**2)
            value = (total + weight.square().sum() / 2) / len(targets)
            value.backward()
            return value.detach()

        solver.step(objective)
        found = {"weight": weight.detach() * unit / self.penalty**0.5}
        if self.has_bias:
            found["bias"] = start + unit * bias.detach() - found["weight"] @ center
        return found

    def slopes(self, scores: Tensor, targets: Tensor) -> Tensor:
        """The derivative of each row's loss by the layer's outputs."""
        return torch.func.grad(lambda z: self._loss(self.outputs(z), targets).sum())(scores)

    def _curvature(self, start: Tensor, end: Tensor, targets: Tensor) -> float:
        """The loss's mean second derivative between two sets of scores.

        Dividing by it makes the penalty as mild as in ridge regression, whatever the loss and the
        targets' units.
        """
        change = self.slopes(end, targets) - self.slopes(start, targets)
        curvature = ((change * (end - start)).sum() / (end - start).square().sum()).item()
        return curvature if curvature > 0 else 1.0
