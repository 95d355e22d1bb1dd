"""A linear learner and rows on Dask's workers as a Problem."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sever._common.sklearn_private import routing_enabled, take_params
from sever._common.types import Floats, Ints, Mask
from sever.dask._collections import Table
from sever.learners import Rescaler, Training, Units, routed_params, scalers_in
from sever.problem import Fit, Problem
from sever.solvers import SumsLearner, obstacle


@dataclass(frozen=True, eq=False)
class TableTraining(Training):
    """An estimator and the arguments of its ``fit``, of which ``X`` is a :class:`Table`."""

    def take(self, rows: Ints) -> "TableTraining":
        table = replace(self.X, blocks=self.X.blocks.view(rows))
        return TableTraining(
            self.estimator, table, self.y[rows], take_params(self.y, self.params, rows)
        )

    def weights_of(self, step: int) -> Floats | None:
        """The sample weights that would reach this step of a pipeline, or the bare learner."""
        if not isinstance(self.estimator, Pipeline):
            return self.params.get("sample_weight")
        name = self.estimator.steps[step][0]
        if routing_enabled():
            method = "fit" if step == -1 else "fit_transform"
            return routed_params(self.estimator, self, name, method).get("sample_weight")
        return self.params.get(f"{name}__sample_weight")


def split(estimator: Any) -> tuple[Any, Any]:
    """Return the scaler, or None, and the linear model; or refuse an estimator of another form."""
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    *before, learner = steps
    reason = obstacle(learner)
    if len(before) > 1 or any(type(step) is not StandardScaler for step in before):
        reason = f"A pipeline of {', '.join(type(step).__name__ for step in steps)}"
    if reason is not None:
        raise TypeError(
            f"{reason} cannot be fitted on Dask collections. Use Ridge, LinearRegression, "
            "LogisticRegression or PoissonRegressor, alone or after a StandardScaler; or pass "
            "X.compute(), if it fits in memory."
        )
    return before[0] if before else None, learner


class TableProblem(Problem):
    """Fits from per-block sums.

    As in memory, the rounds keep the first fit's scaler until its units go stale, and the final
    model has its own.
    """

    gradient_kind = "exact"

    def __init__(self, training: TableTraining, weights: Floats | None, trusted: Mask) -> None:
        labels = training.y if is_classifier(training.estimator) else None
        super().__init__(len(training.y), labels=labels, weights=weights, trusted=trusted)
        self._training = training
        self._scaler = self._scaler_on(np.ones(self.n_samples, dtype=bool))
        self._sums = _sums_of(training, self._scaler)
        self._rescaler: Rescaler[SumsLearner] | None = None
        if scalers := scalers_in(self._scaler):
            eps = float(np.finfo(training.X.dtype).eps)
            build = partial(_sums_of, training, self._scaler)
            self._rescaler = Rescaler(self._sums.features, scalers, build, eps)

    def solve(self, mask: Mask) -> Fit:
        return (self._sums if self._rescaler is None else self._rescaler.on(mask)).fit(mask)

    def model(self, mask: Mask) -> Any:
        if self._scaler is None or mask.all():
            scaler, learner = self._scaler, copy(super().model(mask))
        else:
            scaler = self._scaler_on(mask)
            learner = _sums_of(self._training, scaler).fit(mask).model

        table = self._training.X
        inputs = table.like(np.zeros((1, table.blocks.shape[1])))
        inputs = inputs if scaler is None else scaler.transform(inputs)
        if all(isinstance(name, str) for name in getattr(inputs, "columns", [0])):
            learner.feature_names_in_ = np.asarray(inputs.columns, dtype=object)
        if not isinstance(self._training.estimator, Pipeline):
            return learner
        pipeline = clone(self._training.estimator)
        fitted = [learner] if scaler is None else [scaler, learner]
        pipeline.steps = list(zip(pipeline.named_steps, fitted, strict=True))
        return pipeline

    def _scaler_on(self, mask: Mask) -> Any:
        """Fit the estimator's scaler on these rows, or return None if it has none."""
        scaler, _ = split(self._training.estimator)
        if scaler is None:
            return None
        weights = self._training.weights_of(0)
        return _fit_scaler(scaler, self._training.X, mask if weights is None else mask * weights)


def _sums_of(training: TableTraining, scaler: Any, then: Units | None = None) -> SumsLearner:
    """Set the learner up on all the rows, as a fitted scaler and then other units give them."""
    features, d = training.X.blocks, training.X.blocks.shape[1]
    if scaler is not None:
        shift = scaler.mean_ if scaler.with_mean else np.zeros(d)
        units = Units(shift, scaler.scale_ if scaler.with_std else np.ones(d))
        features = features.transformed(units if then is None else units.then(then))
    learner, weights = split(training.estimator)[1], training.weights_of(-1)
    return SumsLearner(learner, features, training.y, weights, training.X.dtype)


def _fit_scaler(scaler: StandardScaler, table: Table, weights: Floats | Mask) -> StandardScaler:
    """Fit the scaler in one pass, by pooling the blocks' means and variances."""
    per_block = StandardScaler(with_mean=scaler.with_mean)
    found = table.blocks.map(partial(_moments, per_block), weights=weights)
    totals, means, variances = map(np.array, zip(*filter(None, found), strict=True))
    mean = np.average(means, axis=0, weights=totals)
    spread = np.sqrt(np.average(variances + (means - mean) ** 2, axis=0, weights=totals))
    # What rounding leaves of a constant column is not spread; this is scikit-learn's bound.
    spread[spread <= np.count_nonzero(weights) * np.finfo(float).eps * np.abs(mean)] = 0
    # Two rows with these moments give every fitted attribute its usual form.
    fitted = clone(scaler).fit(table.like(np.stack([mean - spread, mean + spread])))
    fitted.n_samples_seen_ = totals.sum()
    return fitted


def _moments(scaler: StandardScaler, rows: Any, weights: Floats | Mask) -> Any:
    used = np.flatnonzero(weights)
    if not len(used):
        return None
    fitted = clone(scaler).fit(rows[used], sample_weight=weights[used])
    return weights.sum(), fitted.mean_, fitted.var_
