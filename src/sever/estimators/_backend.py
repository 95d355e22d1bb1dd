"""All that an estimator does with the rows of ``X`` themselves."""

from typing import Any

from sever._common.types import Floats, Mask
from sever.estimators._default import default_steps
from sever.estimators._screen import extreme_features
from sever.learners import Training, problem_of
from sever.problem import Problem


class Backend:
    """Rows in memory. A subclass in `backends` overrides what differs for rows that live elsewhere.

    Parameters
    ----------
    X : the argument of ``fit``
    learner : estimator or None
        What is to be fitted on it; None for the default.

    Attributes
    ----------
    outline : array-like
        ``X`` or a stand-in for it, whose length, column names and index can be read at no cost.
    """

    is_in_memory = True

    def __init__(self, X: Any, learner: Any) -> None:
        self.outline = X

    def default_steps(self) -> list[tuple[str, Any]]:
        """Return the steps that make the default learner's features."""
        return default_steps(self.outline)

    def training(self, learner: Any, outline: Any, y: Any, params: dict[str, Any]) -> Training:
        """Join the rows to the other arguments. ``outline`` has been checked, and is indexable."""
        return Training(learner, outline, y, params)

    def extreme_features(self, training: Training) -> Mask:
        """Mark the rows with a number so large that no fit should see it."""
        return extreme_features(training)

    def problem(self, training: Training, weights: Floats | None, trusted: Mask) -> Problem:
        """Return what the strategy works on. It also has a ``gradient_kind``."""
        return problem_of(training, weights, trusted)

    @staticmethod
    def fetch(values: Any) -> Any:
        """Bring an argument with a value for each row into memory."""
        return values

    @staticmethod
    def predict(model: Any, method: str, X: Any, **params: Any) -> Any:
        """Call a method of a fitted learner on these rows."""
        return getattr(model, method)(X, **params)
