"""Out-of-fold descriptions, for learners that fit a planted row as closely as any other.

Each row is described by a model that was fitted without its fold. The features stay those of the
first fit, since the folds' models have different leaves or hidden units.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sever._common.sklearn_private import take_rows
from sever._common.types import Floats, Ints, Mask
from sever.gradients import Matrix
from sever.learners._encode import encode, sort_keys
from sever.learners._registry import Rows, family_of
from sever.learners._training import Training
from sever.problem import Fit

N_FOLDS = 3
# A learner memorizes if seeing a row brings its loss below this share of what it would have been.
_MEMORIZED = 0.5


class Folds:
    """A fixed split of the training rows that does not depend on their order.

    Rows are sorted by class and contents and dealt out in turn, so every fold has its share of each
    class, and of each set of equal rows.

    Parameters
    ----------
    training : Training
    codes : ndarray of int
        Each row's class; all zero without classes.
    weights : ndarray
    """

    def __init__(self, training: Training, codes: Ints, weights: Floats) -> None:
        self._training = training
        self._y = np.asarray(training.y)
        self._codes = codes
        self._weights = weights
        targets = [] if codes.any() else list(self._y.reshape(len(codes), -1).T)
        order = np.lexsort((weights, *targets, sort_keys(encode(training.X)), codes))
        self.numbers = np.argsort(order) % N_FOLDS
        self._offset = training.offset
        # Each fold's last training rows and description. A fold that loses none is not refitted.
        self._latest: dict[int, tuple[Mask, Fit]] = {}
        self._memos: list[dict[Any, Any]] = [{} for _ in range(N_FOLDS)]

    def describe(self, mask: Mask, first: Fit) -> Fit:
        """Describe every row by a model of the rows in ``mask`` that are outside its fold."""
        fits = [self._held_out(mask, number) for number in np.unique(self.numbers)]
        positions = np.argsort(np.argsort(self.numbers, kind="stable"))
        gathered: dict[str, Any] = {
            name: np.concatenate([getattr(fit, name) for fit in fits])[positions]
            for name in ("deltas", "losses", "residuals", "logits", "targets")
            if getattr(first, name) is not None
        }
        kind = f"{first.kind}, out-of-fold"
        return Fit.from_deltas(None, first.features, **gathered, penalty=first.penalty, kind=kind)

    def memorised(self, first: Fit) -> bool:
        """Whether one fold's loss is far lower under the fit on all rows than under its own."""
        unseen = self._held_out(np.ones(len(self._y), dtype=bool), 0).losses
        assert first.losses is not None
        assert unseen is not None
        weights = self._weights[self.numbers == 0]
        return bool(weights @ first.losses[self.numbers == 0] < _MEMORIZED * (weights @ unseen))

    def _held_out(self, mask: Mask, number: int) -> Fit:
        train = mask & (self.numbers != number)
        # A model that lacked a class would have no output for it, so a class's last rows stay in.
        train |= mask & ~np.isin(self._codes, self._codes[train])
        if number not in self._latest or not np.array_equal(self._latest[number][0], train):
            self._latest[number] = train, self._fit(train, number)
        return self._latest[number][1]

    def _fit(self, train: Mask, number: int) -> Fit:
        model, held = self._training.fit(train), np.flatnonzero(self.numbers == number)
        rows = Rows(
            take_rows(self._training.X, held),
            self._y[held],
            self._y[train],
            self._weights[train],
            offset=None if self._offset is None else self._offset[held],
            with_features=False,
            memo=self._memos[number],
        )
        fit, nothing = family_of(model).adapter(model, rows), Matrix(np.empty((len(held), 0)))
        return replace(fit, model=None, gradients=nothing, features=None)
