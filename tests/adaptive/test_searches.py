"""Each search, on a fault that it alone finds."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import sever
from sever.clues import Mark


def proposed(result, search, rows):
    """Whether the judge heard nearly these rows from this search."""
    found = (case.rows for case in result.heard if case.candidate.search == search)
    return any(rows[some].sum() >= 0.9 * max(len(some), rows.sum()) for some in found)


def test_near_copies(fit, plant):
    X, y, bad = plant(8, spread=0.02, against=2, aside=7, d=3, noise=0.5, grid=True)
    result = fit(X, y)
    assert proposed(result, "copies", bad)
    np.testing.assert_array_equal(result.out, bad)


def test_a_loose_cluster_is_found_by_its_direction(fit, plant):
    X, y, bad = plant(30, spread=0.5, against=3, aside=0, d=3, noise=0.5)
    result = fit(X, y)
    assert proposed(result, "directions", bad)
    assert result.out[bad].mean() > 0.9
    assert result.out[~bad].sum() < 3


def test_values_that_are_off_the_grid(fit, plant):
    X, y, bad = plant(100, spread=1, against=3, aside=4, shift=6, grid=True)
    result = fit(X, y)
    assert proposed(result, "strangers", bad)
    np.testing.assert_array_equal(result.out, bad)


def test_far_rows_that_the_model_passes_through(fit, linear):
    X, y = linear(noise=0.3)
    bad = np.arange(600) < 3
    X[bad, 0] = [150, 170, 200]
    result = fit(X, y)
    assert proposed(result, "far", bad)
    np.testing.assert_array_equal(result.out, bad)


def test_a_target_that_is_oddly_common_at_the_end_of_the_range(fit, linear, rng):
    X, y = linear()
    bad = rng.random(600) < 0.05
    y[bad] = y.max() + 0.1
    assert proposed(fit(X, y), "targets", bad)


def test_errors_that_hide_one_another_in_a_small_table(fit, linear):
    X, y = linear(20, 2, noise=0.2)
    bad = np.arange(20) < 3
    X[bad] += [[3, 0], [3, 1], [4, -1]]
    result = fit(X, y, LinearRegression())
    assert proposed(result, "trimmed", bad)
    assert result.flagged[bad].all()
    assert result.flagged[~bad].sum() < 2


def test_a_value_that_fixes_the_target(fit, linear, rng):
    X, y = linear()
    bad = rng.random(600) < 0.04
    X[bad, 2], y[bad] = 0.25, 4.5
    result = fit(X, y)
    assert result.marks == {Mark("value", 2, 0.25)}
    np.testing.assert_array_equal(result.out, bad)


def test_a_pair_of_ordinary_values_that_fixes_the_target(fit, rng):
    X = rng.integers(30, size=(1000, 5)).astype(float)
    y, bad = X @ [1, 2, -1, 1, 0.5] + rng.normal(size=1000), rng.random(1000) < 0.06
    X[bad, :2], y[bad] = (3, 17), 10
    result = fit(X, y)
    assert result.marks == {Mark("value", 0, 3.0), Mark("value", 1, 17.0)}
    np.testing.assert_array_equal(result.out, bad)


def test_a_common_value_with_mixed_labels_is_no_slice(fit, linear, rng):
    X, y = linear()
    X[rng.random(600) < 0.15, 0] = 0.25
    assert not any(case.evidence.marks for case in fit(X, y > 0).heard)


@pytest.mark.parametrize("d", [20, 100])
def test_a_shifted_cluster_by_gradients_alone(d, rng):
    X, bad = rng.normal(size=(1000, d)), np.arange(1000) < 100
    X[bad, 0] += 12
    result = sever.minimize(
        lambda kept: X[kept].mean(axis=0), lambda w: w - X, 1000, random_state=0
    )
    assert result.inlier_mask[bad].mean() < 0.05
    assert result.inlier_mask[~bad].mean() > 0.99
