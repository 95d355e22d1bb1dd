"""Rows that go on their own account, and the noise that they are measured by."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import sever


@pytest.fixture
def alone(fit, acquit):
    return lambda *data, **given: fit(*data, judge=acquit, **given)


def shifted(X, y, rows, by):
    """Put these targets exactly so far off the line."""
    return np.where(rows, 2 * X[:, 0] + by, y)


@pytest.mark.parametrize(("by", "answer"), [(2.8, None), (4.6, "review"), (20, "out")])
def test_one_row_by_the_size_of_its_error(alone, linear, by, answer):
    X, y = linear(2000)
    result = alone(X, shifted(X, y, np.arange(2000) == 7, by))
    assert (result.out[7], result.review[7]) == (answer == "out", answer == "review")


def test_a_crowd_goes_where_one_row_would_be_for_review(alone, linear, rng):
    X, y = linear(2000)
    bad = rng.random(2000) < 0.04
    result = alone(X, shifted(X, y, bad, 5.5))
    assert result.out[bad].mean() > 0.9
    assert result.out[~bad].sum() < 5


def test_a_long_tail_is_no_crowd(alone, linear, rng):
    X, y = linear(3000, noise=0)
    assert alone(X, y + rng.laplace(size=3000)).out.sum() < 3


def test_a_target_that_is_far_too_low_shows_in_logarithms(alone, linear, rng):
    X, y = linear(1500)
    bad = rng.random(1500) < 0.03
    result = alone(X, np.exp(8 + y / 4) / np.where(bad, 1000, 1))
    assert result.out[bad].mean() > 0.5
    assert not result.out[~bad].any()


def test_a_sum_added_to_a_skewed_target_shows_by_its_gap(alone, linear, rng):
    X, _ = linear(1500)
    y, bad = np.exp(0.2 * X[:, 0] + 0.6 * rng.normal(size=1500)), rng.random(1500) < 0.03
    result = alone(X, y + 14 * bad)
    assert result.out[bad].mean() > 0.9
    assert result.out[~bad].sum() < 5


def test_noise_may_grow_with_the_prediction(alone, rng):
    X = rng.normal(size=(2000, 25))
    y = X.sum(axis=1)
    assert alone(X, y + np.where(y > 5, 3, 0.3) * rng.normal(size=2000)).out.sum() < 20


def test_a_category_may_have_noise_of_its_own(alone, linear, rng):
    X, y = linear(1000, 20)
    vague = rng.random(1000) < 0.04
    result = alone(np.c_[X, vague], y + 15 * vague * rng.normal(size=1000))
    assert result.out.sum() < 2


def test_a_rating_that_is_one_step_off_is_ordinary(alone, rng):
    X = rng.integers(5, size=(1000, 1)).astype(float)
    y = X[:, 0] - 2 + rng.choice([-1, 0, 1], 1000, p=[0.04, 0.92, 0.04])
    assert not alone(X, y).out.any()


def test_claims_are_not_outliers_among_zeros(alone, linear, rng):
    X, _ = linear(1000)
    assert alone(X, np.where(rng.random(1000) < 0.9, 0, rng.gamma(2, 500, 1000))).out.sum() < 3


def test_rare_claims_are_no_group_alone_or_beside_another_target(fit, linear, rng):
    X, y = linear(1000)
    claims = np.where(rng.random(1000) < 0.97, 0, np.exp(y / 5 + 3))
    assert fit(X, claims).out.sum() < 3
    assert fit(X, np.c_[y, claims, y > 0]).out.sum() < 3


def test_rounding_in_an_exact_law_is_no_error(alone, linear, rng):
    X, y = linear(8000, 1, noise=0)
    assert not alone(X, y + 0.003 * (rng.random(8000) < 0.05), LinearRegression()).out.any()


@pytest.mark.parametrize("n_levels", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_rows_with_equal_predictions_are_judged_alike_in_any_order(fit, n_levels, seed):
    rng = np.random.default_rng(seed)
    X, bad = rng.integers(n_levels, size=(1000, 1)) + 1.0, rng.random(1000) < 0.05
    y, order = 2.3 * X[:, 0] + rng.normal(size=1000) + 30 * bad, rng.permutation(1000)
    result, shuffled = fit(X, y), fit(X[order], y[order])
    np.testing.assert_array_equal(result.out, bad)
    np.testing.assert_array_equal(shuffled.out, bad[order])
    np.testing.assert_array_equal(shuffled.review, result.review[order])


def test_each_target_has_its_own_unit(alone, linear, rng):
    X, y = linear()
    bad = rng.random(600) < 0.03
    result = alone(X, np.c_[y + 20 * bad, 1000 * rng.normal(size=600)])
    np.testing.assert_array_equal(result.out, bad)


def test_labels_go_that_are_wrong_far_from_the_border(alone, linear, rng):
    X, y = linear(2000, noise=0.3)
    bad = rng.random(2000) < 0.05
    result = alone(X, (y > 0) ^ bad)
    assert result.out[bad].mean() > 0.4
    assert result.out[~bad].sum() < 10


def test_hard_examples_stay(alone, linear, rng):
    X, y = linear(2000, noise=0)
    assert not alone(X, y + rng.logistic(size=2000) > 0).out.any()


def test_copies_of_a_wrong_label_are_one_witness(alone, linear):
    X, y = linear(2000, noise=0.5)
    X[:40], y[:40] = [-1, 0, 0, 0], 1
    assert not alone(X, y > 0).out.any()


def test_by_gradients_alone_a_hard_example_is_no_outlier(linear):
    X, y = linear(1000, noise=0.3)
    signs = np.sign(y)
    w = np.array([9.0, 0, 0, 0])
    gradients = (-signs / (1 + np.exp(signs * (X @ w))))[:, None] * X
    result = sever.minimize(lambda kept: w, lambda w: gradients, 1000, labels=signs, random_state=0)
    assert result.inlier_mask.mean() > 0.995


def test_noise_may_be_larger_in_one_region(alone, linear, rng):
    X, y = linear(2000, 2, noise=0)
    assert alone(X, y + np.where(X[:, 1] > 1, 6, 1) * rng.normal(size=2000)).out.sum() < 20


def test_one_label_goes_that_no_honest_row_could_have(alone, linear):
    X, y = linear(1000, noise=0.3)
    y[X[:, 0].argmax()] = -1
    assert np.flatnonzero(alone(X, y > 0).out).tolist() == [X[:, 0].argmax()]


def test_a_few_unlikely_labels_in_a_large_class_are_hard_examples(alone, linear, rng):
    X, y = linear(6000, 2, noise=0)
    y = (y + 0.3 * rng.logistic(size=6000) > 0) ^ (rng.random(6000) < 0.008)
    result = alone(X, y)
    assert not result.out[np.abs(X[:, 0]) < 1.2].any()
