"""Keep a pipeline's standardised columns standard while rows are removed.

The rounds work on the features of the first fit. A few far rows inflate a scaler's unit, and once
they are gone the column is so small that the penalty wipes out its coefficient. Standardising that
column again gives what a refitted scaler would, and leaves the other transformers alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sever._common.types import Floats, Mask
from sever.gradients import Gradients
from sever.solvers import Curvature

# A column is standardised again once its spread is off by this factor.
_DRIFT = 5.0

Built = TypeVar("Built")


def scalers_in(step: Any, start: int = 0) -> dict[int, StandardScaler]:
    """The scalers that make a fitted transformer's output, each under its first column there."""
    if isinstance(step, StandardScaler):
        return {start: step} if step.with_std else {}
    if isinstance(step, Pipeline):
        steps = [part for _, part in step.steps if not _keeps_columns(part)]
        return scalers_in(steps[-1], start) if steps else {}
    found: dict[int, StandardScaler] = {}
    if isinstance(step, ColumnTransformer):
        for name, columns in step.output_indices_.items():
            if columns.stop > columns.start:
                found |= scalers_in(step.named_transformers_[name], start + columns.start)
    return found


def _keeps_columns(step: Any) -> bool:
    if isinstance(step, SimpleImputer):
        return bool(step.keep_empty_features)
    return step is None or isinstance(step, str)


@dataclass(frozen=True, eq=False)
class Units:
    """The map ``(X - shift) / scale``, which keeps the storage and precision of ``X``."""

    shift: Floats
    scale: Floats

    def __call__(self, X: Any) -> Any:
        shift, factors = self.shift.astype(X.dtype), (1 / self.scale).astype(X.dtype)
        if sp.issparse(X):
            ones = sp.csr_array(np.ones((X.shape[0], 1), dtype=X.dtype))
            return (sp.csr_array(X) - ones @ sp.csr_array(shift[None])) @ sp.diags_array(factors)
        moved = X - shift
        moved *= factors
        return moved

    def then(self, other: "Units") -> "Units":
        """Return the map that applies this one and then the other."""
        return Units(self.shift + self.scale * other.shift, self.scale * other.scale)


class Rescaler(Generic[Built]):
    """Holds something that is built from the features, and rebuilds it when their units go stale.

    Parameters
    ----------
    features : Gradients of shape (n, d)
        As the first fit gave them.
    scalers : dict
        What :func:`scalers_in` found.
    build : callable
        Takes the :class:`Units` to apply to those features, or None to use them as they are.
    eps : float
        The features' relative rounding error.
    """

    def __init__(
        self,
        features: Gradients,
        scalers: dict[int, StandardScaler],
        build: Callable[[Units | None], Built],
        eps: float,
    ) -> None:
        d = features.shape[1]
        self._scaled, self._centered = np.zeros((2, d), dtype=bool)
        for start, scaler in scalers.items():
            columns = slice(start, start + scaler.n_features_in_)
            self._scaled[columns], self._centered[columns] = True, scaler.with_mean
        self._sums = Curvature(features, intercept=True, eps=eps)
        self._build, self._built = build, build(None)
        self._scale = np.ones(d)
        self._first = self._spread(np.ones(features.shape[0], dtype=bool))

    def on(self, mask: Mask) -> Built:
        """Return what is built on features whose units suit the rows in ``mask``."""
        spread = self._spread(mask)
        # A column that only removed rows used keeps its unit, so that they still stand out.
        varies = self._scaled & (spread > 0) & (self._first > 0)
        scale = np.divide(spread, self._first, out=self._scale.copy(), where=varies)
        if _is_off(scale / self._scale).any():
            off = _is_off(scale)
            self._scale = np.where(off, scale, 1)
            units = Units(np.where(off & self._centered, self._sums.center, 0), self._scale)
            self._built = self._build(units if off.any() else None)
        return self._built

    def _spread(self, mask: Mask) -> Floats:
        sums = self._sums
        sums.update(mask.astype(np.float64), complete=False)
        variances = sums.scatter / mask.sum()
        # A variance is a difference of two sums, and has the rounding error of the larger.
        rounding = max(1e-12, (10 * sums.eps) ** 2) * sums.center**2
        return np.sqrt(np.where(variances > rounding, variances, 0))


def _is_off(ratios: Floats) -> Mask:
    return (ratios > _DRIFT) | (ratios < 1 / _DRIFT)
