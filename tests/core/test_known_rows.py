"""`excluded`, `source` and `strict` reach the strategy and the learner, whatever these are."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever import SeverClassifier, SeverRegressor
from sever.strategies import Evidence, Result, Strategy

N = 60
ROWS = np.arange(N)
X = np.random.default_rng(0).normal(size=(N, 3))
Y = X @ [1, 2, 3] + np.random.default_rng(1).normal(size=N)
LABS = np.array(["north", "south", "west"])[ROWS % 3]


class Scripted(Strategy):
    """Removes the first rows, doubts the next, and gives the sources it saw as its evidence."""

    def __init__(self, n_removed=1, n_doubted=0):
        self.n_removed, self.n_doubted = n_removed, n_doubted

    def select(self, problem, contamination, rng, progress):
        rows = np.arange(problem.n_samples)
        kept = rows >= self.n_removed
        doubts = np.where(kept & (rows < self.n_removed + self.n_doubted), 0, -1)
        seen = {column.name: column.levels[column.codes].tolist() for column in problem.sources}
        found = kept, 1.0 * rows, np.where(kept, -1, 0), [Evidence("lone", "Out.", seen)], []
        doubted = [Evidence("lone", "Doubted.")] * bool(self.n_doubted)
        return Result(*found, "converged", review_groups=doubts, review_evidence=doubted)


class Curious(Ridge):
    def fit(self, X, y, source=None):
        self.source_ = source
        return super().fit(X, y)


def sources_seen(model):
    return model.evidence_[0].figures


@pytest.fixture(params=["memory", "dask"])
def place(request):
    """Puts an array or a frame where the back end takes it from."""
    if request.param == "memory":
        return lambda values: values
    da, dd = map(pytest.importorskip, ["dask.array", "dask.dataframe"])
    return lambda v: da.from_array(v, 25) if isinstance(v, np.ndarray) else dd.from_pandas(v, 3)


@pytest.mark.parametrize(
    "excluded", [np.isin(ROWS, [0, 30]), np.array([0, 30])], ids=["mask", "at"]
)
def test_excluded_rows_are_never_learned_from(place, excluded):
    model = SeverRegressor(Ridge(), strategy=Scripted())
    model.fit(place(X), np.where(ROWS == 30, 1e6, Y), excluded=place(excluded))
    kept = ~np.isin(ROWS, [0, 1, 30])
    assert_array_equal(model.inlier_mask_, kept)
    kinds = [model.evidence_[group].kind for group in model.outlier_groups_[~kept]]
    assert kinds == ["excluded", "lone", "excluded"]
    assert_allclose(model.estimator_.coef_, Ridge().fit(X[kept], Y[kept]).coef_)


def test_excluded_rows_count_towards_no_limit():
    model = SeverRegressor(strategy=Scripted(0, 40), contamination=0.1, strict=True)
    model.fit(X, Y, excluded=ROWS >= 40)
    assert np.flatnonzero(~model.inlier_mask_[:40]).tolist() == [36, 37, 38, 39]


def test_a_class_whose_rows_are_all_excluded_is_unknown(place):
    model = SeverClassifier(strategy=Scripted()).fit(place(X), LABS, excluded=LABS == "west")
    assert model.classes_.tolist() == ["north", "south"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"excluded": [3, 4], "trusted": [4]}, "Row 4 is both trusted and excluded"),
        ({"excluded": ROWS >= 0}, "Every row is excluded"),
        ({"excluded": [N]}, "excluded has positions outside 0 to 59"),
        ({"excluded": ROWS[1:] > 5}, "excluded must be 60 booleans"),
        ({"source": LABS[1:]}, "X has 60 rows and source has 59"),
        ({"source": [LABS, LABS]}, "for several columns, pass a frame"),
        ({"source": "lab"}, r"such as X\['lab'\]"),
    ],
)
def test_bad_arguments_are_named(place, given, words):
    with pytest.raises(ValueError, match=words):
        SeverRegressor().fit(place(X), Y, **given)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (LABS.tolist(), {None: LABS}),
        (pd.Series(LABS, index=ROWS[::-1], name="lab", dtype="category"), {"lab": LABS}),
        (pl.Series("lab", LABS), {"lab": LABS}),
        (pl.DataFrame({"lab": LABS, "day": ROWS // 7}), {"lab": LABS, "day": ROWS // 7}),
        (np.c_[ROWS % 2, ROWS // 7], {0: ROWS % 2, 1: ROWS // 7}),
        (["a", None, np.nan, " "] * 15, {None: ["a", "(none)", "(none)", "(none)"] * 15}),
    ],
    ids=["list", "series", "polars", "frame", "matrix", "missing"],
)
def test_the_strategy_sees_each_rows_sources(source, expected):
    model = SeverRegressor(strategy=Scripted()).fit(X, Y, source=source)
    assert sources_seen(model) == {k: list(map(str, v)) for k, v in expected.items()}


def test_sources_follow_the_rows_that_are_left(place):
    source = pd.DataFrame({"lab": LABS, "row": ROWS})
    model = SeverRegressor(strategy=Scripted())
    wild = np.where((ROWS == 9)[:, None], 1e100, X)
    model.fit(place(wild), Y, 1.0 * (ROWS != 5), excluded=[2], source=place(source))
    left = np.delete(ROWS, [2, 5, 9])
    assert sources_seen(model) == {"lab": LABS[left].tolist(), "row": list(map(str, left))}


def test_a_source_is_no_feature_and_is_not_kept():
    model = SeverRegressor(random_state=0).fit(X, Y, source=[f"agent {i % 3}" for i in ROWS])
    assert model.n_features_in_ == 3
    assert b"agent" not in pickle.dumps(model)


@pytest.mark.parametrize("routing", [False, True], ids=["plain", "routed"])
def test_cross_validation_splits_sources_and_excluded_rows(routing):
    with config_context(enable_metadata_routing=routing):
        model, params = (
            SeverRegressor(strategy=Scripted()),
            {"source": LABS, "excluded": ROWS == 59},
        )
        if routing:
            model.set_fit_request(source=True, excluded=True)
        found = cross_validate(model, X, Y, cv=KFold(2), params=params, return_estimator=True)
    late, early = found["estimator"]
    assert sources_seen(late) == {None: LABS[30:59].tolist()}
    assert sources_seen(early) == {None: LABS[:30].tolist()}


def test_a_pipeline_routes_a_source_under_another_name():
    with config_context(enable_metadata_routing=True):
        model = SeverRegressor(Ridge(), strategy=Scripted()).set_fit_request(source="lab")
        make_pipeline(StandardScaler(), model).fit(X, Y, lab=LABS)
    assert sources_seen(model) == {None: LABS.tolist()}


@pytest.mark.parametrize("request_", [None, True, False], ids=["plain", "requested", "declined"])
def test_a_learner_that_takes_a_source_gets_that_of_its_rows(request_):
    with config_context(enable_metadata_routing=request_ is not None):
        learner = Curious() if request_ is None else Curious().set_fit_request(source=request_)
        model = SeverRegressor(learner, strategy=Scripted()).fit(X, Y, source=LABS)
    assert sources_seen(model) == {None: LABS.tolist()}
    assert_array_equal(model.estimator_.source_, None if request_ is False else LABS[1:])


def test_screening_names_the_source_that_reads_high():
    model = SeverRegressor(strategy=Scripted()).fit(X, Y)
    source = pd.DataFrame({"lab": LABS, "shift": ROWS % 2})
    audit = model.screen(X, Y + 20 * (LABS == "west"), source, excluded=[0])
    assert_array_equal(audit.suspect, (LABS == "west") | (ROWS == 0))
    assert [one["name"] for one in audit.to_dict()["sources"] if one["stands_out"]] == ["west"]
    with pytest.raises(ValueError, match="source has 59"):
        model.screen(X, Y, LABS[1:])


def test_rows_for_review_are_learned_from_unless_strict(place):
    for strict, n_out in [(False, 2), (True, 7)]:
        model = SeverRegressor(Ridge(), strategy=Scripted(2, 5), strict=strict).fit(place(X), Y)
        assert_array_equal(model.inlier_mask_, n_out <= ROWS)
        assert_array_equal(model.review_mask_, (n_out <= ROWS) & (ROWS < 7))
        assert_array_equal(model.review_groups_ >= 0, model.review_mask_)
        assert [why.reason for why in model.evidence_ + model.review_evidence_] == [
            "Out.",
            "Doubted.",
        ]
        assert_allclose(model.estimator_.coef_, Ridge().fit(X[n_out:], Y[n_out:]).coef_)


def test_strict_takes_the_worst_first_and_leaves_the_rest_for_review():
    model = SeverRegressor(strategy=Scripted(2, 10), contamination=0.1, strict=True).fit(X, Y)
    assert np.flatnonzero(~model.inlier_mask_).tolist() == [0, 1, 8, 9, 10, 11]
    assert np.flatnonzero(model.review_mask_).tolist() == [2, 3, 4, 5, 6, 7]


def test_strict_leaves_a_class_half_of_its_rows():
    model = SeverClassifier(LogisticRegression(), strategy=Scripted(0, 10), strict=True)
    model.fit(X, ROWS < 10)
    assert np.flatnonzero(~model.inlier_mask_).tolist() == [5, 6, 7, 8, 9]
    assert np.flatnonzero(model.review_mask_).tolist() == [0, 1, 2, 3, 4]
