"""Fitted features and linear models as plain numbers, which outlive any scikit-learn release.

To rebuild the features, the installed scikit-learn fits them on three stand-in rows, which sets up
whatever private state it needs. Only documented attributes are then overwritten.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor

from sever._common.types import Floats
from sever.tables import Schema

Arrays = Mapping[str, Floats]


def take_features(fitted: Any) -> tuple[dict[str, Any], dict[str, Floats]]:
    """Return what a `make_features` transformer learned: JSON's types, and arrays."""
    if not hasattr(fitted, "named_transformers_"):
        return {}, {"scale": fitted.scale_}
    facts: dict[str, Any] = {"gaps": [], "words": {}, "sparse": bool(fitted.sparse_output_)}
    arrays: dict[str, Floats] = {}
    for name, step, columns in fitted.transformers_:
        if name == "number":
            scale, fill = step["scale"], step["fill"]
            facts["gaps"] = [columns[j] for j in fill.indicator_.features_]
            arrays |= {"mean": scale.mean_, "scale": scale.scale_, "fill": fill.statistics_}
        elif name.startswith("text"):
            facts["words"][name] = step.get_feature_names_out().tolist()
            arrays[f"{name}-idf"] = step.idf_
    return facts, arrays


def take_scaler(scaler: Any) -> tuple[dict[str, Any], dict[str, Floats]]:
    """As `take_features`, for a bare scaler of columns that are all numbers without gaps."""
    arrays = {"mean": scaler.mean_, "scale": scaler.scale_, "fill": np.zeros_like(scaler.mean_)}
    return {"gaps": [], "words": {}, "sparse": False}, arrays


def restore_pipeline(
    pipeline: Any, schema: Schema, facts: dict[str, Any], arrays: Arrays, learner: Any
) -> Any:
    """Give an unfitted `make_pipeline` what `take_features` returned, and a fitted learner."""
    _restore_features(pipeline["features"], schema, facts, arrays)
    if not isinstance(pipeline["learner"], TransformedTargetRegressor):
        return pipeline.set_params(learner=learner)
    pipeline["learner"].set_params(regressor=None).fit(np.eye(2), [0.0, 1.0])
    pipeline["learner"].set_params(regressor=learner).regressor_ = learner
    return pipeline


def _restore_features(features: Any, schema: Schema, facts: dict[str, Any], arrays: Arrays) -> None:
    if schema.sparse_width is not None:
        scale = arrays["scale"].reshape(schema.sparse_width)
        features.fit(stand_in(schema)).scale_ = scale
        return
    features.set_params(**{f"{name}__vocabulary": words for name, words in facts["words"].items()})
    features.fit(stand_in(schema, set(facts["gaps"])))
    features.sparse_output_ = bool(facts["sparse"])
    for name, step, columns in features.transformers_:
        if name == "number":
            step["scale"].mean_, step["scale"].scale_, step["fill"].statistics_ = (
                arrays[key].reshape(len(columns)) for key in ("mean", "scale", "fill")
            )
        elif name.startswith("text"):
            step.idf_ = arrays[f"{name}-idf"].reshape(len(facts["words"][name]))


def stand_in(schema: Schema, gaps: Collection[str] = ()) -> Any:
    """Three rows in the form of `apply_schema`'s X, with a missing number in each of `gaps`."""
    if schema.sparse_width is not None:
        return sparse.eye(3, schema.sparse_width, format="csr")
    cells: dict[str, Any] = {}
    for _, column in schema.inputs():
        if column.kind == "number":
            cells[column.name] = [0.0, 1.0, np.nan if column.name in gaps else 2.0]
        else:
            cells[column.name] = ["word" if column.kind == "text" else column.categories[0]] * 3
    return pd.DataFrame(cells)


def take_linear(fitted: Any) -> dict[str, Floats]:
    return {"coef": fitted.coef_, "intercept": np.atleast_1d(fitted.intercept_)}


def restore_linear(learner: Any, classes: list[str], arrays: Arrays) -> Any:
    """Give an unfitted linear model what `take_linear` returned. A regressor has no classes."""
    n_outputs = len(classes) if len(classes) > 2 else 1
    coef = arrays["coef"].reshape(n_outputs, -1)
    intercept = arrays["intercept"].reshape(n_outputs)
    if classes:
        learner.classes_ = np.array(classes, dtype=object)
        learner.coef_, learner.intercept_ = coef, intercept
    else:
        # Poisson regression keeps its link in private state, which only a fit sets up.
        learner.fit(np.eye(2), [1.0, 2.0])
        learner.coef_, learner.intercept_ = coef[0], intercept[0]
    learner.n_features_in_ = coef.shape[1]
    return learner
