"""Numbers for rows of any kind, where the learner does not show the features that it uses."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sever._common.types import Floats
from sever.gradients import Centered, Matrix

# A column with more distinct values than this is read as text.
_MAX_CATEGORIES = 256
_HASHED_WORDS = 2**13


def encode(X: Any) -> Matrix:
    """Return finite numbers as they are, and anything else in a form that suits a linear model.

    Then numbers are standardised, gaps are filled and marked, categories are one-hot encoded, and
    text is a bag of hashed words. The result does not depend on the order of the rows.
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


def _column(column: Any) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds()
    if column.dtype.kind in "fiub":
        return _numbers(column.to_numpy(dtype=np.float64, na_value=np.nan))
    cells = column.astype(object).where(column.notna(), "").map(str)
    codes, categories = cells.factorize(sort=True)
    if len(categories) <= min(_MAX_CATEGORIES, len(cells) // 2):
        return sp.eye_array(len(categories), format="csr")[codes]
    words = HashingVectorizer(n_features=_HASHED_WORDS, token_pattern=r"\w+", binary=True)
    return words.transform(cells)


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
