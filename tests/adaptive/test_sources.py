"""Sources that stand out, and those that only differ."""

import numpy as np
import pandas as pd
import pytest

from sever.clues import Mark


def named(result):
    return {mark.value for mark in result.marks if mark.kind == "source"}


@pytest.fixture
def labs(linear, rng):
    return *linear(1000), rng.integers(10, size=1000)


@pytest.mark.parametrize("bias", [-3, 3])
def test_a_biased_source_loses_its_worst_rows_and_the_rest_are_for_review(fit, labs, bias):
    X, y, lab = labs
    result = fit(X, y + bias * (lab == 2), source=lab)
    assert named(result) == {"2"}
    assert result.flagged[lab == 2].all()
    assert 0.6 < result.out[lab == 2].mean() < 0.95
    assert result.out[lab != 2].sum() < 3


def test_a_noisy_source(fit, labs, rng):
    X, y, lab = labs
    assert named(fit(X, y + 3 * (lab == 2) * rng.normal(size=1000), source=lab)) == {"2"}


def test_a_labeller_who_guesses(fit, labs, rng):
    X, y, lab = labs
    assert named(fit(X, np.where(lab == 2, rng.random(1000) < 0.5, y > 0), source=lab)) == {"2"}


def test_honest_sources_may_differ_widely(fit, labs):
    X, y, lab = labs
    assert not named(fit(X, y + np.linspace(-1.5, 1.5, 10)[lab], source=lab))


def test_a_slight_bias_is_no_news_however_many_rows_show_it(fit, acquit, linear, rng):
    X, y = linear(20_000, 2)
    lab = rng.integers(5, size=20_000)
    assert not named(fit(X, y + 0.15 * (lab == 2), judge=acquit, source=lab))


def test_a_source_of_one_hard_class_is_compared_within_that_class(fit, labs):
    X, y, lab = labs
    assert not named(fit(X, y > 2.5, source=np.where(y > 2.5, 10, lab)))


def test_chance_names_none_of_many_tiny_sources(fit, linear, rng):
    X, y = linear(3000)
    user = np.where(np.arange(3000) % 100, rng.integers(1000, size=3000), -1)
    assert named(fit(X, y + 3 * (user < 0), source=user)) == {"-1"}


def test_bad_sources_that_agree_do_not_vouch_for_each_other(fit, acquit, labs):
    X, y, lab = labs
    bad = np.isin(lab, [2, 3]) & (np.arange(1000) < 850)
    X[bad, 1] += 3
    result = fit(X, y + 4 * bad, judge=acquit, source=np.where(bad, lab + 10, lab))
    assert named(result) == {"12", "13"}
    assert result.out[bad].mean() > 0.7


def test_a_source_with_a_few_slips_keeps_its_other_large_errors(fit, acquit, linear, rng):
    X, y = linear(3000, noise=0)
    y += rng.laplace(size=3000)
    lab = rng.integers(10, size=3000)
    bad = (lab == 2) & (rng.random(3000) < 0.5)
    result = fit(X, y + 9 * bad, judge=acquit, source=lab)
    assert named(result) == {"2"}
    assert result.out[(lab == 2) & ~bad].mean() < 0.06


def test_the_bad_one_of_two_columns_and_a_missing_source(fit, labs, rng):
    X, y, lab = labs
    source = pd.DataFrame({"day": rng.integers(7, size=1000), "lab": np.where(lab == 2, None, lab)})
    assert fit(X, y + 3 * (lab == 2), source=source).marks == {Mark("source", "lab", "(none)")}


def test_a_source_of_the_wrong_length(fit, labs):
    X, y, lab = labs
    with pytest.raises(ValueError, match="X has 1000 rows and source has 999"):
        fit(X, y, source=lab[1:])


@pytest.fixture
def items(linear):
    """Five sources report on each of 200 items, whose targets the features say little of."""
    X, y = linear(200, noise=5)
    return X.repeat(5, axis=0), y.repeat(5), np.arange(1000) % 5


def test_other_readings_of_an_item_show_a_slip_that_its_noise_hides(fit, acquit, linear, rng):
    X, y = linear(500, noise=5)
    X, y, bad = X.repeat(3, axis=0), y.repeat(3), np.arange(1500) % 100 == 0
    y = y + 0.1 * rng.normal(size=1500) + 10 * bad
    assert fit(X, y, judge=acquit, source=np.arange(1500) % 3).flagged[bad].mean() > 0.7


def test_other_labellers_of_an_item_outvote_one(fit, acquit, items):
    X, y, lab = items
    bad = np.arange(1000) % 26 == 0
    scores = fit(X, (y > 0) ^ bad, judge=acquit, source=lab).model.outlier_scores_
    assert scores[bad].min() > scores[~bad].max()


def test_a_slip_in_a_figure_that_the_others_report_alike(fit, items):
    X, y, lab = items
    bad = np.arange(1000) % 97 == 0
    assert fit(X, y + 0.01 * bad, source=lab).review[bad].all()


def test_ratings_on_a_short_scale_may_differ(fit, items, rng):
    X, y, lab = items
    ratings = np.clip(y / 4 + 0.7 * rng.normal(size=1000), -2, 2).round()
    assert fit(X, ratings, source=lab).review.mean() < 0.05
