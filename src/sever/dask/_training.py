"""An estimator and rows on Dask's workers, fitted from sums over the blocks."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from sever._common.fitted import around_regressor, set_names
from sever._common.sklearn_private import routing_enabled, take_params
from sever._common.types import Floats, Ints, Mask
from sever._common.validation import check_weights
from sever.dask._blocks import Blocks
from sever.dask._steps import fit_step, linear_model, split
from sever.dask._table import BlockTable
from sever.learners import Training, Units, routed_params
from sever.solvers import SumsLearner


@dataclass(frozen=True, eq=False)
class BlockFeatures:
    """What a fitted first step makes of the rows.

    A scaler's ``units`` are applied at every reading, which spares the workers a copy of the table.
    """

    step: Any
    table: BlockTable
    units: Units | None = None

    def blocks(self, then: Units | None = None) -> Blocks:
        """Return the features, in other units if given."""
        units = self.units.then(then) if self.units and then else self.units or then
        return self.table.blocks if units is None else self.table.blocks.transformed(units)


@dataclass(frozen=True, eq=False)
class BlockTraining(Training):
    """An estimator and the arguments of its ``fit``, of which ``X`` is a `BlockTable`."""

    @classmethod
    def of(
        cls, estimator: Any, table: BlockTable, y: np.ndarray, params: dict[str, Any]
    ) -> "BlockTraining":
        """Check the arguments of ``fit``."""
        if unknown := [key for key in params if key.split("__")[-1] != "sample_weight"]:
            raise TypeError(f"On Dask, the learner's fit takes only sample_weight; got {unknown}.")
        weights = {key: check_weights(value, len(y)) for key, value in params.items()}
        return cls(estimator, table, y, weights)

    def take(self, rows: Ints) -> "BlockTraining":
        params = take_params(self.y, self.params, rows)
        return BlockTraining(self.estimator, self.X.take(rows), self.y[rows], params)

    def fit(self, mask: Mask) -> Any:
        rows = self if mask.all() else self.take(np.flatnonzero(mask))
        everything = np.ones(len(rows.y), dtype=bool)
        features = rows.features()
        return rows.assembled(features, rows.sums(features).fit(everything).model)

    def features(self) -> BlockFeatures:
        """Fit the first step, and apply it."""
        step, weights, d = split(self.estimator)[0], self._weights_of(0), self.X.shape[1]
        if step is None:
            return BlockFeatures(None, self.X)
        is_encoder = isinstance(step, ColumnTransformer)
        if is_encoder and weights is not None:
            raise TypeError("On Dask, route sample_weight to the last step, not to a transformer.")
        fitted = fit_step(step, self.X, weights)
        if is_encoder:
            return BlockFeatures(fitted, self.X.encoded(fitted))
        shift = fitted.mean_ if fitted.with_mean else np.zeros(d)
        units = Units(shift, fitted.scale_ if fitted.with_std else np.ones(d))
        return BlockFeatures(fitted, self.X, units)

    def sums(self, features: BlockFeatures, then: Units | None = None) -> SumsLearner:
        """Set the linear model up on all the rows."""
        last, y = split(self.estimator)[1], self.y
        if (linear := linear_model(last)) is not last:
            y = np.reshape(last.func(y.reshape(len(y), -1)), y.shape)
        blocks, weights = features.blocks(then), self._weights_of(-1)
        return SumsLearner(linear, blocks, y, weights, features.table.dtype)

    def assembled(self, features: BlockFeatures, linear: Any) -> Any:
        """Return the estimator that has these fitted parts."""
        step, last, fitted = features.step, split(self.estimator)[1], copy(linear)
        inputs = self.X.like(np.zeros((2, self.X.blocks.shape[1])))
        inputs = inputs if step is None else step.transform(inputs)
        set_names(fitted, inputs)
        if linear_model(last) is not last:
            ends = np.stack([self.y.min(axis=0), self.y.max(axis=0)])
            fitted = around_regressor(last, fitted, inputs, ends)
        if not isinstance(self.estimator, Pipeline):
            return fitted
        pipeline = clone(self.estimator)
        parts = [fitted] if step is None else [step, fitted]
        pipeline.steps = list(zip(pipeline.named_steps, parts, strict=True))
        return pipeline

    def _weights_of(self, step: int) -> Floats | None:
        """The sample weights that would reach this step of a pipeline, or the bare learner."""
        if not isinstance(self.estimator, Pipeline):
            return self.params.get("sample_weight")
        name = self.estimator.steps[step][0]
        if routing_enabled():
            method = "fit" if step == -1 or len(self.estimator) == 1 else "fit_transform"
            return routed_params(self.estimator, self, name, method).get("sample_weight")
        return self.params.get(f"{name}__sample_weight")
