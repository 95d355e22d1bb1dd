"""What a trial makes of its verdicts. The judges here are scripted, so the weights play no part."""

import numpy as np
import pytest

from sever.strategies import SeverWarning
from sever.strategies.adaptive._candidate import Candidate
from sever.strategies.adaptive.searches import SEARCHES


def knowing(*verdicts):
    """A judge that gives a group the guilt of the first set of rows that it lies mostly in."""
    return lambda case: next((g for rows, g in verdicts if rows[case.rows].mean() > 0.7), -99.0)


@pytest.fixture
def propose(monkeypatch):
    """Replace the searches by one that proposes these sets of rows."""

    def only(*groups):
        for name in list(SEARCHES):
            monkeypatch.delitem(SEARCHES, name)
        found = [Candidate(rows, "scripted", "These rows", 0.1) for rows in groups]
        monkeypatch.setitem(SEARCHES, "scripted", lambda space, errors: found)

    return only


@pytest.fixture
def cluster(plant):
    """Rows that are too mildly off to be flagged one by one."""
    return plant(30, spread=0.02, against=1, aside=2, shift=3)


@pytest.fixture
def pair(plant):
    """Two clusters, each with the label of the other's side."""
    X, y, first = plant(25, spread=0.02, against=1, aside=2)
    second = np.isin(np.arange(600), np.flatnonzero(~first)[:25])
    X[second], y[second] = -X[first], False
    return X, y, first, second


@pytest.mark.parametrize(("guilt", "answer"), [(1, "out"), (-1.2, "review"), (-6, None)])
def test_guilt_has_three_answers(fit, cluster, guilt, answer):
    X, y, bad = cluster
    result = fit(X, y, judge=knowing((bad, guilt)))
    assert result.out[bad].mean() == (answer == "out")
    assert ("group" in [why.kind for why in result.model.review_evidence_]) == (answer == "review")


@pytest.mark.parametrize(("guilt", "is_retried"), [(-2, True), (-6, False)])
def test_a_likely_group_is_heard_again_alone(fit, cluster, guilt, is_retried):
    X, y, bad = cluster
    heard = fit(X, y, judge=knowing((bad, guilt))).heard
    hearings = [c for c in heard if c.candidate.search == "copies" and bad[c.rows].all()]
    assert (len(hearings) > 1) == is_retried


def test_one_bad_group_of_labels_makes_another_likelier(fit, pair):
    X, y, first, second = pair
    assert not fit(X, y, judge=knowing((second, -0.2))).out[second].any()
    assert fit(X, y, judge=knowing((first, 1), (second, -0.2))).out[second].all()


def test_a_far_less_guilty_group_waits_for_the_next_round(fit, pair):
    X, y, first, second = pair
    history = fit(X, y, judge=knowing((first, 20), (second, 0.5))).model.history_
    assert all(25 <= step.n_removed < 50 for step in history[:2])


@pytest.mark.parametrize(("contamination", "is_tried"), [("auto", False), (0.35, True)])
def test_a_group_may_be_as_large_as_the_contamination(fit, plant, acquit, contamination, is_tried):
    X, y, _ = plant(180, spread=0.02, against=1, aside=2, shift=3)
    heard = fit(X, y, judge=acquit, contamination=contamination).heard
    assert (180 in [len(case.rows) for case in heard]) == is_tried


@pytest.mark.parametrize(("n", "answer"), [(30, "review"), (60, "out")])
def test_a_group_among_few_rows_takes_more_to_convict(fit, rng, n, answer):
    X = rng.normal(size=(n, 2))
    y, bad = X[:, 0] + rng.normal(size=n), np.arange(n) < 5
    X[bad], y[bad] = 2 + 0.01 * X[bad], -1
    assert getattr(fit(X, y, judge=knowing((bad, 1))), answer)[bad].all()


def test_the_few_of_a_class_in_one_segment_are_not_put_on_trial(fit, rng, acquit):
    X, quiet = rng.normal(size=(3000, 2)), rng.random(3000) < 0.3
    y = rng.random(3000) < np.where(quiet, 0.07, 0.4)
    heard = fit(np.c_[X, quiet, quiet, quiet], y, judge=acquit).heard
    assert not any((quiet & y)[case.candidate.rows].sum() > 0.85 * sum(quiet & y) for case in heard)


def test_a_whole_category_is_not_put_on_trial(fit, cluster, acquit):
    X, y, own = cluster
    heard = fit(np.c_[X, own], y, judge=acquit).heard
    assert not any(own[case.candidate.rows].sum() == 30 for case in heard)


def test_a_group_takes_along_the_rows_that_it_had_supported(fit, plant, propose):
    X, y, bad = plant(80, spread=1, against=3, aside=2, noise=0.5)
    propose(np.flatnonzero(bad)[:70])
    heard = fit(X, y, judge=knowing((bad, -2))).heard
    assert bad[heard[-1].candidate.rows].sum() > 70


def test_the_other_half_of_an_attack_on_labels_is_heard_with_it(fit, plant, rng):
    X, y, first = plant(40, spread=0.02, against=2, aside=2, noise=0.5)
    second = np.isin(np.arange(600), np.flatnonzero(~first)[:40])
    X[second], y[second] = -X[first] + 0.7 * rng.normal(size=(40, 6)), False
    heard = fit(X, y, judge=knowing((first, -2))).heard
    assert second[heard[-1].rows].mean() > 0.7


def test_a_row_that_fits_is_not_swept_up_with_a_group(fit, linear):
    X, y = linear(noise=1.2)
    X[:, 0] = np.r_[4, np.minimum(X[1:, 0], 1.8)]
    y[X[:, 0] > 1.4] = 8
    result = fit(X, y, judge=lambda case: 9 if case.candidate.search == "targets" else -99)
    case = next(case for case in result.heard if case.candidate.search == "targets")
    assert np.setdiff1d(case.candidate.rows, case.rows).tolist() == [0]


def test_a_group_that_is_most_of_its_class_is_only_for_review(fit, plant):
    X, y, cluster = plant(40, spread=0.02, against=0, aside=0)
    X[cluster, 2], y = 0.125, cluster | (X[:, 0] > 1.7)
    result = fit(X, y, judge=knowing((cluster, 9)))
    assert not result.out[cluster].any()


def test_a_class_keeps_its_floor(fit, linear):
    X, y = linear(noise=0.1)
    labels = np.where(np.arange(600) < 30, 2, y > 0)
    X[:12] = 0.01 * X[:12] + [2, 0, 0, 0]
    X[12:24] = 0.01 * X[12:24] - [2, 0, 0, 0]
    with pytest.warns(SeverWarning, match="Class 2 would have been left with too few"):
        result = fit(X, labels, judge=knowing((np.arange(600) < 24, 9)))
    assert 0 < result.out[:30].sum() <= 15


def test_trusted_rows_stay_when_their_group_goes(fit, cluster):
    X, y, bad = cluster
    trusted = np.flatnonzero(bad)[:3]
    result = fit(X, y, judge=knowing((bad, 9)), trusted=trusted)
    assert not result.flagged[trusted].any()
    assert result.out[bad].sum() == 27


def test_what_the_cap_leaves_of_a_group_is_for_review(fit, cluster):
    X, y, bad = cluster
    with pytest.warns(SeverWarning, match="stopped at 12"):
        result = fit(X, y, judge=knowing((bad, 9)), contamination=0.02)
    assert result.flagged[bad].all()


def test_two_sightings_of_a_group_are_one(fit, plant):
    X, y, bad = plant(60, spread=1, against=2, aside=3, noise=0.5)
    model = fit(X, y, judge=knowing((bad, 1))).model
    assert [why.kind for why in model.evidence_].count("group") == 1
    assert model.history_[0].n_kept < 600 - 50


def test_a_cleared_group_is_not_heard_again(fit, pair):
    X, y, first, second = pair
    heard = fit(X, y, judge=knowing((first, 20))).heard
    assert sum(c.candidate.search == "copies" and second[c.rows].all() for c in heard) == 1


def test_groups_that_one_fit_had_no_room_for_are_heard_next(fit, linear, acquit, propose):
    propose(np.arange(100), np.arange(100, 200))
    assert [case.candidate.rows[0] for case in fit(*linear(), judge=acquit).heard] == [0, 100]


def test_gross_errors_are_out_before_any_group_is_heard(fit, linear, acquit):
    X, y = linear()
    y[:20] += 50
    result = fit(X, y, judge=acquit)
    assert result.out[:20].all()
    assert not any(np.mean(case.rows < 20) > 0.5 for case in result.heard)
