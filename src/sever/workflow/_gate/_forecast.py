"""What a model expects of the targets, in one form for numbers and for classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from sever._common.types import Floats
from sever.model_file import Model
from sever.solvers import as_logits, class_codes, heads

# Even a classifier that is never in doubt is allowed this much error in its probabilities.
_LEAST_DOUBT = 0.1


@dataclass(frozen=True, eq=False)
class Forecast:
    """A model's expectations of some rows.

    Attributes
    ----------
    means : ndarray of shape (n, 1) or (n, n_classes)
        The prediction on the scale that the learner works on, or each class's probability.
    noise : ndarray of shape (n, 1)
        The usual distance of a row's `outcomes` from that.
    """

    means: Floats
    noise: Floats

    @classmethod
    def of(cls, model: Model, X: Any) -> "Forecast":
        predictor: Any = model.predictor
        features = model.features.transform(X)
        if not predictor.classes:
            means = heads.columns(predictor.predict(features))
            variances = np.maximum(means, 1e-9) if model.learner == "poisson" else 1 + 0 * means
            return cls(means, np.multiply(model.yardstick.unit, np.sqrt(variances)))
        if hasattr(predictor, "predict_proba"):
            means = predictor.predict_proba(features)
        else:
            margins = as_logits(heads.columns(predictor.decision_function(features)))
            means = softmax(margins / model.yardstick.unit, axis=1)
        doubt = max(np.mean(1 - np.sum(means**2, axis=1)), _LEAST_DOUBT**2)
        return cls(means, np.full((len(means), 1), np.sqrt(doubt)))


def outcomes(model: Model, y: np.ndarray) -> Floats:
    """The targets in the form of a forecast's means."""
    if classes := model.predictor.classes:
        return np.equal.outer(class_codes(model.predictor, y), np.arange(len(classes))) * 1.0
    return heads.columns(y if model.log_unit is None else model.pipeline["learner"].func(y))
