"""The learner that is used when none is given: a linear model on standardised features."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array


def default_learner(classifies: bool, steps: list[tuple[str, Any]]) -> Pipeline:
    """Return these steps, and the linear model after them."""
    linear = LogisticRegression(max_iter=1000) if classifies else Ridge()
    return Pipeline([*steps, *make_pipeline(linear).steps])


def scaling(X: Any) -> list[tuple[str, Any]]:
    """The steps for a table of finite numbers."""
    return make_pipeline(StandardScaler(with_mean=not sp.issparse(X))).steps


def default_steps(X: Any) -> list[tuple[str, Any]]:
    """The steps for these rows. A frame's columns may be of any kind, and have gaps."""
    if _is_frame(X) and 0 not in X.shape and not _is_complete_numbers(X):
        from sever.columns import frame_features

        return frame_features(X).steps
    try:
        check_array(X, accept_sparse=True, input_name="X")
    except (ValueError, TypeError) as error:
        error.add_note(
            "Sever's default learner takes finite numbers. For text, categories, dates or gaps, "
            "pass X as a pandas or Polars DataFrame."
        )
        raise
    return scaling(X)


def with_gaps_filled(fitted: Pipeline, X: Any) -> Any:
    """Give a frame's gaps their column's mean, if the default learner was fitted on none.

    That is what its steps for frames do, and one fold of a table may well hold all of its gaps.
    """
    scaler = fitted[0]
    if not isinstance(scaler, StandardScaler) or not _is_frame(X) or _is_complete_numbers(X):
        return X
    import pandas as pd

    names = getattr(scaler, "feature_names_in_", None)
    if X.shape[1] != scaler.n_features_in_ or (names is not None and list(names) != [*X.columns]):
        return X  # the scaler says what is wrong
    values = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
    filled = np.where(np.isnan(values), scaler.mean_, values)
    return pd.DataFrame(filled, getattr(X, "index", None), X.columns)


def request_weights(learner: Pipeline) -> None:
    """Under metadata routing, send the sample weights to the linear model alone."""
    for step in learner.get_params().values():
        if isinstance(step, StandardScaler):
            step.set_fit_request(sample_weight=False)
    learner[-1].set_fit_request(sample_weight=True)


def _is_frame(X: Any) -> bool:
    if not hasattr(X, "columns"):
        return False  # spares arrays the import of pandas and PyArrow
    from sever.columns import is_frame

    return is_frame(X)


def _is_complete_numbers(frame: Any) -> bool:
    if hasattr(frame, "get_columns"):  # Polars
        columns = (cells.to_numpy() for cells in frame.get_columns())
        return all(cells.dtype.kind in "fiub" and not np.isnan(cells).any() for cells in columns)
    return all(dtype.kind in "fiub" for dtype in frame.dtypes) and not frame.isna().any(axis=None)
