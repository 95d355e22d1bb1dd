"""The models that an audit compares. Each costs a fit, so it is made when first asked for."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sever._common.types import Mask
from sever.audit._batch import Batch
from sever.audit._findings import Findings
from sever.audit._predictions import Predictions


@dataclass(eq=False)
class Refits:
    """A fitted learner, and its like on other rows; None where there is no such model.

    Attributes
    ----------
    model : estimator
        Fitted on the kept rows.
    params : dict or None
        The arguments of its ``fit``, or None if it learned from other rows than the batch.
    """

    model: Any
    batch: Batch
    found: Findings
    params: dict[str, Any] | None

    @cached_property
    def with_suspects(self) -> Any:
        return self._fit(~self.found.excluded) if self.found.suspect.any() else None

    @cached_property
    def without_review(self) -> Any:
        return self._fit(self.found.ordinary)

    def held_out(self, target: Predictions) -> Predictions:
        """Predict each row by a model of the other half's unflagged rows, if that can be done.

        A model that has learned its rows by heart agrees with every source, however careless.
        """
        predicted = target.predicted.copy()
        half = np.random.default_rng(0).random(len(predicted)) < 0.5
        for rows in (half, ~half):
            model = self._fit(self.found.ordinary & ~rows)
            if model is None:
                return target
            try:
                predicted[rows] = self.batch.predict(model).reshape(len(rows), -1)[
                    rows, target.output
                ]
            except ValueError:
                # One half has a category that the other lacks.
                return target
        return replace(target, predicted=predicted)

    def _fit(self, rows: Mask) -> Any:
        if self.params is None or not rows.any():
            return None
        try:
            # The suspects may well break this fit, which is no news to anyone.
            with warnings.catch_warnings(action="ignore"):
                return self.batch.fit(self.model, self.params, rows)
        except ValueError:
            return None
