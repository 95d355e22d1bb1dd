"""The stored learners: they predict from plain arrays, and describe rows for screening."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from sever._common.types import Floats
from sever.learners import register
from sever.model_file._fixed import Arrays, Fixed, finite
from sever.model_file._trees import Trees, boosting_arrays, forest_arrays
from sever.problem import Fit
from sever.solvers import as_logits, class_codes, heads

# Added to a tree model's probabilities before their logarithm is taken. A stored limit was
# measured with these, so they belong to the file format.
_FLOORS = {"forest": 0.01, "boosting": 1e-7}
TREES = tuple(_FLOORS)


def learner_arrays(name: str, fitted: Any) -> Arrays:
    """Return what a fitted `make_learner` learned, as flat arrays."""
    if name in TREES:
        return forest_arrays(fitted) if name == "forest" else boosting_arrays(fitted)
    return {"coef": np.ravel(fitted.coef_), "intercept": np.ravel(fitted.intercept_)}


class StoredLearner(Fixed):
    """A fitted learner of the command line. Arrays that do not fit each other raise.

    Parameters
    ----------
    name : str
        As for `make_learner`.
    arrays : mapping of str to ndarray
        As from `learner_arrays`.
    n_features : int
    classes : sequence of str
        In the order of the outputs. A regressor has none.
    """

    def __init__(
        self, name: str, arrays: Arrays, n_features: int, classes: Sequence[str] = ()
    ) -> None:
        self.name, self.arrays, self.n_features, self.classes = name, arrays, n_features, classes
        # Two classes share one output, except in a forest, whose trees vote for each.
        n_outputs = len(classes) if len(classes) > 2 or (classes and name == "forest") else 1
        if name in TREES:
            self._trees = Trees.checked(arrays, n_features, n_outputs, name == "boosting")
        else:
            self._coef = finite(arrays["coef"].reshape(n_outputs, n_features))
            self._intercept = finite(arrays["intercept"].reshape(n_outputs))

    def _outputs(self, X: Any) -> Floats:
        return self._trees.outputs(X) if self.name in TREES else X @ self._coef.T + self._intercept


class StoredRegressor(RegressorMixin, StoredLearner):
    def predict(self, X: Any) -> Floats:
        outputs = self._outputs(X)[:, 0]
        return heads.exp(outputs) if self.name == "poisson" else outputs


class StoredClassifier(ClassifierMixin, StoredLearner):
    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.classes, dtype=object)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[as_logits(self._outputs(X)).argmax(axis=1)]

    @available_if(lambda self: self.name != "forest")
    def decision_function(self, X: Any) -> Floats:
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    @available_if(lambda self: self.name != "svm")
    def predict_proba(self, X: Any) -> Floats:
        outputs = self._outputs(X)
        if self.name == "forest":
            return outputs
        if outputs.shape[1] > 1:
            return softmax(outputs, axis=1)
        chance = expit(outputs)
        return np.hstack([1 - chance, chance])


@register(StoredRegressor)
def _describe_regressor(model: StoredRegressor, X: Any, y: np.ndarray) -> Fit:
    """The residuals are the original's. The gradients, which screening only draws, are those of a
    linear correction to the outputs."""
    power = 1 if model.name == "poisson" else 0
    return heads.tweedie(model.predict(X), y, power, log_link=bool(power)).on(model, X)


@register(StoredClassifier)
def _describe_classifier(model: StoredClassifier, X: Any, y: np.ndarray) -> Fit:
    """As for a regressor, with the original's logits."""
    if model.name in TREES:
        logits = np.log(model.predict_proba(X) + _FLOORS[model.name])
    else:
        logits = as_logits(model._outputs(X))
    return heads.softmax(logits, class_codes(model, y), np.ones(len(model.classes))).on(model, X)
