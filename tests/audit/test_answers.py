"""Rows for review, and rows that a person has decided on."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from sever import SeverClassifier, SeverRegressor
from sever.audit import Batch, audit_training

ROWS = np.arange(400)


def test_rows_for_review_are_ranked_and_explained(samples, removing):
    X, y, bad = samples
    few = ROWS >= 397
    audit = SeverRegressor(strategy=removing(review=[few, bad])).fit(X, y).audit(X, y)
    assert audit.verdict == "23 of 400 rows (5.8%) are for review."
    assert not audit.suspect.any()
    np.testing.assert_array_equal(audit.review, bad | few)
    large, small = audit.groups_for_review
    assert (large.name, large.size, small.number) == ("Review group 1", 20, 0)
    assert "dose is 15 or more (100% of them, 0% of unflagged rows)" in str(audit)
    frame = audit.to_frame()
    np.testing.assert_array_equal(frame["review"], bad | few)
    np.testing.assert_array_equal(frame["review group"], np.select([few, bad], [0, 1], -1))
    assert list(frame["reason"].iloc[[0, 100, 399]]) == ["Doubt 1.", "", "Doubt 0."]
    summary = json.loads(json.dumps(audit.to_dict(), allow_nan=False))
    assert (summary["n_suspects"], summary["n_review"], summary["groups"]) == (0, 23, [])
    assert [group["size"] for group in summary["review_groups"]] == [20, 3]


def test_the_verdict_counts_both_answers_and_takes_a_caveat(samples, removing):
    X, y, bad = samples
    model = SeverRegressor(strategy=removing(bad, review=[ROWS == 50])).fit(X, y)
    assert audit_training(model, Batch(X, y), caveat="One column was not read.").verdict == (
        "20 of 400 rows (5.0%) are suspect, and 1 more is for review. One column was not read."
    )


def test_decided_rows_are_not_asked_about_again(samples, removing):
    X, y, bad = samples
    model = SeverRegressor(strategy=removing()).fit(X, y, excluded=bad, trusted=ROWS >= 390)
    audit = model.audit(X, y)
    assert audit.verdict == "Nothing suspicious in 380 rows."
    assert "20 other rows were dropped by decision." in audit.remarks
    np.testing.assert_array_equal(audit.suspect, ~model.inlier_mask_)
    np.testing.assert_array_equal(audit.excluded, bad)
    assert set(audit.to_frame()["reason"][bad]) == {"Dropped by decision."}
    summary = audit.to_dict()
    assert [summary[key] for key in ("n_suspects", "n_excluded", "groups")] == [0, 20, []]
    assert list(audit._details.close_calls.index) == list(range(389, 381, -1))


def test_no_model_of_an_audit_learns_from_excluded_rows(samples, removing):
    X, y, bad = samples
    model = SeverRegressor(LinearRegression(), strategy=removing(np.arange(380) == 0))
    change = model.fit(X, y, excluded=bad).audit(X, y).to_dict()["change"]
    before = LinearRegression().fit(X[20:], y[20:]).predict(X[21:])
    assert change["error_before"] == pytest.approx(np.abs(before - y[21:]).mean())


def test_screening_has_three_answers(samples, removing):
    X, y, bad = samples
    model = SeverRegressor(LinearRegression(), strategy=removing(bad)).fit(X, y)
    model._yardstick = replace(model._yardstick, unit=1.0, limit=5.0, review_limit=3.0)
    X = X[20:26]
    y = model.predict(X) + np.array([0, 4, -4, 9, 9, 4])
    audit = model.screen(X, y, excluded=[4], trusted=[5])
    assert list(audit.review) == [False, True, True, False, False, False]
    assert list(audit.suspect & ~audit.excluded) == [False, False, False, True, False, False]
    assert audit.verdict == "1 of 5 rows (20%) is suspect, and 2 more are for review."
    with pytest.raises(ValueError, match="Row 4 is both"):
        model.screen(X, y, excluded=[4], trusted=[4])
    with pytest.raises(ValueError, match="Every row is excluded"):
        model.screen(X, y, excluded=ROWS[:6])


def test_an_excluded_row_may_be_one_that_the_model_cannot_take(samples, removing):
    X, y, _ = samples
    X, labels = X.copy(), np.where(y > 12, "high", "low")
    X.iloc[1, 0], labels[0] = np.nan, "hgih"
    model = SeverClassifier(LogisticRegression(), strategy=removing())
    model.fit(X, labels, excluded=[0, 1])
    for audit in (model.audit(X, labels), model.screen(X, labels, excluded=[0, 1])):
        assert list(np.flatnonzero(audit.excluded)) == [0, 1]
