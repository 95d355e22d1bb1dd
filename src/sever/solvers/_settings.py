"""What a scikit-learn model's settings mean for its objective."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from sever._common.types import Floats, Ints


def setting(model: Any, name: str) -> float:
    """A hyperparameter, as cross-validation chose it or else as it was given."""
    value = getattr(model, f"{name}_") if hasattr(model, f"{name}_") else getattr(model, name, 0)
    return float(np.mean(np.asarray(value, dtype=np.float64)))


def logistic_penalty(model: Any) -> float:
    """The strength of a logistic regression's L2 penalty."""
    # Up to scikit-learn 1.9, `penalty` overrides `l1_ratio` where it is given.
    share = {"l2": 1.0, "l1": 0.0, None: 0.0}.get(getattr(model, "penalty", "deprecated"))
    if share is None:
        share = 1 - np.nan_to_num(setting(model, "l1_ratio"))
    # From 1.10, `alpha` takes the place of `1 / C` unless `C` is given.
    has_alpha = hasattr(model, "alpha") or hasattr(model, "alpha_")
    if has_alpha and getattr(model, "C", "deprecated") == "deprecated":
        return share * setting(model, "alpha")
    return share / setting(model, "C")


def class_codes(model: Any, y: np.ndarray) -> Ints:
    """Each label's position in the model's classes."""
    y, classes = y.ravel(), np.asarray(model.classes_)
    known = np.isin(y, classes)
    if not known.all():
        raise ValueError(
            f"The label {y[~known][:1].tolist()[0]!r} is not one of the model's classes, "
            f"{classes.tolist()}. Correct it, or fit the model again with that class."
        )
    order = np.argsort(classes)
    return order[np.searchsorted(classes, y, sorter=order)]


def class_weights(model: Any, y: np.ndarray, weights: Floats | None = None) -> Floats:
    """The weight that the model gave each of its classes when it was fitted on the labels ``y``.

    Some learners balance the classes' sample ``weights``, and others their row counts.
    """
    given, classes = getattr(model, "class_weight", None), np.asarray(model.classes_)
    if isinstance(given, dict):
        return compute_class_weight(given, classes=classes, y=classes)
    if given not in ("balanced", "balanced_subsample"):
        return np.ones(len(classes))
    sizes = np.bincount(class_codes(model, y), weights, minlength=len(classes))
    return np.divide(sizes.mean(), sizes, out=np.ones(len(classes)), where=sizes > 0)
