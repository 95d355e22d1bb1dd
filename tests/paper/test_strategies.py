"""The randomised filter's rule, the baseline scores and RANSAC."""

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression

from sever import SeverClassifier, SeverRegressor, minimize, scores
from sever.datasets import make_gaussian_regression
from sever.strategies import PaperFilter, RandomizedFilter, Ransac, SeverWarning

X, _, y, _ = make_gaussian_regression(200, 4, n_test=0, random_state=0)


def filter_points(points, strategy, **settings):
    """Estimate the mean of numbers, whose scores are their squared distances from it."""
    return minimize(
        lambda mask: points[mask].mean(),
        lambda mean: mean - points[:, None],
        len(points),
        strategy=strategy,
        **settings,
    )


def test_the_randomised_filter_stops_on_the_mean_score():
    points = np.array([-3.0, 3] + [0] * 16)  # The variance is 1.
    assert filter_points(points, RandomizedFilter(0.51, slack=4)).inlier_mask.all()
    kept = filter_points(points, RandomizedFilter(0.49, slack=4)).inlier_mask
    assert_array_equal(kept, points == 0)


def test_a_row_goes_with_a_chance_in_proportion_to_its_score():
    points = np.array([-10.0, 10, -5, 5] + [0] * 96)
    results = [filter_points(points, RandomizedFilter(0.6), random_state=s) for s in range(200)]
    chances = np.mean([~result.inlier_mask[:5] for result in results], axis=0)
    assert_allclose(chances, [1, 1, 0.25, 0.25, 0], atol=0.08)


def test_a_sigma_that_is_too_low_is_reported():
    with pytest.warns(SeverWarning, match="sigma=1e-06 is too low"):
        result = filter_points(y, RandomizedFilter(1e-6), random_state=0)
    assert (result.termination_condition, result.inlier_mask.sum()) == ("cap", 100)
    with pytest.warns(SeverWarning, match="still above"):
        filter_points(y, RandomizedFilter(1e-6, max_rounds=1), random_state=0)


@pytest.mark.parametrize("name", ["l2", "loss", "gradient", "gradient_centered"])
def test_a_baseline_removes_the_top_of_its_formula_in_each_class(name):
    labels = (y > 0.3).astype(int)
    chances = LogisticRegression().fit(X, labels).predict_proba(X)
    G = (chances[:, 1] - labels)[:, None] * np.column_stack([X, np.ones(200)])
    strategy = PaperFilter(n_rounds=1, score=getattr(scores, name))
    model = SeverClassifier(LogisticRegression(), contamination=0.05, strategy=strategy)
    model.fit(X, labels)
    for label in (0, 1):
        own = labels == label
        expected = {
            "l2": norm(X[own] - X[own].mean(axis=0), axis=1),
            "loss": -np.log(chances[own, label]),
            "gradient": norm(G[own], axis=1),
            "gradient_centered": norm(G[own] - G[own].mean(axis=0), axis=1),
        }[name]
        assert_allclose(model.outlier_scores_[own], expected, atol=0.01)
        quota = round(0.05 * 200 / labels.sum() * own.sum())
        assert set(np.flatnonzero(~model.inlier_mask_[own])) == set(np.argsort(-expected)[:quota])


@pytest.mark.parametrize("score", [scores.l2, scores.loss])
def test_a_baseline_names_what_a_black_box_lacks(score):
    with pytest.raises(ValueError, match="gives gradients only"):
        filter_points(y, PaperFilter(score=score), contamination=0.1)


def test_ransac_finds_a_subsample_without_the_bad_rows():
    spoilt = y + 50 * (np.arange(200) < 10)
    model = SeverRegressor(LinearRegression(), strategy=Ransac(subsample=0.1), random_state=0)
    model.fit(X, spoilt, trusted=[199])
    assert model.inlier_mask_[199]
    assert not model.inlier_mask_[:10].any()
    assert_allclose(model.estimator_.coef_, LinearRegression().fit(X, y).coef_, atol=0.1)


def test_ransac_keeps_the_trial_of_lowest_error():
    seen = []
    strategy = Ransac(n_trials=7, error=lambda mean: seen.append(mean) or mean)
    result = filter_points(y, strategy, random_state=0)
    assert (len(set(seen)), result.model, result.inlier_mask.sum()) == (7, min(seen), 100)


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        (RandomizedFilter(np.nan), "sigma"),
        (RandomizedFilter(1, slack=0.5), "slack"),
        (RandomizedFilter(1, max_rounds=0), "max_rounds"),
        (PaperFilter(n_rounds=0), "n_rounds"),
        (PaperFilter(score="loss"), "sever.scores.loss"),
        (Ransac(subsample=50), "subsample"),
        (Ransac(n_trials=0), "n_trials"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named(strategy, words):
    with pytest.raises((ValueError, TypeError), match=words):
        filter_points(y, strategy, contamination=0.1)
