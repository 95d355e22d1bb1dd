"""The estimators that can be fitted from sums over blocks, and the fit of their first step.

That step may learn only each column's mean and variance, and whether it has gaps. Four made-up rows
with the same figures then give it every fitted attribute in its usual form.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sever._common.fitted import set_rows_seen
from sever._common.sklearn_private import take_rows
from sever._common.types import Floats, Mask
from sever.solvers import obstacle


def split(estimator: Any) -> tuple[Any, Any]:
    """Return the first step, or None, and the last; or refuse an estimator of another form."""
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    *before, last = steps
    reason = obstacle(linear_model(last))
    if len(before) > 1 or any(type(s) not in (StandardScaler, ColumnTransformer) for s in before):
        reason = f"A pipeline of {', '.join(type(step).__name__ for step in steps)}"
    if reason is not None:
        raise TypeError(
            f"{reason} cannot be fitted on Dask collections. Use Ridge, LinearRegression, "
            "LogisticRegression or PoissonRegressor, alone or after a StandardScaler or a "
            "ColumnTransformer; or pass X.compute(), if it fits in memory."
        )
    return before[0] if before else None, last


def linear_model(last: Any) -> Any:
    """The last step, without a fixed function of the target around it."""
    is_wrapped = type(last) is TransformedTargetRegressor and last.func is not None
    return last.regressor if is_wrapped and last.regressor is not None else last


def numeric_columns(step: Any, names: Any) -> list[Any] | None:
    """The columns that a `ColumnTransformer` reads as numbers; None for any other first step."""
    if not isinstance(step, ColumnTransformer):
        return None
    if names is None or any(callable(columns) for _, _, columns in step.transformers):
        raise TypeError(
            "On Dask, a ColumnTransformer takes a DataFrame, and lists of its columns' names."
        )
    numbers: list[Any] = []
    for branch, columns in _branches(step, names):
        if _reads_numbers(branch):
            numbers += columns
        elif branch != "drop" and not _has_fixed_categories(branch):
            raise TypeError(
                f"{branch!r} cannot be fitted on Dask collections. In a ColumnTransformer, use a "
                "StandardScaler, with or without a SimpleImputer of the mean after it, or a "
                "OneHotEncoder that is given its categories."
            )
    return list(dict.fromkeys(numbers))


def _branches(step: ColumnTransformer, names: Any) -> Iterator[tuple[Any, list[Any]]]:
    row = pd.DataFrame(np.zeros((1, len(names))), columns=names)
    used: set[Any] = set()
    for _, branch, picked in step.transformers:
        part = take_rows(row, picked, axis=1)
        columns = list(part.columns) if part.ndim == 2 else [part.name]
        used.update(columns)
        yield branch, columns
    yield step.remainder, [name for name in names if name not in used]


def _reads_numbers(branch: Any) -> bool:
    first, *rest = [s for _, s in branch.steps] if isinstance(branch, Pipeline) else [branch]
    fills = all(
        type(s) is SimpleImputer and s.strategy == "mean" and pd.isna(s.missing_values)
        for s in rest
    )
    return fills and (first == "passthrough" or type(first) is StandardScaler)


def _has_fixed_categories(branch: Any) -> bool:
    if type(branch) is not OneHotEncoder or isinstance(branch.categories, str):
        return False
    return branch.min_frequency is None and branch.max_categories is None


def fit_step(step: Any, table: Any, weights: Floats | None) -> Any:
    """Fit a clone of the first step in one pass, by pooling the blocks' means and variances."""
    found = table.blocks.map(_moments, **({} if weights is None else {"weights": weights}))
    counts, means, variances, gaps = map(np.array, zip(*found, strict=True))
    count = counts.sum(axis=0)
    with np.errstate(invalid="ignore"):  # a column may be all gaps
        mean = (counts * means).sum(axis=0) / count
        spread = np.sqrt((counts * (variances + (means - mean) ** 2)).sum(axis=0) / count)
    # What rounding leaves of a constant column is not spread; this is scikit-learn's bound.
    spread[spread <= table.shape[0] * np.finfo(float).eps * np.abs(mean)] = 0
    rows = np.stack([mean - spread, mean + spread] * 2)
    rows[2:, gaps.any(axis=0)] = np.nan
    fitted = clone(step).fit(table.like(rows))
    if isinstance(fitted, StandardScaler):
        set_rows_seen(fitted, count)
    else:
        for _, branch, _ in fitted.transformers_:
            scaler = branch[0] if isinstance(branch, Pipeline) else branch
            if hasattr(scaler, "n_samples_seen_") and hasattr(scaler, "feature_names_in_"):
                set_rows_seen(scaler, count[table.names.get_indexer(scaler.feature_names_in_)])
    return fitted


def _moments(rows: Any, weights: Floats | None = None) -> tuple[Floats, Floats, Floats, Mask]:
    """Each column's total weight, mean and variance, and whether it has gaps."""
    n, d = rows.shape
    gaps = np.isnan(np.ones(n, dtype=rows.dtype) @ rows)
    if not d or (weights is not None and not weights.any()):
        return np.zeros(d), np.zeros(d), np.zeros(d), gaps
    with np.errstate(invalid="ignore"):
        scaler = StandardScaler(with_mean=False).fit(rows, sample_weight=weights)
    counts = np.broadcast_to(scaler.n_samples_seen_, d)
    return counts, np.nan_to_num(scaler.mean_), np.nan_to_num(scaler.var_), gaps
