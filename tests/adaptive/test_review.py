"""Which rows are put up for review, and how many."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from sever.strategies import SeverWarning


def test_clean_targets_leave_nothing_to_review(fit, linear):
    assert not fit(*linear()).flagged.any()


def test_only_labels_that_are_clearly_unlikely_are_for_review(fit, acquit, linear):
    X, y = linear(1500, noise=0.5)
    wrong = (y > 0) != (X[:, 0] > 0)
    review = fit(X, y > 0, judge=acquit).review
    assert review[wrong & (np.abs(X[:, 0]) > 0.35)].mean() > 0.8
    assert review[wrong & (np.abs(X[:, 0]) < 0.1)].mean() < 0.2


def test_unlikely_labels_have_an_allowance(fit, acquit, linear, rng):
    X, _ = linear(2000, 2)
    y = (X[:, 0] > 0) ^ (rng.random(2000) < 0.16)
    with pytest.warns(SeverWarning, match="removal stopped"):
        result = fit(X, y, judge=acquit, contamination=0.005)
    assert 0.03 < result.review.mean() < 0.1


def test_a_rare_class_is_not_for_review_as_a_whole(fit, acquit, linear, rng):
    X, _ = linear(1000)
    rare = rng.random(1000) < 0.04
    assert fit(X, rare, judge=acquit).flagged[rare].mean() < 0.3


def test_a_mild_crowd_is_for_review(fit, acquit, linear, rng):
    X, y = linear(2000)
    bad = rng.random(2000) < 0.07
    result = fit(X, y + 3.3 * bad, judge=acquit)
    assert result.flagged[bad].mean() > 0.5


def test_labels_learned_by_heart_are_judged_out_of_fold(fit, acquit, rng):
    y, bad = np.arange(300) % 2 == 0, np.arange(300) < 10
    X = rng.normal(size=(300, 400)) + 0.3 * y[:, None]
    result = fit(X, y ^ bad, LogisticRegression(C=100), judge=acquit)
    assert result.flagged[bad].mean() > 0.7


def test_a_doubtful_group_shows_only_its_worst_rows(fit, plant):
    X, y, cluster = plant(100, spread=0.02, against=1, aside=2, shift=3)
    result = fit(X, y, judge=lambda case: -1.8 if cluster[case.rows].all() else -99)
    assert 0.2 < result.review[cluster].mean() < 0.8


def test_a_group_that_fits_is_not_worth_a_look(fit, plant):
    X, y, cluster = plant(40, spread=0.02, against=1, aside=2, shift=0)
    result = fit(X, y, judge=lambda case: -0.5 if cluster[case.rows].all() else -99)
    assert not result.flagged[cluster].any()


def test_what_screening_flags_the_audit_flags(fit, linear, rng):
    # The audit knows that one region is noisier, and screening does not.
    X, y = linear(1000, 2, noise=0)
    y += np.where(X[:, 1] > 1, 6, 1) * rng.normal(size=1000)
    result = fit(X, y)
    screened = result.model.screen(X, y).to_frame()["suspect"].to_numpy()
    assert screened.any()
    assert result.flagged[screened].all()


def test_strict_removes_the_rows_for_review(fit, linear):
    X, y = linear()
    flagged, strict = fit(X, y > 0).flagged, fit(X, y > 0, strict=True)
    assert flagged.any()
    np.testing.assert_array_equal(strict.out, flagged)


@pytest.mark.parametrize(("value", "is_absurd"), [(60, True), (-60, True), (5, False)])
def test_an_absurd_cell_that_moves_no_prediction(fit, acquit, linear, value, is_absurd):
    X, y = linear()
    X[7, 3], y[7] = value, 2 * X[7, 0]
    assert np.flatnonzero(fit(X, y, judge=acquit).review).tolist() == [7] * is_absurd


def test_a_skewed_or_mostly_empty_column_has_no_absurd_cell(fit, acquit, linear):
    X, y = linear()
    X[:, 2] = np.exp(1.5 * X[:, 2])
    X[:, 3] = np.r_[100, np.ones(30), np.zeros(569)]
    evidence = fit(X, y, judge=acquit).model.review_evidence_
    assert "extreme" not in [why.kind for why in evidence]


def test_labels_that_the_neighbours_share_are_not_for_review(fit, acquit, rng):
    X = rng.uniform(-1, 1, size=(1500, 2))
    island = X[:, 0] < -0.9
    assert fit(X, (X[:, 0] > 0) | island, judge=acquit).flagged[island].mean() < 0.3
