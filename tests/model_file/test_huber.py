"""The command line's Huber regression."""

import numpy as np
import pytest

from sever.learners import describe
from sever.model_file._huber import UnitFreeHuber


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    return X, 5 + X @ [2.0, -1.0] + 0.3 * rng.normal(size=400) + 30 * (X[:, 0] > 1.7)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_it_resists_wild_targets_in_any_unit(rows, unit):
    model = UnitFreeHuber().fit(rows[0], unit * rows[1])
    np.testing.assert_allclose([*model.coef_, model.intercept_], [2 * unit, -unit, 5 * unit], 0.06)


def test_its_gradients_and_penalty_cancel_at_the_fit(rows):
    X, y = rows[0], 1000 * rows[1]
    model = UnitFreeHuber().fit(X, y)
    fit = describe(model, X, y)
    np.testing.assert_allclose(X.T @ fit.deltas[:, 0], -fit.penalty * model.coef_, rtol=0.02)
