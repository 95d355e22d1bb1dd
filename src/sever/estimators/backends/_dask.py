"""Dask arrays and DataFrames, whose rows stay on the workers."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sever._common.types import Floats, Mask
from sever.dask import BlockProblem, BlockTraining, predict, read
from sever.estimators._backend import Backend
from sever.estimators._default import scaling
from sever.estimators._extremes import extreme_rows, may_be_absurd


class DaskBackend(Backend):
    is_in_memory = False
    predict = staticmethod(predict)

    def __init__(self, X: Any, learner: Any) -> None:
        self._table = read(X, learner)
        self.outline = self._table.outline()

    def default_steps(self) -> list[tuple[str, Any]]:
        return scaling(self.outline)

    def training(self, learner: Any, outline: Any, y: Any, params: dict[str, Any]) -> BlockTraining:
        return BlockTraining.of(learner, self._table, y, params)

    def extreme_features(self, training: Any) -> Mask:
        """Screen whole columns, so that a block which holds only bad rows cannot hide them."""
        table, extreme = training.X, np.zeros(len(training.y), dtype=bool)
        if table.sparse:
            columns: Any = [sp.csr_array(table.largest()[:, None])]
        else:
            doubtful = may_be_absurd(table.glance)
            columns = (column[:, None] for column in table.columns(np.flatnonzero(doubtful)))
        for column in columns:
            if (found := extreme_rows(column)) is not None:
                extreme |= found
        return extreme

    def problem(self, training: Any, weights: Floats | None, trusted: Mask) -> BlockProblem:
        return BlockProblem(training, weights, trusted)

    @staticmethod
    def fetch(values: Any) -> Any:
        return values.compute()


BACKEND = DaskBackend
