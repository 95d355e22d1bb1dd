"""What a strategy sees of a learning task.

A face (an estimator, :func:`sever.minimize`, a network, a cluster) builds a :class:`Problem`. A
strategy asks it for fits on subsets of the rows and reads each :class:`Fit`, and so needs to know
nothing of the learner.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.clues import Cells, SourceColumn
from sever.gradients import Gradients, Matrix, Outer, Stack

__all__ = ["Fit", "FitRefused", "Problem"]


class FitRefused(ValueError):
    """The learner will not fit this subset of the rows, though it fitted all of them.

    :meth:`Problem.solve` and :meth:`Problem.trial` raise it. The problem can still be asked for
    other subsets.
    """


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model and what it makes of every row, whether or not it was fitted on that row.

    Only the model and its gradients are required. Class weights are part of the loss; sample
    weights are not, and come from the :class:`Problem`.

    Attributes
    ----------
    model : object
    gradients : Gradients of shape (n, p)
        Each row's gradient of its own loss, without the penalty.
    features : Gradients of shape (n, d), optional
        The inputs of the model's last linear map, without the intercept.
    deltas : ndarray of shape (n, c), optional
        The loss's derivative by that map's outputs.
    losses : ndarray of shape (n,), optional
    residuals : ndarray of shape (n, n_targets), optional
        For a regressor: prediction minus target, over the noise level that the model expects of
        that row if this varies.
    logits : ndarray of shape (n, n_classes), optional
        For a classifier: log-probabilities or decision values, at any scale.
    penalty : float
        The ``lambda`` in ``sum(losses) + lambda / 2 * |w|**2``, or 0 if there is none or it is
        unknown.
    kind : str
        How the gradients were obtained, for people to read.
    targets : ndarray of shape (n, n_targets), optional
        For a regressor whose residuals are plain differences: what they are differences from.
    """

    model: Any
    gradients: Gradients
    features: Gradients | None = None
    deltas: Floats | None = None
    losses: Floats | None = None
    residuals: Floats | None = None
    logits: Floats | None = None
    penalty: float = 0.0
    kind: str = "exact"
    targets: Floats | None = None

    @classmethod
    def from_deltas(
        cls, model: Any, features: Any, deltas: Floats, *, intercept: bool = True, **more: Any
    ) -> "Fit":
        """Describe a model whose outputs are linear in ``features``.

        Parameters
        ----------
        model : object
        features : array, sparse matrix or Gradients of shape (n, d)
        deltas : ndarray of shape (n,) or (n, c)
            The derivative of each row's loss by the model's outputs.
        intercept : bool
            Whether each output has an intercept. Its gradients follow those of all the weights.
        **more
            Any other attributes.
        """
        features = features if isinstance(features, Gradients) else Matrix(features)
        deltas = np.asarray(deltas, dtype=np.float64).reshape(features.shape[0], -1)
        gradients: Gradients = Outer(deltas, features)
        if intercept:
            gradients = Stack([gradients, Matrix(deltas)])
        return cls(model, gradients, features, deltas, **more)

    def take(self, rows: Ints) -> "Fit":
        """Return the same fit, describing only the rows at these increasing positions."""
        subsets: dict[str, Any] = {}
        for field in fields(self)[1:]:
            value = getattr(self, field.name)
            if isinstance(value, Gradients):
                subsets[field.name] = value.take(rows)
            elif isinstance(value, np.ndarray):
                subsets[field.name] = value[rows]
        return replace(self, **subsets)


class Problem(ABC):
    """Training rows and a learner that can be fitted on any subset of them.

    Parameters
    ----------
    n_samples : int
    labels : array-like of shape (n_samples,), optional
        Each row's class, for classification.
    weights : ndarray of shape (n_samples,), optional
        Positive sample weights. A row of weight 2 pulls like two rows.
    trusted : ndarray of bool, optional
        Rows that must not be removed.
    max_fits : int, optional
        How many calls of :meth:`fit` are affordable, the final model's included. ``None`` says
        that fits are cheap, or that :meth:`trial` is as good as one.

    Attributes
    ----------
    classes : ndarray or None
        The distinct labels, sorted.
    codes : ndarray of int
        Each row's position in ``classes``; all zero without classes.
    n_screened : int
        Rows that the face removed before it built this problem. They count towards a cap.
    sources : sequence of SourceColumn
        Where the rows came from, if the face was told.
    cells : Cells or None
        The rows as the user gave them, if the face can show them.
    """

    n_screened = 0
    sources: Sequence[SourceColumn] = ()
    cells: Cells | None = None

    def __init__(
        self,
        n_samples: int,
        *,
        labels: Any = None,
        weights: Floats | None = None,
        trusted: Mask | None = None,
        max_fits: int | None = None,
    ) -> None:
        self.n_samples = n_samples
        self.classes: np.ndarray | None = None
        self.codes: Ints = np.zeros(n_samples, dtype=np.intp)
        if labels is not None:
            self.classes, self.codes = np.unique(np.ravel(labels), return_inverse=True)
        self.weights = np.broadcast_to(1.0, n_samples) if weights is None else weights
        self.trusted = np.zeros(n_samples, dtype=bool) if trusted is None else trusted
        self.max_fits = max_fits
        self._latest: tuple[Mask, Fit] | None = None

    @abstractmethod
    def solve(self, mask: Mask) -> Fit:
        """Run the learner on the rows in ``mask``, and describe all the rows at the result."""

    def fit(self, mask: Mask) -> Fit:
        """Return :meth:`solve` for these rows, without fitting the same rows twice running."""
        if self._latest is None or not np.array_equal(self._latest[0], mask):
            self._latest = (mask.copy(), self.solve(mask))
        return self._latest[1]

    def trial(self, mask: Mask) -> Fit:
        """Return a fit that may be approximate, where the learner has a cheaper way to one."""
        return self.fit(mask)

    def recent(self, mask: Mask) -> Fit:
        """Return a fit on these rows or, where fits are dear, the last one that was made."""
        if self._latest and (self.max_fits or np.array_equal(self._latest[0], mask)):
            return self._latest[1]
        return self.trial(mask)

    def model(self, mask: Mask) -> Any:
        """Return the model to hand to the user, fitted on exactly these rows."""
        return self.fit(mask).model

    def inputs(self) -> Gradients | None:
        """Return the rows as numbers, if those place them better than a fit's features do."""
        return None

    def class_rows(self) -> list[Ints]:
        """Return the positions of each class's rows; without classes, one array of all rows."""
        order = np.argsort(self.codes, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.codes))[:-1])
