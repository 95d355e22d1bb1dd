"""What the text and image encoders share: they learn nothing, and embed each row once."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from sever._common.files import PathLike
from sever._common.types import Floats
from sever.pretrained._cache import Cache

_SIGNATURE = 32


class Encoder(TransformerMixin, BaseEstimator, ABC):
    """A frozen model as a transformer. It holds no weights, so it clones and pickles cheaply."""

    model: PathLike
    device: str | None
    cache: Cache
    verbose: bool

    @abstractmethod
    def _embed(self, cells: list[Any]) -> Floats:
        """Return a vector for each cell of one column."""

    @abstractmethod
    def _loaded(self) -> Any:
        """The model. Its ``probe`` is its vector for an input that never changes."""

    def _columns(self, X: Any) -> list[list[Any]]:
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if isinstance(X, str | bytes) or not isinstance(X, Iterable):
            raise TypeError("X takes a value for each row, such as a list or a frame's column.")
        if getattr(X, "ndim", 1) == 2:
            return np.asarray(X, dtype=object).T.tolist()
        return [list(X)]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the columns of ``X``. There is nothing to learn."""
        self.n_features_in_ = len(self._columns(X))
        self._names = list(getattr(X, "columns", []))
        return self

    def transform(self, X: Any) -> Floats:
        """Return a vector of length 1 for each cell, with those of a row side by side."""
        columns = self._columns(X)
        if len(columns) != getattr(self, "n_features_in_", len(columns)):
            raise ValueError(
                f"X has {len(columns)} columns, and the encoder was fitted on "
                f"{self.n_features_in_}. Give it the same columns."
            )
        names, known = list(getattr(X, "columns", [])), getattr(self, "_names", [])
        if names and known and names != known:
            raise ValueError(
                f"X has the columns {names}, and the encoder was fitted on {known}. Give it the "
                "same columns, in the same order."
            )
        parts = [self._embed(cells) for cells in columns]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def signature(self) -> tuple[float, ...]:
        """Return a few numbers that are nearly the same for the same model, on any device."""
        return tuple(self._loaded().probe[:_SIGNATURE].astype(float).round(5).tolist())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return each column's name with a number for each dimension, such as ``review_17``."""
        names = list(getattr(self, "_names", []) if input_features is None else input_features)
        names = names or [f"x{j}" for j in range(getattr(self, "n_features_in_", 1))]
        width = len(self._loaded().probe)
        return np.array([f"{name}_{i}" for name in names for i in range(width)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        return tags
