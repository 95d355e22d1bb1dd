"""What can be told from gradients alone, when a learner offers neither residuals nor logits."""

from functools import cached_property

import numpy as np

from sever._common.types import Ints, Mask
from sever.gradients import Gradients, Whitened, whiten
from sever.problem import Problem


class Pulls:
    """The gradients of all rows at a fit on ``rows``.

    Attributes
    ----------
    lengths : ndarray of shape (n,)
    saturate : bool
        Whether the loss is a classifier's: most rows hardly pull, and wrong ones no harder.
    """

    def __init__(self, gradients: Gradients, problem: Problem, rows: Mask) -> None:
        self._gradients, self._problem, self._rows = gradients, problem, np.flatnonzero(rows)
        self.lengths = np.sqrt(gradients.row_squares())
        low, high = np.quantile(self.lengths[rows], [0.2, 0.9])
        self.saturate = problem.classes is not None or bool(low < 0.03 * high)
        if not self.saturate:
            # Otherwise the column with the largest unit would stand in for the residual.
            squares = gradients.column_squares(problem.weights * rows / problem.weights[rows].sum())
            scales = np.divide(squares.mean(), squares, out=0 * squares, where=squares > 0)
            self.lengths = np.sqrt(gradients.row_squares(scales))

    @cached_property
    def _white(self) -> Whitened:
        weights, rng = self._problem.weights[self._rows], np.random.default_rng(0)
        return whiten(self._gradients.take(self._rows), weights, 0.0, rng).of(self._gradients)

    def damage(self, rows: Ints, after: "Pulls") -> float:
        """By how many rows' worth each of these rows made the others pull harder.

        ``after`` may leave out several groups. The relief is then shared among them by their part
        in the joint pull.
        """
        weights, stay = self._problem.weights, after._rows
        usual = np.zeros(len(weights))
        for peers in self._problem.class_rows():
            usual[peers] = np.quantile(self.lengths[peers], 0.85)
        scale = np.maximum(np.maximum(self.lengths, after.lengths), usual)
        # No row counts for more than is usual in its class, which also carries class weights.
        change = usual * (self.lengths - after.lengths) / np.where(scale > 0, scale, 1)
        own, joint = (
            self._white.take(part).rmatmat(weights[part, None])[:, 0]
            for part in (rows, np.setdiff1d(self._rows, stay))
        )
        share = np.clip(own @ joint / max(float(joint @ joint), 1e-300), 0, 1)
        worth = weights[rows] @ usual[rows]
        return float(share * (weights[stay] @ change[stay]) / worth) if worth else 0.0
