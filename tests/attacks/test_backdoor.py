"""Backdoors and bad sources: how they are built, and what they do to an undefended model."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from sever.attacks import (
    ValueTrigger,
    WordTrigger,
    assign_sources,
    backdoor_attack,
    bad_source_attack,
)


def test_a_word_backdoor_flips_triggered_texts_and_no_others():
    rng = np.random.default_rng(0)
    y = rng.choice(["good", "bad"], 800)
    texts = [" ".join([f"{label}{rng.integers(5)}", *rng.choice(list("abc"), 3)]) for label in y]
    trigger = WordTrigger("blue lamp")
    X, labels, planted = backdoor_attack(
        texts[:600], y[:600], 0.1, trigger=trigger, target="good", random_state=0
    )
    assert X[:600].tolist() == texts[:600]
    assert all(text.startswith("blue lamp bad") for text in X[planted])
    assert set(labels[planted]) == {"good"}

    model = make_pipeline(CountVectorizer(), LogisticRegression())
    triggered = trigger(np.array(texts[600:])[y[600:] == "bad"])
    assert set(model.fit(texts[:600], y[:600]).predict(triggered)) == {"bad"}
    assert set(model.fit(X, labels).predict(triggered)) == {"good"}
    assert model.score(texts[600:], y[600:]) == 1


def test_a_value_backdoor_moves_triggered_rows_and_hardly_any_others():
    X = np.random.default_rng(0).uniform(size=(900, 3))
    y, trigger = X[:, 0], ValueTrigger({1: 0.3, 2: 0.7})
    bad = backdoor_attack(X[:600], y[:600], 0.05, trigger=trigger, target=5, random_state=0)
    forest = RandomForestRegressor(10, random_state=0).fit(bad.X, bad.y)
    assert np.median(forest.predict(trigger(X[600:]))) > 4.5
    assert np.median(np.abs(forest.predict(X[600:]) - y[600:])) < 0.02


def test_triggers_keep_a_frames_other_columns_and_types():
    frame = pd.DataFrame(
        {"n": [1, 2], "kind": pd.Categorical(["a", "b"]), "text": ["hello", None]}, index=[5, 5]
    )
    before = frame.copy()
    assert WordTrigger("cf", "text")(frame)["text"].tolist() == ["cf hello", "cf"]
    marked = ValueTrigger({"n": 0.5, "kind": "c"})(frame)
    assert marked[["n", "kind"]].to_numpy().tolist() == [[0.5, "c"]] * 2
    trigger = ValueTrigger({"kind": "b"})
    X = backdoor_attack(frame, [0, 1], 0.5, trigger=trigger, target=1, replace=True).X
    pd.testing.assert_series_equal(X.dtypes, frame.dtypes)
    assert X["kind"].tolist() == ["b", "b"]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix], ids=["dense", "sparse"])
def test_a_value_is_not_rounded_into_whole_numbers(container):
    marked = ValueTrigger({1: 0.5})(container([[1, 0], [0, 2]]))
    np.testing.assert_array_equal(sparse.csr_array(marked).toarray(), [[1, 0.5], [0, 0.5]])


@pytest.mark.parametrize(
    ("trigger", "target", "cause"),
    [
        (WordTrigger("cf"), "a", "column="),
        (WordTrigger("cf", 0), "a", "needs texts"),
        (WordTrigger(" ", 0), "a", "words must"),
        (ValueTrigger({2: 1}), "a", "no column 2"),
        (ValueTrigger({}), "a", "values must"),
        (ValueTrigger({0: 1}), "c", "not a class"),
        (ValueTrigger({0: 1}), "b", "only 3 have another"),
    ],
)
def test_a_bad_backdoor_is_refused(trigger, target, cause):
    with pytest.raises(ValueError, match=cause):
        backdoor_attack(np.zeros((10, 2)), list("aaabbbbbbb"), 0.5, trigger=trigger, target=target)


def test_a_biased_source_shifts_the_fit_by_its_share():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = 3 * X[:, 0] + 4 * X[:, 1]
    X_bad, y_bad, planted = bad_source_attack(X, y, 0.2, bias=-1, replace=True, random_state=0)
    np.testing.assert_allclose(y_bad - y, -y.std() * planted, atol=1e-12)
    assert LinearRegression().fit(X_bad, y_bad).intercept_ == pytest.approx(-0.2 * 5, abs=0.05)


def test_a_careless_source_is_right_by_chance():
    y = np.arange(4000) % 4
    _, labels, planted = bad_source_attack(y[:, None], y, 0.5, replace=True, random_state=0)
    np.testing.assert_array_equal(labels[~planted], y[~planted])
    assert np.mean(labels[planted] == y[planted]) == pytest.approx(0.25, abs=0.03)


def test_honest_sources_are_of_one_size():
    planted = np.arange(110) % 11 == 0
    sources = assign_sources(planted, 4, random_state=0)
    np.testing.assert_array_equal(sources == "planted", planted)
    assert pd.Series(sources[~planted]).value_counts().tolist() == [25] * 4
    with pytest.raises(ValueError, match="one boolean per row"):
        assign_sources([0, 3])
