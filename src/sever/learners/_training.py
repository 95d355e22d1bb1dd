"""An estimator with its training data, and the learner inside a pipeline.

Refitting a pipeline changes its features: once rows are removed, a vectoriser forgets their words,
so that they look innocent, and an encoder refuses their categories. The rounds therefore refit only
the last step, on the features of the first fit, and the whole pipeline is refitted at the end.
"""

from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import has_fit_parameter

from sever._sklearn import routing_enabled, take_params, take_rows
from sever._typing import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Training:
    """An estimator and the arguments of its ``fit``."""

    estimator: Any
    X: Any
    y: Any
    params: dict[str, Any] = field(default_factory=dict)

    def take(self, rows: Ints) -> "Training":
        """Return these rows only, copied."""
        params = take_params(self.X, self.params, rows)
        return Training(self.estimator, take_rows(self.X, rows), take_rows(self.y, rows), params)

    def fit(self, mask: Mask) -> Any:
        """Fit a clone of the estimator on the rows in ``mask``."""
        rows = self.protected() if mask.all() else self.take(np.flatnonzero(mask))
        return clone(self.estimator).fit(rows.X, rows.y, **rows.params)

    def protected(self) -> "Training":
        """Return a copy if the estimator was told that it may overwrite its input."""
        overwrites = any(
            name.rpartition("__")[2] in ("copy", "copy_X") and value is False
            for name, value in self.estimator.get_params().items()
        )
        return self.take(np.arange(len(self.y))) if overwrites else self


@singledispatch
def unwrap(fitted: Any, training: Training) -> tuple[Any, Training]:
    """Return the fitted learner inside any wrappers, and the training that it sees."""
    return fitted, training


@unwrap.register(Pipeline)
def _unwrap_pipeline(fitted: Pipeline, training: Training) -> tuple[Any, Training]:
    name, last = fitted.steps[-1]
    X = fitted[:-1].transform(training.protected().X) if len(fitted) > 1 else training.X
    if routing_enabled():
        params = dict(process_routing(fitted, "fit", **training.params)[name]["fit"])
    else:
        prefix = f"{name}__"
        params = {
            key.removeprefix(prefix): value
            for key, value in training.params.items()
            if key.startswith(prefix)
        }
    return unwrap(last, replace(training, estimator=clone(last), X=X, params=params))


def weight_params(estimator: Any, weights: Floats | None) -> dict[str, Any]:
    """The keyword that takes sample weights to the learner when metadata routing is off."""
    if weights is None:
        return {}
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": value for key, value in weight_params(last, weights).items()}
    if not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(
            f"{type(estimator).__name__} takes no sample_weight. Leave the weights out, or choose "
            "a learner that takes them."
        )
    return {"sample_weight": weights}
