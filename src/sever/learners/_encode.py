"""Numbers for rows of any kind, where the learner does not show the features that it uses."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sever._common.types import Floats
from sever.gradients import Centered, Matrix

_HASHED_WORDS = 2**13


def encode(X: Any) -> Matrix:
    """Return finite numbers as they are, and anything else in a form that suits a linear model.

    Then numbers are standardised, gaps are filled and marked, categories are one-hot encoded, and
    text is a bag of hashed words. :func:`sever.columns.column_kind` says which a column is. The
    result does not depend on the order of the rows.
    """
    if sp.issparse(X):
        X = sp.csr_array(X)
        if not np.isfinite(X.data).all():
            X = X.copy()
            X.data[~np.isfinite(X.data)] = 0
        return Matrix(X)

    import pandas as pd

    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    if isinstance(X, np.ndarray):
        X = X.reshape(len(X), -1)
    frame = pd.DataFrame(X, copy=False)
    if all(dtype.kind in "fiub" for dtype in frame.dtypes):
        values = frame.to_numpy()
        if values.dtype.kind in "fiub" and np.isfinite(values).all():
            return Matrix(values)
    if isinstance(X, list) and isinstance(X[0], dict):
        frame = frame[sorted(frame.columns, key=str)]
    blocks = [_column(column.infer_objects()) for _, column in frame.items()]
    return Matrix(
        sp.hstack(blocks, format="csr") if any(map(sp.issparse, blocks)) else np.hstack(blocks)
    )


def _column(cells: Any) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    import sever.columns as columns

    kind = columns.column_kind(cells)
    if kind in ("number", "date"):
        return _numbers(columns.as_numbers(cells) if kind == "number" else columns.as_days(cells))
    if kind == "embedding" and (width := columns.vector_width(cells)):
        vectors = columns.as_vectors(cells, width)
        place = columns.embedding_column("", vectors)
        gaps = np.isnan(vectors).any(axis=1)
        vectors = np.nan_to_num((vectors - place.center) / place.scale)
        return np.column_stack([vectors, gaps]) if gaps.any() else vectors
    text = columns.as_text(cells).to_pandas()
    if kind == "category":
        codes, categories = text.factorize(sort=True)
        if len(categories) <= columns.MAX_CATEGORIES:
            return sp.eye_array(len(categories), format="csr")[codes]
    # Pooling rare categories would make unlike rows equal, and their folds depend on their order.
    words = HashingVectorizer(n_features=_HASHED_WORDS, token_pattern=r"\w+", binary=True)
    return words.transform(text)


def _numbers(values: Floats) -> Floats:
    known = np.isfinite(values)
    if not known.any():
        return np.zeros((len(values), 1))
    values = np.where(known, values - np.median(values[known]), 0)
    values /= values.std() or 1
    return values[:, None] if known.all() else np.column_stack([values, ~known])


def sort_keys(features: Matrix) -> Floats:
    """A number per row that depends on its contents, and not on its position or the units."""
    n, d = features.shape
    weights = np.full(n, 1 / n)
    centered = Centered(features, features.mean(weights))
    variances = centered.column_squares(weights)
    varies = variances > 1e-12 * centered.center**2
    direction = np.random.default_rng(0).standard_normal(d) * varies
    direction[varies] /= np.sqrt(variances[varies])
    # Equal rows must tie, though a product's last digits depend on where a row stands.
    return centered.matmat(direction[:, None])[:, 0].round(8)
