from copy import deepcopy

import numpy as np
import pytest

from sever.learners import describe


def _parameters(model):
    if hasattr(model, "coefs_"):
        return [v for w, b in zip(model.coefs_, model.intercepts_, strict=True) for v in (w.T, b)]
    model.intercept_ = np.array(model.intercept_, dtype=float, ndmin=1)
    return [model.coef_, model.intercept_][: 1 + getattr(model, "fit_intercept", True)]


@pytest.fixture
def parameters():
    """A function that gives views of a model's weights, in the order of the gradient's columns."""
    return _parameters


@pytest.fixture
def finite_differences():
    """A function that differentiates each row's loss by moving one weight at a time."""

    def differentiate(model, X, y):
        columns = []
        for number, values in enumerate(_parameters(model)):
            for index in np.ndindex(values.shape):
                losses = []
                for step in (1e-6, -1e-6):
                    moved = deepcopy(model)
                    _parameters(moved)[number][index] += step
                    losses.append(describe(moved, X, y).losses)
                columns.append((losses[0] - losses[1]) / 2e-6)
        return np.transpose(columns)

    return differentiate
