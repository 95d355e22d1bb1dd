"""Checks on the per-row arguments that every face takes."""

import warnings
from typing import Any

import numpy as np

from sever._common.types import Floats, Mask


def check_no_gaps(y: Any) -> None:
    """Name the missing values among text labels, which scikit-learn takes for another fault."""
    values = np.asarray(y)
    if values.dtype != object:
        return
    import pandas as pd

    if n_missing := np.count_nonzero(pd.isna(values)):
        raise ValueError(
            f"y is missing (None or NaN) in {n_missing} of its {values.size} entries. Fill them "
            "in, or leave those rows out."
        )


def check_weights(sample_weight: Any, n_samples: int) -> Floats | None:
    """Return the weights as floats, one per row."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_samples} rows. "
            "Give one weight per row."
        )
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError("sample_weight must be finite and not negative; use 0 to ignore a row.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be above zero.")
    return weights


def check_rows(rows: Any, n_samples: int, name: str = "trusted", X: Any = None) -> Mask:
    """Return an argument that picks rows, as a boolean mask or by position, as a mask.

    If ``X`` has an index, warn where the argument could be meant as its labels.
    """
    mask = np.zeros(n_samples, dtype=bool)
    given = np.asarray([] if rows is None else rows)
    if given.dtype == bool and given.shape == (n_samples,):
        return given
    if given.size == 0:
        return mask
    by_label = f"For index labels, pass {name}=X.index.isin(labels)."
    if given.dtype.kind not in "iu" or given.ndim != 1:
        raise ValueError(
            f"{name} must be {n_samples} booleans, one per row, or a list of row positions; "
            f"got shape {given.shape} and type {given.dtype}. {by_label}"
        )
    if len(given) == n_samples > 2 and np.isin(given, (0, 1)).all():
        raise ValueError(
            f"{name} holds only 0 and 1, which could be a mask or row positions. "
            f"For a mask, pass {name}.astype(bool)."
        )
    if given.min() < 0 or given.max() >= n_samples:
        raise ValueError(f"{name} has positions outside 0 to {n_samples - 1}. {by_label}")
    mask[given] = True
    index: Any = getattr(X, "index", None)
    # An array comes from NumPy, which knows only positions.
    may_be_labels = hasattr(index, "isin") and not isinstance(rows, np.ndarray)
    if may_be_labels and np.isin(given, index).all() and (index.isin(given) != mask).any():
        warnings.warn(
            f"{name} is read as positions, which are not the rows of X that have these labels. "
            f"{by_label} For positions, pass a NumPy array.",
            stacklevel=3,
        )
    return mask
