"""What the stored predictors have in common."""

from collections.abc import Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

Arrays: TypeAlias = Mapping[str, np.ndarray]


class Fixed(BaseEstimator):
    """A pipeline's step that is made from its numbers, and so is complete without a fit."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"{type(self).__name__}(...)"


def finite(values: np.ndarray) -> np.ndarray:
    """Return the values, or raise if one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise ValueError("a number is missing")
    return values
