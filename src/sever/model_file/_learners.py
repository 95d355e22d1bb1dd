"""The learners that the command line offers, each behind a table's features."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

from sever._common.types import Floats
from sever.model_file._huber import UnitFreeHuber
from sever.tables import Schema, TableError, make_features, quote

_LEARNERS: dict[str, dict[str, Any]] = {
    "linear": {
        # The features are made afresh for each fit, so a second copy would only raise the peak.
        "regression": partial(Ridge, copy_X=False),
        "classification": partial(LogisticRegression, max_iter=1000),
    },
    "svm": {"classification": LinearSVC},
    "poisson": {"regression": partial(PoissonRegressor, alpha=1e-4, max_iter=1000)},
    "huber": {"regression": UnitFreeHuber},
    "forest": {
        "regression": partial(RandomForestRegressor, min_samples_leaf=5, max_features=0.33),
        "classification": partial(RandomForestClassifier, min_samples_leaf=2),
    },
    # Early stopping would hold rows out by class, which fails for a class of one row.
    "boosting": {
        "regression": partial(HistGradientBoostingRegressor, early_stopping=False),
        "classification": partial(HistGradientBoostingClassifier, early_stopping=False),
    },
}


def make_learner(schema: Schema, name: str) -> Any:
    """Return the unfitted learner of this name for the schema's task, or raise TableError."""
    task = schema.target.task
    if task not in _LEARNERS.get(name, {}):
        suited = ", ".join(other for other, tasks in _LEARNERS.items() if task in tasks)
        raise TableError(f"--learner: {quote(name)} does no {task}; choose one of {suited}.")
    is_wide = schema.sparse_width is not None or any(c.kind == "text" for c in schema.columns)
    if name == "boosting" and is_wide:
        raise TableError("--learner: boosting takes no text or sparse data; use linear or forest.")
    return _LEARNERS[name][task]()


def make_pipeline(schema: Schema, name: str, log_unit: float | None = None) -> Pipeline:
    """Return the unfitted steps "features" and "learner", for the X and y of `apply_schema`."""
    learner = make_learner(schema, name)
    features = make_features(schema, dense=name == "boosting")
    return Pipeline([("features", features), ("learner", on_log_scale(learner, log_unit))])


def on_log_scale(learner: Any, unit: float | None) -> Any:
    """Make a regressor fit the target's logarithm, unless `unit` is None.

    The inverse hyperbolic sine is a logarithm well above `unit`, and also takes zero and less.
    """
    if unit is None:
        return learner
    there, back = partial(_to_log, unit=unit), partial(_from_log, unit=unit)
    return TransformedTargetRegressor(learner, func=there, inverse_func=back, check_inverse=False)


def log_unit(schema: Schema, y: Any) -> float:
    """Choose the `unit` of `on_log_scale` for this target, or raise TableError."""
    about = f"--log-target: {quote(schema.target.name)}"
    if schema.target.task != "regression":
        raise TableError(f"{about} is read as classes; drop the flag, or add --task regression.")
    if np.mean(y < 0) > 0.1 or not np.any(y > 0):
        raise TableError(f"{about} is often negative, and so has no logarithm; drop the flag.")
    small = float(np.quantile(y[y > 0], 0.01))
    # Where zeros are common they must lie next to the small values, not far below as outliers.
    return 2 * small if np.mean(y <= 0) > 0.005 else small / 100


def _to_log(y: Floats, unit: float) -> Floats:
    return np.arcsinh(y / unit)


def _from_log(z: Floats, unit: float) -> Floats:
    return unit * np.sinh(np.clip(z, -300, 300))
