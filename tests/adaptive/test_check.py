"""The check that gives removals back."""

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def test_a_removal_that_leaves_the_other_rows_worse_off_is_undone(fit, linear):
    # Under so strong a penalty the line is too flat, and these rows are what holds it up.
    X, y = linear(noise=0.3)
    X[:30], y[:30] = 0.02 * X[:30] + [3, 0, 0, 0], 20
    result = fit(X, y, Ridge(alpha=1000), judge=lambda case: 9 if case.rows.max() < 30 else -99)
    assert not result.out.any()
    assert result.review[:30].all()


def test_a_rare_column_is_not_left_with_a_trace(fit, acquit, linear):
    X, y = linear()
    rare = np.zeros(600)
    rare[:2], rare[2:6] = 1, [1e-4, 2e-4, 1e-4, 3e-4]
    y[:2] += [60, -60]
    learner = make_pipeline(StandardScaler(), LinearRegression())
    result = fit(np.c_[X, rare], y, learner, judge=acquit)
    assert abs(result.model.predict([[0, 0, 0, 0, 1]])[0]) < 100
    assert result.out.sum() == 1
    assert result.flagged[:2].all()


def test_a_varied_column_needs_no_such_row(fit, linear):
    X, y = linear(noise=0.3)
    X[0, 0] = 150
    assert np.flatnonzero(fit(X, y).out).tolist() == [0]
