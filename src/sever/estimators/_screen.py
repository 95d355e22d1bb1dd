"""Choose the rows to remove for an absurd number, before any fit sees them.

Only numbers that would reach a fit count. They are followed through the steps that learn nothing
from a number's size, up to the first that might, since that one could be ruined by it.
"""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags

from sever._common.sklearn_private import take_rows
from sever._common.types import Mask
from sever.estimators._extremes import extreme_rows, extreme_targets, without_marks
from sever.learners import Training
from sever.strategies import Contamination, class_floor, removal_cap


def screen(training: Training, extreme: Mask, trusted: Mask, contamination: Contamination) -> Mask:
    """Add extreme targets to `extreme_features`, and keep to the cap and each class's floor."""
    if not is_classifier(training.estimator):
        extreme |= _in_targets(training)
    extreme &= ~trusted
    if is_classifier(training.estimator) and extreme.any():
        y = np.ravel(training.y)
        for label in np.unique(y[extreme]):
            rows = y == label
            extreme[np.flatnonzero(rows & extreme)[rows.sum() - class_floor(rows.sum()) :]] = False
    extreme[np.flatnonzero(extreme)[removal_cap(contamination, len(extreme)) :]] = False
    return extreme


def _in_targets(training: Training) -> Mask:
    y, offset = np.asarray(training.y).reshape(len(training.y), -1), training.offset
    shape: tuple[int, ...] = getattr(training.X, "shape", ())
    readings = [y]
    if offset is not None and offset.shape == y.shape:
        # The link is not known here, so the target must be absurd under both of the usual ones.
        with np.errstate(over="ignore", invalid="ignore"):
            readings = [y - offset, y * np.exp(-offset)]
    found = [extreme_targets(values, shape[1] if len(shape) > 1 else 0) for values in readings]
    return np.all([np.zeros(len(y), bool) if rows is None else rows for rows in found], axis=0)


def extreme_features(training: Training) -> Mask:
    """Mark the rows in memory with an absurd number among their features."""
    extreme = np.zeros(len(training.y), dtype=bool)
    raw = extreme_rows(training.X)
    # Most tables have nothing absurd, and no step need be run to see that.
    if raw is None and not _gap_marks([training.estimator]):
        return extreme
    for X, marks in _inputs([training.estimator], training.protected().X):
        for part in without_marks(X, marks) if marks else [X]:
            if (found := raw if part is training.X else extreme_rows(part)) is not None:
                extreme |= found
    return extreme


def _inputs(steps: list[Any], X: Any, after: Any = ()) -> Iterator[tuple[Any, set[float]]]:
    """Yield the parts of ``X`` that these steps would fit, each with its marks for a gap.

    The steps ``after`` them get these columns together with others.
    """
    step, *rest = steps or [None]
    # A search or a target transform hands its rows on as they are.
    wrapped = getattr(step, "regressor", getattr(step, "estimator", None))
    if step == "drop" or isinstance(step, OneHotEncoder | OrdinalEncoder | TargetEncoder):
        return
    if steps and step in (None, "passthrough"):
        yield from _inputs(rest, X, after)
    elif isinstance(step, Pipeline):
        yield from _inputs([*(part for _, part in step.steps), *rest], X, after)
    elif isinstance(step, ColumnTransformer | FeatureUnion):
        for branch, part in _branches(step, X):
            yield from _inputs([branch], part, [*rest, *after])
    elif wrapped is not None and not hasattr(step, "transform"):
        yield from _inputs([wrapped], X)
    elif _is_stateless(step):
        with np.errstate(all="ignore"):
            X = clone(step).fit_transform(X)
        yield from _inputs(rest, X, after)
    else:
        yield X, _gap_marks([*steps, *after])


def _branches(step: Any, X: Any) -> list[tuple[Any, Any]]:
    """The transformers that stand side by side in this step, each with its columns."""
    if isinstance(step, FeatureUnion):
        return [(branch, X) for _, branch in step.transformer_list]
    X = X if hasattr(X, "shape") else np.asarray(X)
    # Dropping everything costs no fit, and resolves the selectors and the remainder.
    resolved = ColumnTransformer([(name, "drop", cols) for name, _, cols in step.transformers])
    branches = [*(branch for _, branch, _ in step.transformers), step.remainder]
    return [
        (branch, part)
        for branch, (_, _, columns) in zip(branches, resolved.fit(X).transformers_, strict=False)
        if 0 not in (part := take_rows(X, columns, axis=1)).shape
    ]


def _is_stateless(step: Any) -> bool:
    transforms = isinstance(step, BaseEstimator) and hasattr(step, "fit_transform")
    return transforms and not get_tags(step).requires_fit


def _gap_marks(steps: list[Any]) -> set[float]:
    """The numbers that stand for a missing value: XGBoost's and the imputers' settings."""
    return {
        float(value)
        for step in steps
        if hasattr(step, "get_params")
        for name, value in step.get_params().items()
        if name.rpartition("__")[2] in ("missing", "missing_values")
        and isinstance(value, Real)
        and np.isfinite(float(value))
    }
