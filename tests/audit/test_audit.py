import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from sever import SeverClassifier, SeverRegressor


def least_squares(X, y):
    return np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y)[0]


def test_planted_rows_are_explained(samples, removing):
    X, y, bad = samples
    model = SeverRegressor(strategy=removing(bad)).fit(X, y)
    audit = model.audit(X, y, source=np.where(bad, "night", "day"))
    assert audit.verdict == "20 of 400 rows (5.0%) are suspect."
    assert 'All of them came from "night", which supplied 5.0% of the rows.' in audit.remarks
    assert "pull predictions down" in repr(audit)
    frame = audit.to_frame()
    assert frame.index.equals(X.index)
    np.testing.assert_array_equal(frame["suspect"], bad)
    np.testing.assert_array_equal(frame["score"], model.outlier_scores_)
    np.testing.assert_allclose(frame["predicted"], model.predict(X))
    assert ((frame["reason"] != "") == bad).all()


def test_each_trait_has_the_shares_that_its_words_say(samples, removing):
    X, y, bad = samples
    i = np.arange(len(y))
    X = X.assign(
        lab=np.where(bad | (i % 10 == 0), "north", "south"),
        age=np.where(i < 18, np.nan, i % 7),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.where(bad, 100, i % 50), "D"),
    )
    columns = make_column_transformer(
        (OneHotEncoder(), ["lab"]), (SimpleImputer(), ["dose", "age"])
    )
    model = SeverRegressor(make_pipeline(columns, Ridge()), strategy=removing(bad)).fit(X, y)
    (group,) = model.audit(X, y).suspect_groups
    shares = {trait.phrase: (trait.share, trait.share_of_kept) for trait in group.traits}
    assert shares == {
        "dose is 15 or more": (1, 0),
        "yield is 0": (1, 0),
        "day is 2024-04-10": (1, 0),
        'lab is "north"': (1, 0.1),
        "age is missing": (0.9, 0),
    }
    assert list(group.examples.index) == list(range(19, 11, -1))


@pytest.mark.parametrize("size", [3, 10, 40])
def test_random_rows_share_nothing(removing, size):
    rng = np.random.default_rng(size)
    X, y, chosen = rng.normal(size=(400, 30)), rng.normal(size=400), np.arange(400) < size
    audit = (
        SeverRegressor(strategy=removing(chosen)).fit(X, y).audit(X, y, rng.integers(9, size=400))
    )
    assert audit.suspect_groups[0].traits == []
    assert "No source has clearly more than its share of them." in audit.remarks


def test_the_largest_group_comes_first(samples, removing):
    X, y, bad = samples
    model = SeverRegressor(strategy=removing(np.arange(len(y)) == 50, bad)).fit(X, y)
    groups = model.audit(X, y).suspect_groups
    assert [(g.number, g.size, g.reason) for g in groups] == [
        (1, 20, "Reason 1."),
        (0, 1, "Reason 0."),
    ]


def test_the_change_is_that_between_two_least_squares_fits(samples, removing):
    X, y, bad = samples
    model = SeverRegressor(LinearRegression(), strategy=removing(bad)).fit(X, y)
    change = model.audit(X, y).to_dict()["change"]
    before, after = least_squares(X, y), least_squares(X[~bad], y[~bad])
    kept = np.column_stack([X, np.ones(len(y))])[~bad]
    assert change["shift"] == pytest.approx(np.abs(kept @ (before - after)).mean())
    assert change["error_before"] == pytest.approx(np.abs(kept @ before - y[~bad]).mean())
    step = np.ptp(np.quantile(X["dose"][~bad], [0.1, 0.9], method="nearest"))
    effect = change["effects"][0]
    assert effect["change"].startswith("dose goes from")
    assert (effect["before"], effect["after"]) == pytest.approx((step * before[0], step * after[0]))


def test_the_spectrum_is_that_of_explicit_gradients(samples, removing):
    X, y, bad = samples
    model = SeverRegressor(LinearRegression(), strategy=removing(bad)).fit(X, y)
    geometry = model.audit(X, y)._details.picture
    G = (model.predict(X) - y).to_numpy()[:, None] * np.column_stack([X, np.ones(len(y))])
    for found, rows in [(geometry.spectrum_before, G), (geometry.spectrum_after, G[~bad])]:
        expected = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) / len(rows) ** 0.5
        np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_texts_are_explained_by_their_words(removing):
    rng = np.random.default_rng(0)
    words = np.array([f"word{i}" for i in range(60)])
    labels = np.array(["ham", "spam"] * 100)
    texts = [" ".join(rng.choice(words[i % 2 :: 2], 6)) for i in range(200)]
    bad = np.arange(200) < 15
    texts[:15], labels[:15] = [f"{text} free cruise" for text in texts[1:30:2]], "ham"
    model = SeverClassifier(make_pipeline(TfidfVectorizer(), LinearSVC()), strategy=removing(bad))
    audit = model.fit(texts, labels).audit(texts, labels)
    (group,) = audit.suspect_groups
    assert {trait.word for trait in group.traits} == {"free", "cruise"}
    assert 'labelled "ham" but look like "spam"' in group.pull
    classes = {
        one["name"]: (one["n_rows"], one["n_suspects"]) for one in audit.to_dict()["classes"]
    }
    assert classes == {"ham": (107, 15), "spam": (93, 0)}
    assert '14% of the class "ham"' in audit.remarks[0]


@pytest.mark.parametrize(
    ("convert", "name"),
    [
        (pd.DataFrame.to_numpy, "x0"),
        (lambda X: X.to_numpy().tolist(), "x0"),
        (lambda X: sp.coo_array(X.to_numpy()), "x0"),
        (lambda X: np.pad(X, [(0, 0), (300, 0)]), "x300"),
        (pl.from_pandas, "dose"),
        (lambda X: X.set_axis([7] * len(X)), "dose"),
        (lambda X: X.to_dict("records"), "dose"),
    ],
    ids=["array", "lists", "sparse", "wide", "polars", "repeated index", "dicts"],
)
def test_any_container_gives_the_same_story(samples, removing, convert, name):
    X, y, bad = samples
    X = convert(X)
    steps = [DictVectorizer()] * (isinstance(X, list) and isinstance(X[0], dict))
    model = SeverRegressor(make_pipeline(*steps, Ridge()), strategy=removing(bad)).fit(X, y)
    audit = model.audit(X, y)
    assert f"{name} is 15 or more" in audit.suspect_groups[0].summary
    effect = audit.to_dict()["change"]["effects"][0]
    assert effect["change"].startswith(name)
    assert effect["after"] == pytest.approx(3 * 8, rel=0.1)


def test_a_category_that_only_suspects_have(samples, removing):
    X, y, bad = samples
    X = X.assign(lab=np.where(bad, "new", "old"))
    columns = make_column_transformer((OneHotEncoder(), ["lab"]), remainder="passthrough")
    model = SeverRegressor(make_pipeline(columns, Ridge()), strategy=removing(bad)).fit(X, y)
    audit = model.audit(X, y)
    np.testing.assert_array_equal(audit.to_frame()["predicted"].isna(), bad)
    assert "lab is &#34;new&#34;" in audit.to_html()


def test_an_absurd_number_is_pointed_out(samples, removing):
    X, y, bad = samples
    X, y = X[~bad].copy(), y[~bad]
    X.iloc[5, 1] = 1e150
    audit = SeverRegressor(strategy=removing()).fit(X, y).audit(X, y)
    assert "Look at heat." in audit.suspect_groups[0].pull
    assert audit.to_frame()["reason"].iloc[5].startswith("heat is 1e+150, far outside")
    assert json.loads(json.dumps(audit.to_dict(), allow_nan=False))["n_suspects"] == 1


def test_a_target_that_other_columns_give_away(samples, removing):
    X, _, bad = samples
    X = X.assign(noise=np.random.default_rng(1).normal(size=len(X)))
    y = (X["dose"] + X["heat"]).rename("total")
    audit = SeverRegressor(LinearRegression(), strategy=removing(bad)).fit(X, y).audit(X, y)
    assert "total follows almost exactly from dose and heat" in repr(audit)


@pytest.mark.parametrize("case", ["tail", "gross errors", "logarithm"])
def test_a_logarithm_is_suggested_only_for_a_skewed_targets_tail(removing, case):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2))
    y = np.exp(3 + 0.5 * X[:, 0] + 0.5 * rng.normal(size=500))
    top = y > np.quantile(y, 0.97)
    y[top] *= 100 if case == "gross errors" else 1
    on_log = TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp)
    model = SeverRegressor(on_log if case == "logarithm" else Ridge(), strategy=removing(top))
    assert ("Fit its logarithm" in model.fit(X, y).audit(X, y).to_html()) == (case == "tail")


def test_the_page_in_a_file_and_in_a_notebook(samples, removing, tmp_path):
    X, y, bad = samples
    audit = SeverRegressor(strategy=removing(bad)).fit(X, y).audit(X, y)
    page = pickle.loads(pickle.dumps(audit)).to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == page
    assert page.index(audit.verdict) < page.index(">s19<") < page.index("closest calls")
    assert page.index("closest calls") < page.index(">s399<")
    assert audit._repr_html_().count("<") == 2


def test_other_rows_than_the_training_rows_are_refused(samples, removing):
    X, y, bad = samples
    with pytest.raises(NotFittedError):
        SeverRegressor().audit(X, y)
    model = SeverRegressor(strategy=removing(bad)).fit(X, y)
    for rows in (slice(10), slice(None, None, -1)):
        with pytest.raises(ValueError, match="in their order, or use screen"):
            model.audit(X[rows], y[rows])
    with pytest.raises(ValueError, match=r"such as X\['lab'\]"):
        model.audit(X, y, source="lab")
    with pytest.raises(ValueError, match="400 rows and source has 2"):
        model.audit(X, y, source=["a", "b"])


@pytest.mark.parametrize("is_proportional", [True, False])
def test_a_logarithm_is_suggested_where_it_fits_much_better(removing, is_proportional):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(500, 2)), 0.1 * rng.normal(size=500)
    y = np.exp(X[:, 0] + noise)
    if not is_proportional:
        # As skewed, but the feature is skewed with it.
        X, y = np.exp(X), np.exp(X[:, 0]) + 1 + noise
    audit = SeverRegressor(strategy=removing()).fit(X, y).audit(X, y)
    assert audit.to_dict()["suggests_log_target"] == is_proportional
    assert ("its logarithm fitted much better" in str(audit)) == is_proportional


@pytest.mark.parametrize("same_target", [True, False])
def test_rows_with_different_targets_are_not_duplicates(samples, removing, same_target):
    X, y, bad = samples
    X, y = X.copy(), y if same_target else y + np.arange(len(y)) / 100
    X[bad] = 15.0
    (group,) = SeverRegressor(strategy=removing(bad)).fit(X, y).audit(X, y).suspect_groups
    assert [trait.phrase for trait in group.traits if trait.column is None] == [
        "the row is a duplicate" if same_target else "another row is the same but for its yield"
    ]


def test_columns_that_say_the_same_are_one_trait(samples, removing):
    X, y, bad = samples
    offline = bad | (np.arange(len(y)) % 10 == 0)
    services = {name: np.where(offline, "no internet", "yes") for name in ("tv", "mail", "backup")}
    X = X.assign(grams=1000 * X["dose"], **services)
    learner = make_pipeline(make_column_transformer(("passthrough", ["dose", "heat"])), Ridge())
    (group,) = SeverRegressor(learner, strategy=removing(bad)).fit(X, y).audit(X, y).suspect_groups
    assert {frozenset([trait.column, *trait.same_in]) for trait in group.traits} >= {
        frozenset(["dose", "grams"]),
        frozenset(services),
    }
    assert len(group.traits) <= 4


def test_a_removal_is_measured_on_the_rows_like_it(removing):
    """Half of a small segment churns. Without those rows, the model thinks that none does."""
    i = np.arange(1000)
    X, segment = np.column_stack([i < 100, i // 2 % 50]).astype(float), i < 100
    y = np.where(np.where(segment, i % 2 == 0, i % 10 == 0), "churn", "stay")
    model = SeverClassifier(strategy=removing(segment & (y == "churn"))).fit(X, y)
    (note,) = model.audit(X, y).suspect_groups[0].notes
    before, after = re.search(r'chance of "churn" from (\S+)% to (\S+)%', note).groups()
    assert float(before) == pytest.approx(50, abs=3)
    assert float(after) < 3
