"""From a model's outputs and the targets to a Fit, whatever produced the outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import rel_entr

from sever._common.types import Floats, Ints
from sever.problem import Fit
from sever.solvers import losses

# A row that a model never saw can have any output, and its loss must still have a finite square.
_MEAN_RANGE = (1e-30, 1e30)


@dataclass(frozen=True, eq=False)
class LossTerms:
    """The part of a :class:`~sever.problem.Fit` that depends on the outputs alone."""

    deltas: Floats
    losses: Floats
    residuals: Floats | None = None
    logits: Floats | None = None
    targets: Floats | None = None

    def on(self, model: Any, features: Any, **more: Any) -> Fit:
        """Return the fit of a model whose outputs are linear in these features."""
        return Fit.from_deltas(model, features, **vars(self), **more)


def columns(values: Any) -> Floats:
    """Outputs or targets as floats, a column for each."""
    values = np.asarray(values, dtype=np.float64)
    return values.reshape(len(values), -1)


def regression(outputs: Any, y: Any, loss: losses.Loss = losses.squared) -> LossTerms:
    """Outputs that predict the targets, under a loss that is summed over the targets."""
    outputs, y = columns(outputs), columns(y)
    values, slopes = loss(outputs, y)
    residuals = slopes if loss is losses.squared else outputs - y
    values = values[:, 0] if values.shape[1] == 1 else values.sum(axis=1)
    return LossTerms(slopes, values, residuals=residuals, targets=y)


def tweedie(means: Any, y: Any, power: float, log_link: bool = True) -> LossTerms:
    """Predicted means under half the Tweedie deviance, with Pearson's residuals."""
    means, y = columns(means), columns(y)
    if power or log_link:
        means = np.clip(means, *_MEAN_RANGE)
    values, slopes = losses.deviance(means, y, power)
    deltas = slopes * means if log_link else slopes
    return LossTerms(deltas, values.sum(axis=1), residuals=(means - y) / means ** (power / 2))


def shares(means: Floats, y: Any) -> LossTerms:
    """Predicted shares of a whole, under the cross-entropy and the logit link."""
    means, y = np.clip(means, 1e-15, 1 - 1e-15), columns(y)
    values = rel_entr(y, means) + rel_entr(1 - y, 1 - means)
    return LossTerms(means - y, values.sum(axis=1), residuals=means - y)


def exp(outputs: Floats) -> Floats:
    """The inverse of the log link, without overflow."""
    return np.exp(np.minimum(outputs, np.log(_MEAN_RANGE[1])))


def softmax(logits: Floats, codes: Ints, weights: Floats) -> LossTerms:
    """``-weights[y] log softmax(logits)[y]``. Two classes have one output, the second's."""
    rows, weights = np.arange(len(codes)), weights[codes]
    shifted = logits - logits.max(axis=1, keepdims=True)
    deltas = np.exp(shifted)
    totals = np.einsum("nc->n", deltas)
    deltas *= (weights / totals)[:, None]
    deltas[rows, codes] -= weights
    values = weights * (np.log(totals) - shifted[rows, codes])
    return LossTerms(
        deltas[:, 1:].copy() if logits.shape[1] == 2 else deltas, values, logits=logits
    )


def one_vs_rest(decisions: Floats, codes: Ints, loss: losses.Loss, weights: Floats) -> LossTerms:
    """A loss on targets of -1 and 1, summed over the classes; ``weights`` has a row per sample."""
    values, slopes = loss(decisions, signs(codes, decisions.shape[1]))
    return LossTerms(weights * slopes, (weights * values).sum(axis=1), logits=as_logits(decisions))


def signs(codes: Ints, n_outputs: int) -> Floats:
    """1 for each row's own class and -1 for the others; a single output is the second class's."""
    return np.where(codes[:, None] == (np.arange(n_outputs) if n_outputs > 1 else 1), 1.0, -1.0)


def as_logits(decisions: Floats) -> Floats:
    """A column per class; a binary model's one column speaks for the second class."""
    return np.hstack([-decisions, decisions]) / 2 if decisions.shape[1] == 1 else decisions
