"""The table from a learner's class to the function that gives its gradients."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np

from sever.problem import Fit

Adapter: TypeAlias = Callable[[Any, Any, np.ndarray], Fit]


@singledispatch
def _adapter(model: Any, X: Any, y: np.ndarray) -> Fit:
    raise TypeError(
        f"Sever has no gradients for {type(model).__name__}. Use LinearRegression, Ridge, "
        "LogisticRegression or LinearSVC, or add it with sever.learners.register."
    )


def register(*classes: type) -> Callable[[Adapter], Adapter]:
    """Make the decorated function the source of gradients for these classes and their subclasses.

    The function is called as ``adapter(model, X, y)`` with a fitted model, and returns a
    :class:`~sever.problem.Fit` that describes those rows.
    """

    def decorate(adapter: Adapter) -> Adapter:
        for cls in classes:
            _adapter.register(cls, adapter)
        return adapter

    return decorate


def describe(model: Any, X: Any, y: Any) -> Fit:
    """Return the gradients, and what else is known, of these rows under a fitted model."""
    return _adapter(model, X, np.asarray(y))
