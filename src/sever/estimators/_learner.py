"""The user's learner, checked and seeded, and which of Sever's arguments it wants too."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from sever._common.sklearn_private import routing_enabled
from sever._common.types import Seed


def checked_clone(learner: Any, owner: Any, random_state: Seed) -> Any:
    """Return a clone of a learner that suits its ``owner``, with a seed wherever it has none."""
    steps = [learner, *(step for _, step in getattr(learner, "steps", [])[-1:])]
    if any(isinstance(step, FrozenEstimator) for step in steps):
        raise TypeError(
            "A FrozenEstimator cannot be refitted without the suspect rows. Pass the estimator "
            "itself, or use sever.outlier_scores to score rows without a refit."
        )
    learner = clone(learner)
    wanted, given = get_tags(owner).estimator_type, get_tags(learner).estimator_type
    if given != wanted:
        raise TypeError(
            f"{type(owner).__name__} needs a {wanted}, and {type(steps[-1]).__name__} is not "
            "one. Use SeverClassifier for classifiers and SeverRegressor for regressors."
        )
    if random_state is not None:
        seed = int(np.random.default_rng(random_state).integers(2**31))
        for name, value in learner.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                learner.set_params(**{name: seed})
    return learner


def wants(learner: Any, name: str) -> bool:
    """Whether the learner wants an argument that Sever's own ``fit`` takes too."""
    if routing_enabled():
        return bool(get_routing_for_object(learner).consumes("fit", [name]))
    return has_fit_parameter(learner, name)
