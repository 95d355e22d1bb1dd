"""A scikit-learn estimator and its data as a Problem."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from sever._common.types import Floats, Mask
from sever.clues import Cells
from sever.gradients import Gradients, Matrix, occupied
from sever.learners._encode import encode
from sever.learners._folds import Folds
from sever.learners._registry import Rows, family_of
from sever.learners._scaling import Rescaler, Units
from sever.learners._stalls import unstalled, warn_if_stalled
from sever.learners._training import Training, unwrap
from sever.problem import Fit, Problem

# Each out-of-fold description costs a fit per fold.
_MAX_FOLDED_FITS = 4
# From this many columns, a strategy spends more time on its directions than on the rows.
_WIDE = 2**16


class EstimatorProblem(Problem):
    """Refits the learner at the heart of an estimator, on the features of the first fit.

    A learner that memorizes is described out of fold, by a :class:`Fit` whose ``model`` is None.
    """

    def __init__(
        self, training: Training, weights: Floats | None = None, trusted: Mask | None = None
    ) -> None:
        n = len(training.y)
        labels = np.asarray(training.y) if is_classifier(training.estimator) else None
        super().__init__(n, labels=labels, weights=weights, trusted=trusted)
        _check_not_pairwise(training.estimator)
        self._whole, self.cells = training, Cells(training.X)
        self._first = training.fit(np.ones(n, dtype=bool))
        _check_not_pairwise(self._first_learner)
        if self._inner.offset is not None and not family_of(self._first_learner).offset:
            warnings.warn(
                f"Sever cannot add an offset to what {type(self._first_learner).__name__} "
                "predicts, so rows with a large one may be removed. Pass those as trusted, or "
                "take the offset out of y.",
                stacklevel=2,
            )
        self._wrapped = self._first_learner is not self._first
        self._memo: dict[Any, Any] = {}
        self._kind: str | None = None
        self._folds: Folds | None = None
        memorizes = family_of(self._first_learner).memorizes(self._first_learner)
        if memorizes != "never":
            self._use_folds(measure=memorizes == "sometimes")

    @property
    def gradient_kind(self) -> str:
        """How the gradients are obtained."""
        return self._kind or self._first_fit.kind

    def solve(self, mask: Mask) -> Fit:
        folds = self._folds
        fit = self._refit(mask) if folds is None else folds.describe(mask, self._first_fit)
        self._kind = fit.kind
        return _without_empty_columns(fit)

    def model(self, mask: Mask) -> Any:
        if mask.all():
            model = self._first
        elif self._folds is None and not self._wrapped:
            model = super().model(mask)
        else:
            if self._folds is None:
                self._release(mask)
            model = self._whole.fit(mask)
        warn_if_stalled(model)
        return model

    def inputs(self) -> Gradients | None:
        # Trees put rows in a leaf for their targets' sake, wrong ones included.
        return encode(self._inner.X) if self.gradient_kind.startswith("leaves") else None

    def _refitter(self, inner: Training) -> Callable[[Mask], Fit]:
        """Return the function that fits the learner on a subset of these rows."""
        memo = self._memo if inner is self._inner else {}

        def refit(mask: Mask) -> Fit:
            if mask.all() and inner is self._inner:
                return self._describe(self._first_learner, inner, mask, memo)
            return self._describe(inner.fit(mask), inner, mask, memo)

        return refit

    @cached_property
    def _unwrapped(self) -> tuple[Any, Training]:
        """The learner of the first fit, and the rows as they reach it."""
        return unwrap(self._first, replace(self._whole, seen=True))

    @property
    def _first_learner(self) -> Any:
        return self._unwrapped[0]

    @property
    def _inner(self) -> Training:
        return self._unwrapped[1]

    @cached_property
    def _refit(self) -> Callable[[Mask], Fit]:
        inner, X = self._inner, self._inner.X
        if not inner.scalers or getattr(X, "dtype", None) not in (np.float32, np.float64):
            return self._refitter(inner)

        def build(units: Units | None) -> Callable[[Mask], Fit]:
            return self._refitter(inner if units is None else replace(inner, X=units(X)))

        rescaler = Rescaler(Matrix(X), inner.scalers, build, float(np.finfo(X.dtype).eps))
        return lambda mask: rescaler.on(mask)(mask)

    def _release(self, mask: Mask) -> None:
        """Let go of the transformed rows, before the last fit makes its own.

        The rounds are over, and all that is still read of their last fit is each row's error.
        """
        fit = self.recent(mask)
        if fit.logits is not None or fit.residuals is not None:
            empty = Matrix(np.empty((self.n_samples, 0)))
            self._latest = mask.copy(), replace(fit, gradients=empty, features=None)
            for name in ("_unwrapped", "_refit", "_first_fit"):
                vars(self).pop(name, None)
            self._memo = {}

    def _describe(self, learner: Any, inner: Training, mask: Mask, memo: dict[Any, Any]) -> Fit:
        """Describe all the rows under a learner that was fitted on those in ``mask``."""
        y, train = np.asarray(inner.y), np.flatnonzero(mask)
        rows = Rows(inner.X, y, y[train], self.weights[train], train, inner.offset, memo=memo)
        judge = unstalled(learner, inner, mask)
        fit = family_of(judge).adapter(judge, rows)
        return fit if judge is learner else replace(fit, model=learner)

    @cached_property
    def _first_fit(self) -> Fit:
        everything = np.ones(self.n_samples, dtype=bool)
        return self._describe(self._first_learner, self._inner, everything, self._memo)

    def _use_folds(self, measure: bool) -> None:
        first, everything = self._first_fit, np.ones(self.n_samples, dtype=bool)
        folds = Folds(self._inner, self.codes, self.weights)
        try:
            if measure and not folds.memorised(first):
                return
            self._latest = (everything, folds.describe(everything, first))
        except (ValueError, IndexError) as error:
            warnings.warn(
                f"{type(self._first_learner).__name__} failed when a part of the rows was held "
                f"out: {error.__cause__ or error}\nRows are scored by a model that has seen them, "
                "which can hide bad ones. Give it more rows, or settings that let it predict for "
                "new ones.",
                stacklevel=2,
            )
        else:
            self._folds, self._kind, self.max_fits = folds, self._latest[1].kind, _MAX_FOLDED_FITS


def _without_empty_columns(fit: Fit) -> Fit:
    """Spare the strategy the columns that no row uses, as most of a hashing vectoriser's are."""
    features, deltas = fit.features, fit.deltas
    if not isinstance(features, Matrix) or deltas is None or features.shape[1] < _WIDE:
        return fit
    n_intercepts = fit.gradients.shape[1] - deltas.shape[1] * features.shape[1]
    if n_intercepts not in (0, deltas.shape[1]):
        return fit
    narrow = Fit.from_deltas(fit.model, occupied(features), deltas, intercept=n_intercepts > 0)
    return replace(fit, gradients=narrow.gradients, features=narrow.features)


def _check_not_pairwise(estimator: Any) -> None:
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            f"{type(estimator).__name__} takes a precomputed kernel or distances, whose columns "
            "would change as rows are removed. Pass the features, and name the kernel or metric."
        )
