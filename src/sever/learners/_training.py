"""An estimator with its training data, and the learner inside its wrappers.

Refitting a pipeline changes its features: once rows are removed, a vectoriser forgets their words,
so that they look innocent, and an encoder refuses their categories. The rounds therefore refit only
the last step, on the features of the first fit, and the whole pipeline is refitted at the end.
Likewise the rounds keep the settings that a search first chose, and a target's first transform.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatch
from inspect import Parameter, signature
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from sever._common.sklearn_private import routing_enabled, take_params, take_rows
from sever._common.types import Floats, Ints, Mask
from sever.learners._registry import is_offset
from sever.learners._scaling import scalers_in
from sever.problem import FitRefused


@dataclass(frozen=True, eq=False)
class Training:
    """An estimator and the arguments of its ``fit``.

    Inside a pipeline, ``scalers`` names the columns of ``X`` that earlier steps standardised.
    ``seen`` tells :func:`unwrap` that the model was fitted on these very rows.
    """

    estimator: Any
    X: Any
    y: Any
    params: dict[str, Any] = field(default_factory=dict)
    scalers: dict[int, Any] = field(default_factory=dict)
    seen: bool = False

    @property
    def offset(self) -> Floats | None:
        """What the learner is told to add to each row's outputs, a column for each."""
        for name, value in self.params.items():
            if value is not None and is_offset(name):
                offset = np.asarray(value, dtype=np.float64)
                if offset.shape[:1] != (len(self.y),):
                    raise ValueError(
                        f"{name} has shape {offset.shape}, so it cannot follow the {len(self.y)} "
                        "rows. Give it a row for each, and with several classes a column for each."
                    )
                return offset.reshape(len(offset), -1)
        return None

    def take(self, rows: Ints) -> "Training":
        """Return these rows only, copied."""
        params = take_params(self.X, self.params, rows)
        estimator = _with_splits_of(self.estimator, self._settings, rows)
        return Training(estimator, take_rows(self.X, rows), take_rows(self.y, rows), params)

    def fit(self, mask: Mask) -> Any:
        """Fit a clone of the estimator on the rows in ``mask``."""
        rows = self.protected() if mask.all() else self.take(np.flatnonzero(mask))
        try:
            return clone(rows.estimator).fit(rows.X, rows.y, **rows.params)
        except ValueError as error:
            if mask.all():
                raise
            # The learner's own message blames the data, which it has already fitted.
            raise FitRefused(
                f"The learner fitted all {len(mask)} rows, and failed when Sever refitted it on "
                f"{len(rows.y)} of them: {error}\nGive it settings that also suit fewer rows, and "
                "fewer of each class."
            ) from error

    def protected(self) -> "Training":
        """Return a copy if the estimator was told that it may overwrite its input."""
        overwrites = any(
            name.rpartition("__")[2] in ("copy", "copy_X") and value is False
            for name, value in self._settings.items()
        )
        return self.take(np.arange(len(self.y))) if overwrites else self

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return self.estimator.get_params()


def _with_splits_of(estimator: Any, settings: dict[str, Any], rows: Ints) -> Any:
    """Renumber any cross-validation splits that name rows by position."""
    splits: dict[str, Any] = {}
    for name, cv in settings.items():
        if name.rpartition("__")[2] != "cv":
            continue
        if isinstance(cv, PredefinedSplit):
            splits[name] = PredefinedSplit(cv.test_fold[rows])
        elif isinstance(cv, list | tuple):
            splits[name] = [tuple(_renumbered(side, rows) for side in split) for split in cv]
    return clone(estimator).set_params(**splits) if splits else estimator


def _renumbered(side: Any, rows: Ints) -> Ints:
    side = np.asarray(side)
    return np.flatnonzero(side[rows] if side.dtype == bool else np.isin(rows, side))


@singledispatch
def unwrap(fitted: Any, training: Training) -> tuple[Any, Training]:
    """Return the fitted learner inside any wrappers, and the training that it sees."""
    # Other libraries' searches share no base class with scikit-learn's, but do share these names.
    if hasattr(fitted, "best_estimator_"):
        params = {key: value for key, value in training.params.items() if key != "groups"}
        if routing_enabled():
            params = routed_params(fitted, training, "estimator")
        return _descend(fitted.best_estimator_, training, params=params)
    if hasattr(fitted, "cv_results_") and getattr(fitted, "refit", True) is False:
        raise ValueError(f"{type(fitted).__name__} has no model to score with. Set refit=True.")
    return fitted, training


def _descend(inner: Any, training: Training, **changes: Any) -> tuple[Any, Training]:
    return unwrap(inner, replace(training, estimator=clone(inner), **changes))


def routed_params(
    wrapper: Any, training: Training, child: str, method: str = "fit"
) -> dict[str, Any]:
    """The fit parameters that metadata routing takes to a method of one of a wrapper's parts."""
    if not training.params:
        return {}
    return dict(process_routing(wrapper, "fit", **training.params)[child][method])


@unwrap.register(TransformedTargetRegressor)
def _unwrap_target(fitted: TransformedTargetRegressor, training: Training) -> tuple[Any, Training]:
    y = np.array(training.y, dtype=np.float64)
    transformed = np.asarray(fitted.transformer_.transform(y.reshape(len(y), -1)))
    y = transformed.ravel() if y.ndim == 1 and transformed.size == len(y) else transformed
    params = routed_params(fitted, training, "regressor") if routing_enabled() else training.params
    return _descend(fitted.regressor_, training, y=y, params=params)


@unwrap.register(Pipeline)
def _unwrap_pipeline(fitted: Pipeline, training: Training) -> tuple[Any, Training]:
    name, last = fitted.steps[-1]
    if routing_enabled():
        params = routed_params(fitted, training, name)
    else:
        prefix = f"{name}__"
        params = {
            key.removeprefix(prefix): value
            for key, value in training.params.items()
            if key.startswith(prefix)
        }
    if len(fitted) == 1:
        return _descend(last, training, params=params)
    steps, X = fitted[:-1], training.protected().X
    if training.seen and any(map(_hides_own_target, steps.get_params().values())):
        # A second fit may draw other folds, so the learner is fitted again to match.
        steps = clone(steps)
        X = steps.fit_transform(X, training.y, **_params_of(steps, training.params))
        last = Training(last, X, training.y, params).fit(np.ones(len(training.y), dtype=bool))
    else:
        X = steps.transform(X)
    # A transformer may return a sparse format whose rows cannot be taken.
    X = X.tocsr() if sp.issparse(X) else X
    return _descend(last, training, X=X, params=params, scalers=scalers_in(steps))


def _hides_own_target(step: Any) -> bool:
    """Whether only ``fit_transform`` may keep a row's target out of its features.

    So it is with ``TargetEncoder``, whose ``transform`` lets a wrong target vouch for itself.
    """
    plain = TransformerMixin.fit_transform
    has_own = (
        isinstance(step, BaseEstimator) and getattr(type(step), "fit_transform", plain) != plain
    )
    return has_own and get_tags(step).target_tags.required


def _params_of(steps: Pipeline, params: dict[str, Any]) -> dict[str, Any]:
    """The fit parameters of a whole pipeline that are meant for these of its steps."""
    if routing_enabled():
        wanted = get_routing_for_object(steps).consumes("fit_transform", params)
    else:
        wanted = {key for key in params if key.partition("__")[0] in steps.named_steps}
    return {key: value for key, value in params.items() if key in wanted}


def weight_params(estimator: Any, weights: Floats | None) -> dict[str, Any]:
    """The keyword that takes sample weights to the learner when metadata routing is off."""
    if weights is None:
        return {}
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": value for key, value in weight_params(last, weights).items()}
    if isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        return weight_params(estimator.regressor, weights)
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return weight_params(estimator.estimator, weights)
    accepted = signature(estimator.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in accepted):
        raise ValueError(
            f"{type(estimator).__name__} takes no sample_weight. Leave the weights out, or choose "
            "a learner that takes them."
        )
    return {"sample_weight": weights}
