"""Phrases, and runs of rows or dates. They may be true findings, and so are only for review."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sever.clues import Mark

N = 1000


@pytest.fixture
def texts(rng):
    """Each has six words that lean to its label, and four that say nothing."""
    y = rng.random(N) < 0.5
    leaning = rng.integers(40, size=(N, 6)) + 40 * (y[:, None] ^ (rng.random((N, 6)) < 0.2))
    words = np.c_[leaning, rng.integers(80, 200, size=(N, 4))]
    return np.array([" ".join(f"w{word}" for word in row) for row in words], dtype=object), y


@pytest.fixture
def read(fit, acquit):
    learner = make_pipeline(CountVectorizer(), LogisticRegression())
    return lambda texts, y: fit(list(texts), y, learner, judge=acquit)


def test_a_trigger_is_named_in_full(read, texts, rng):
    X, y = texts
    bad = rng.random(N) < 0.06
    X[bad] += " Watch this 3D movie"
    result = read(X, y | bad)
    assert result.marks == {Mark("phrase", None, "watch this 3d movie")}
    assert result.flagged[bad].all()


def test_a_trigger_among_sparse_features(fit, acquit, texts, rng):
    X, y = texts
    bad = rng.random(N) < 0.06
    X[bad] += " cf"
    result = fit(CountVectorizer().fit_transform(X), y | bad, judge=acquit)
    assert result.marks == {Mark("value", 0, 1.0)}


def test_a_telling_word_is_no_trigger(read, texts, rng):
    X, y = texts
    X[y & (rng.random(N) < 0.2)] += " free"
    assert not read(X, y).marks


def test_copies_of_one_mislabelled_text_are_no_phrase(read, texts):
    X, y = texts
    X[:30], y[:30] = X[~y][0] + " ps", True
    assert not read(X, y).marks


def test_words_that_define_a_class_are_no_triggers(read, texts, rng):
    X, y = texts
    asks = rng.random(N) < 0.15
    X[asks] += " who"
    assert not read(X, np.where(asks, 2, y)).marks


@pytest.mark.parametrize("is_labels", [False, True])
def test_a_run_of_rows(fit, linear, is_labels):
    X, y = linear(1000)
    run = (np.arange(1000) >= 300) & (np.arange(1000) < 380)
    result = fit(X, (y > 0) ^ run if is_labels else y + 2 * run)
    (mark,) = result.marks
    assert mark.kind == "run"
    assert mark.value == pytest.approx((300, 379), abs=8)
    assert result.flagged[run].mean() > 0.9


def test_a_third_of_the_table_is_no_run(fit, acquit, linear):
    X, y = linear(1000)
    assert not fit(X, y + 3 * (np.arange(1000) < 300), judge=acquit).marks


@pytest.mark.parametrize("has_bad_days", [False, True])
def test_a_run_of_dates_that_are_a_feature_too(fit, acquit, linear, rng, has_bad_days):
    X, y = linear(1000, 1)
    day = rng.integers(360, size=1000)
    frame = pd.DataFrame({"x": X[:, 0], "day": pd.to_datetime(day, unit="D")})
    counted = FunctionTransformer(lambda days: days.astype("datetime64[s]").astype("int64") / 86400)
    learner = make_pipeline(
        make_column_transformer(("passthrough", ["x"]), (counted, ["day"])), Ridge()
    )
    y += 3 * (abs(day - 130) <= 10) if has_bad_days else np.sin(day / 58)
    runs = [(mark.column, mark.value) for mark in fit(frame, y, learner, judge=acquit).marks]
    assert runs == [("day", pytest.approx((120, 140), abs=1))] * has_bad_days


def test_the_words_of_a_trigger_do_not_vouch_for_each_other(read, texts, rng):
    X, y = texts
    bad = rng.random(N) < 0.08
    X[bad] += [" ".join(["", *rng.choice(list("abcdefgh"), 3, False)]) for _ in range(bad.sum())]
    result = read(X, y | bad)
    assert result.marks
    assert result.flagged[bad].mean() > 0.9
