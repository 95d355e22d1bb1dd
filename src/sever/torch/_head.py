"""A stand-in for training: the last linear layer alone, fitted again on fixed features.

The fit starts from zero and is penalised, so it forgets whatever only the removed rows taught it.
A network that ends in something else is given such a layer, if one can imitate its end.
"""

from collections.abc import Callable
from dataclasses import replace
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
# A layer that explains less of the outputs' variance than this would not refit as the network does.
_LEAST_EXPLAINED = 0.9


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
        self.scores: Tensor = seen.scores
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

    @classmethod
    def imitating(cls, seen: Pass, loss: RowLoss) -> "Head | None":
        """Return a linear layer from the features to the outputs, if these are nearly linear."""
        if seen.features is None or seen.outputs is None or seen.targets is None:
            return None
        found = _invert(seen.outputs, seen.targets, loss)
        if found is None:
            return None
        link, scores = found
        features, centered = (x - x.mean(dim=0) for x in (seen.features, scores))
        gram, sums = (features.T @ x for x in (features, centered))
        weights = torch.linalg.pinv(gram.cpu().double(), rtol=1e-7, hermitian=True).to(sums) @ sums
        missed = (centered - features @ weights).square().sum()
        if not missed <= (1 - _LEAST_EXPLAINED) * centered.square().sum():
            return None
        return cls(replace(seen, scores=scores), link, loss, has_bias=True)

    def outputs(self, scores: Tensor) -> Tensor:
        """The model's outputs when the layer gives these."""
        return self._link(scores).reshape(len(scores), *self._outputs.shape[1:])

    def refit(self, mask: Mask, classify: bool) -> dict[str, Tensor]:
        """Return the ``weight``, and any ``bias``, that fit the rows in ``mask``."""
        features, scores, targets = self.features[mask], self.scores[mask], self._targets[mask]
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


def _invert(
    shaped: Tensor, targets: Tensor, loss: RowLoss
) -> tuple[Callable[[Tensor], Tensor], Tensor] | None:
    """A link that keeps any scores within what the loss takes, and the scores of these outputs."""
    outputs = shaped.reshape(len(shaped), -1)
    identity, log_softmax, softmax, sigmoid, _, exp, _ = _LINKS
    logs = outputs.clamp(min=1e-12).log()
    options = [(sigmoid, outputs.logit(1e-7)), (exp, logs)]
    # A loss may refuse what is not a probability. On a GPU that would be a fatal assertion.
    are_chances = outputs.min() >= 0 and outputs.max() <= 1 and targets.min() >= 0
    below = shaped - 2 * shaped.abs().max() - 1
    if not are_chances and not loss(below, targets).isnan().any():
        options = [(identity, outputs)]
    if outputs.shape[1] > 1:
        options[:0] = [
            (link, x - x.mean(dim=1, keepdim=True))
            for link, x in ((log_softmax, outputs), (softmax, logs))
        ]
    close = (pair for pair in options if torch.allclose(pair[0](pair[1]), outputs, atol=0.02))
    return next(close, None)
