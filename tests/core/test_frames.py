"""The default learner on frames whose columns are not all numbers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.model_selection import cross_val_score

from sever import SeverClassifier, SeverRegressor, outlier_scores

N = 300
BAD = np.arange(N) % 60 == 7


@pytest.fixture
def homes():
    """Each column but the id adds to the price, and five prices are far off."""
    rng = np.random.default_rng(0)
    area, days = rng.uniform(30, 90, N), rng.integers(0, 700, N)
    city = rng.choice(["Oslo", "Lima", None], N)
    is_sunny = rng.random(N) < 0.5
    words = [" ".join(rng.choice(["flat", "near", "park", "shops", "with"], 5)) for _ in range(N)]
    cells = {
        "id": [f"home-{i}" for i in range(N)],
        "area": np.where(np.arange(N) % 50 == 0, np.nan, area),
        "city": city.tolist(),
        "sold": np.datetime64("2024-01-01", "ms") + days * np.timedelta64(1, "D"),
        "ad": [f"{'sunny' if s else 'dark'} {w}" for s, w in zip(is_sunny, words, strict=True)],
    }
    area[np.isnan(cells["area"])] = 60
    price = area + 40 * (city == "Oslo") + days / 12 + 35 * is_sunny + rng.normal(0, 3, N)
    return cells, price, np.where(BAD, price + 500, price)


def test_each_kind_of_column_is_learned_from_in_either_library(homes):
    cells, price, y = homes
    answers = []
    for frame in (pd.DataFrame(cells), pl.DataFrame(cells)):
        model = SeverRegressor(random_state=0).fit(frame, y)
        assert not model.inlier_mask_[BAD].any()
        assert model.score(frame, price) > 0.95  # each column explains about a quarter
        assert list(model.feature_names_in_) == list(cells)
        assert_array_equal(model.audit(frame, y).suspect, ~model.inlier_mask_)
        assert model.screen(frame, y).suspect[BAD].all()
        assert set(np.argsort(outlier_scores(model, frame, y))[-3:]) <= set(np.flatnonzero(BAD))
        assert b"home-" not in pickle.dumps(model)
        answers.append(model.predict(frame))
    assert_allclose(*answers)


def test_a_classifier_takes_a_category_that_it_has_not_seen(homes):
    cells, price, _ = homes
    frame, y = pd.DataFrame(cells), np.where(price > np.median(price), "dear", "cheap")
    model = SeverClassifier(random_state=0).fit(frame, y)
    assert model.score(frame, y) > 0.9
    assert model.predict_proba(frame.assign(city="Pune")).shape == (N, 2)


def test_weights_reach_the_linear_model_with_and_without_routing(homes):
    cells, _, y = homes
    frame, weights = pd.DataFrame(cells), np.where(np.arange(N) < 100, 9.0, 1.0)
    model = SeverRegressor(random_state=0)
    unweighted, weighted = (model.fit(frame, y, w).predict(frame) for w in (None, weights))
    with config_context(enable_metadata_routing=True):
        assert_allclose(model.fit(frame, y, weights).predict(frame), weighted)
        assert model.audit(frame, y, sample_weight=weights).suspect[BAD].all()
    assert np.abs(weighted - unweighted).max() > 1


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_gap_that_only_the_held_out_rows_have_counts_as_the_mean(library):
    X = np.random.default_rng(0).normal(size=(100, 2))
    y, a = X @ [1, 2], np.r_[np.nan, X[1:, 0]]
    frame = library.DataFrame({"a": a, "b": X[:, 1]})
    assert cross_val_score(SeverRegressor(), frame, y, cv=2, error_score="raise").min() > 0.9
    model = SeverRegressor().fit(frame[1:], y[1:])
    mean = a[1:][model.inlier_mask_].mean()
    assert_allclose(model.predict(frame[:1]), mean + 2 * X[0, 1], atol=0.05)


def test_complete_numbers_give_the_model_of_an_array(regression):
    frame = pd.DataFrame(regression.X, columns=list("abcde")).assign(f=regression.X[:, 0] > 0)
    models = [
        SeverRegressor(random_state=0).fit(X, regression.y) for X in (frame, frame.to_numpy(float))
    ]
    assert list(models[0].estimator_.named_steps) == ["standardscaler", "ridge"]
    assert_allclose(*(model.estimator_[-1].coef_ for model in models))


def test_what_cannot_be_read_is_named(homes):
    cells, _, y = homes
    frame = pd.DataFrame(cells)
    with pytest.raises(ValueError, match='"area" of X holds infinity'):
        SeverRegressor().fit(frame.fillna({"area": np.inf}), y)
    with pytest.raises(ValueError, match="no column to learn from"):
        SeverRegressor().fit(frame[["id"]], y)
    for array in (frame[["area"]].to_numpy(), frame[["area", "city"]].to_numpy()):
        with pytest.raises(ValueError, match="pass X as a pandas or Polars DataFrame"):
            SeverRegressor().fit(array, y)
