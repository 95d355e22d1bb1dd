"""The estimators on Dask's local scheduler, against the same estimators in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from sever import SeverClassifier, SeverRegressor

dask = pytest.importorskip("dask")

import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402

PAPER = {"strategy": "paper", "contamination": 0.05, "random_state": 0}
CHUNKS = ((40, 0, 1, 559), -1)
# Sever's solver ends closer to the minimum than scikit-learn's does at its default tolerance.
LOGISTIC = LogisticRegression(tol=1e-8, max_iter=1000)
POISSON = PoissonRegressor(alpha=0.01, tol=1e-8, max_iter=1000)


def sever(learner, target, **settings):
    face = SeverClassifier if target in ("two", "three") else SeverRegressor
    return face(learner, **(settings or PAPER))


def same_as_in_memory(model, X, y, lazy=None, atol=1e-5, **per_row):
    expected = clone(model).fit(X, y, **per_row)
    model.fit(da.from_array(X, chunks=CHUNKS) if lazy is None else lazy, y, **per_row)
    assert_array_equal(model.inlier_mask_, expected.inlier_mask_)
    assert_array_equal(model.outlier_groups_, expected.outlier_groups_)
    assert_array_equal(model.review_groups_, expected.review_groups_)
    assert type(model.estimator_) is type(expected.estimator_)
    method = "predict_proba" if is_classifier(model) else "predict"
    kept = X[model.inlier_mask_]
    assert_allclose(getattr(model, method)(kept), getattr(expected, method)(kept), atol=atol)
    return model, expected


@pytest.mark.parametrize(
    ("learner", "target"),
    [
        (Ridge(), "number"),
        (LinearRegression(), "numbers"),
        (None, "number"),
        (POISSON, "count"),
        (LOGISTIC, "two"),
        (make_pipeline(StandardScaler(), clone(LOGISTIC).set_params(C=0.1)), "three"),
    ],
    ids=["ridge", "multi-target", "default", "poisson", "logistic", "multiclass"],
)
def test_the_papers_filter_removes_the_same_rows(make, learner, target):
    model, expected = same_as_in_memory(sever(learner, target), *make(target))
    assert not model.inlier_mask_.all()
    assert_allclose(model.outlier_scores_, expected.outlier_scores_, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("learner", "target"),
    [(None, "number"), (POISSON, "count"), (LOGISTIC, "three")],
    ids=["default", "poisson", "multiclass"],
)
def test_the_default_strategy_removes_the_same_rows(make, learner, target):
    X, y = make(target)
    lazy = da.from_array(X, chunks=((40, 560), -1))
    model, _ = same_as_in_memory(sever(learner, target, random_state=0), X, y, lazy)
    assert not model.inlier_mask_[:30].any()


def test_rows_beyond_the_sample_are_judged_on_the_workers(make, monkeypatch):
    monkeypatch.setattr("sever.strategies.adaptive._space._SAMPLE", 300)
    monkeypatch.setattr("sever.dask._blocks._GATHER_ENTRIES", 100)
    X, y = make("number")
    model, expected = same_as_in_memory(SeverRegressor(random_state=0), X, y, da.from_array(X, 300))
    assert not model.inlier_mask_[:30].any()
    assert_allclose(model.outlier_scores_, expected.outlier_scores_, atol=1e-6)


def test_the_default_classifier(make):
    same_as_in_memory(sever(None, "two"), *make("two"), atol=2e-3)


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 3}])
def test_weights_class_weights_and_trusted_rows(make, class_weight):
    X, y = make("three")
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weights[1:40] = 0
    learner = clone(LOGISTIC).set_params(class_weight=class_weight)
    model = sever(make_pipeline(StandardScaler(), learner), "three")
    same_as_in_memory(model, X, y, sample_weight=weights, trusted=np.arange(100))
    assert model.inlier_mask_[:100].all()


def test_routed_weights_reach_the_steps_that_asked(make):
    X, y = make("number")
    weights = np.where(X[:, 0] > 1, 5.0, 1.0)
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        learner = make_pipeline(scaler, Ridge(100).set_fit_request(sample_weight=False))
        same_as_in_memory(sever(learner, "number"), X, y, sample_weight=weights)
        same_as_in_memory(sever(None, "number"), X, y, sample_weight=weights)


def test_extreme_values_that_fill_a_block_are_screened(make):
    X, y = make("number")
    X[:40, 2], X[77, 4], y[90] = 1e150, -1e12, 1e100
    model, _ = same_as_in_memory(sever(None, "number", **PAPER | {"contamination": 0.1}), X, y)
    assert model.history_[0].n_removed == 42


def test_sparse_blocks(make):
    X, y = make("number")
    X[X < 1] = 0
    X[50, 0] = 1e150
    lazy = da.from_array(X, chunks=CHUNKS).map_blocks(sp.csr_array)
    model = sever(make_pipeline(StandardScaler(with_mean=False), Ridge(tol=1e-10)), "number")
    same_as_in_memory(model, sp.csr_array(X), y, lazy)
    assert not model.inlier_mask_[50]
    assert not sever(None, "number").fit(lazy, y).estimator_[0].with_mean


def test_the_scaler_is_the_one_that_the_kept_rows_give(make):
    X, y = make("number")
    X[:, 0], X[:, 1] = 0.1, X[:, 1] + 1e9
    lazy = da.from_array(X, chunks=(250, 4))
    model, expected = same_as_in_memory(sever(None, "number"), X, y, lazy)
    for name in ("mean_", "scale_", "n_samples_seen_"):
        found, wanted = (getattr(m.estimator_[0], name) for m in (model, expected))
        assert_allclose(found, wanted, rtol=1e-6)


def test_far_rows_do_not_leave_their_column_flattened(make):
    X, y = make("number")
    X[-12:, 0] = np.linspace(3000, 3300, 12)
    model, _ = same_as_in_memory(SeverRegressor(random_state=0), X, y)
    assert not model.inlier_mask_[-12:].any()
    assert_allclose(model.outlier_scores_, clone(model).fit(X, y).outlier_scores_, atol=1e-6)


def test_float32_stays_float32(make):
    X, y = make("number")
    model, _ = same_as_in_memory(sever(Ridge(), "number"), X.astype(np.float32), y, atol=1e-3)
    assert model.estimator_.coef_.dtype == np.float32


@pytest.mark.parametrize("scaled", [False, True])
def test_a_filtered_parquet_table_with_every_argument_from_its_columns(make, tmp_path, scaled):
    X, y = make("two")
    frame = pd.DataFrame(X, columns=list("uvwxyz")).assign(label=y, weight=1.5, sure=X[:, 0] > 1.8)
    frame = frame.assign(u=frame.u > 1, v=(3 * frame.v).round().astype("Int64"))
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    lazy, frame, names = lazy[lazy.w > 0], frame[frame.w > 0], list("uvwxyz")
    steps = StandardScaler().set_output(transform="pandas"), LOGISTIC
    model = sever(make_pipeline(*steps) if scaled else LOGISTIC, "two")

    expected = clone(model).fit(frame[names], frame.label, frame.weight, trusted=frame.sure)
    model.fit(lazy[names], lazy.label, lazy.weight, trusted=lazy.sure)
    assert_array_equal(model.inlier_mask_, expected.inlier_mask_)
    assert list(model.feature_names_in_) == list(model.estimator_.feature_names_in_) == names
    assert_array_equal(model.predict(lazy[names]).compute(), expected.predict(frame[names]))
    assert model.score(lazy[names], lazy.label) == expected.score(frame[names], frame.label)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(lazy[names[::-1]])


@pytest.mark.parametrize("n_towns", [3, 40], ids=["dense", "sparse"])
def test_a_column_transformer_for_categories_and_gaps(make, n_towns):
    X, y = make("number")
    towns = [f"town {i}" for i in range(n_towns)]
    frame = pd.DataFrame(X, columns=list("uvwxyz")).assign(town=np.resize(towns, 600), key=1.0)
    frame.loc[100:300:7, "u"], frame.loc[:150, "v"], frame.loc[400, "w"] = np.nan, np.nan, 1e100
    frame.loc[500, "key"] = 1e100  # no step reads it
    features = make_column_transformer(
        (make_pipeline(StandardScaler(), SimpleImputer(add_indicator=True)), list("uvwxy")),
        ("passthrough", ["z"]),
        (OneHotEncoder(categories=[towns]), ["town"]),
    )
    learner = TransformedTargetRegressor(Ridge(tol=1e-10), func=np.arcsinh, inverse_func=np.sinh)
    model, lazy = sever(make_pipeline(features, learner), "number"), dd.from_pandas(frame, 4)
    model, expected = same_as_in_memory(model, frame, y, lazy)
    assert model.inlier_mask_[[400, 500]].tolist() == [False, True]
    scalers = (m.estimator_[0].transformers_[0][1][0] for m in (model, expected))
    assert_allclose(*(scaler.n_samples_seen_ for scaler in scalers))
    with pytest.raises(ValueError, match=r"NaN or infinity in columns \['passthrough__z'\]"):
        model.fit(lazy.assign(z=lazy.u), y)


@pytest.mark.parametrize("branch", [OneHotEncoder(), SimpleImputer(strategy="median")])
def test_a_transformer_that_needs_more_than_moments_is_refused(branch):
    learner = make_pipeline(make_column_transformer((branch, ["u"])), Ridge())
    with pytest.raises(TypeError, match=r"cannot be fitted on Dask.*given its categories"):
        SeverRegressor(learner).fit(dd.from_dict({"u": [1, 2]}, 1), [1, 2])


def test_predictions_are_lazy_and_the_model_holds_nothing_of_dask(make):
    X, y = make("three")
    lazy = da.from_array(X, chunks=CHUNKS)
    saved = pickle.dumps(sever(None, "three").fit(lazy, da.from_array(y, chunks=77)))
    assert b"dask" not in saved
    model = pickle.loads(saved)
    assert_array_equal(model.predict(lazy), model.predict(X))
    for method in (model.predict_proba, model.predict_log_proba, model.decision_function):
        result = method(lazy)
        assert isinstance(result, da.Array)
        assert result.shape == (600, 3)
        assert_allclose(result.compute(), method(X))


def test_a_model_fitted_in_memory_predicts_on_dask():
    text = pd.Series(["good fine", "bad awful", "fine", "awful"] * 10)
    model = sever(make_pipeline(CountVectorizer(), LOGISTIC), "two").fit(text, [1, 0] * 20)
    assert model.predict(dd.from_pandas(text, npartitions=3)).compute().tolist() == [1, 0] * 20


@pytest.mark.parametrize(
    ("learner", "words"),
    [
        (RandomForestRegressor(), "RandomForestRegressor cannot be fitted on Dask.*Use Ridge"),
        (Ridge(positive=True), "Ridge with positive=True cannot"),
        (make_pipeline(MinMaxScaler(), Ridge()), "pipeline of MinMaxScaler, Ridge cannot"),
    ],
)
def test_other_learners_are_refused_before_any_row_is_read(learner, words):
    X = da.from_delayed(dask.delayed(pytest.fail)("read"), (20, 2), float)
    with pytest.raises(TypeError, match=words):
        SeverRegressor(learner).fit(X, np.zeros(20))


def test_bad_input_is_named(make):
    X, y = make("number")
    lazy, model = da.from_array(X, chunks=CHUNKS), sever(None, "number")
    frame = pd.DataFrame(X, columns=list("uvwxyz"))
    gap = frame.assign(w=frame.w.mask(frame.index == 500))
    for table, target, words in [
        (dd.from_pandas(gap, 2), y, r"NaN or infinity in columns \['w'\]"),
        (dd.from_pandas(frame.assign(town="Oslo"), 2), y, r"numbers only.*\['town'\]"),
        (lazy, y[1:], "X has 600 rows and y has 599"),
        (lazy, da.where(lazy[:, 0] > 2, np.nan, 1), "y contains NaN"),
        (lazy[:, 0], y, "1 dimension"),
        (lazy[:0], y[:0], "X is empty"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.fit(table, target)
    with pytest.raises(ValueError, match="one class only"):
        sever(None, "two").fit(lazy, np.ones(600))
    with pytest.raises(TypeError, match=r"only sample_weight; got \['groups'\]"):
        model.fit(lazy, y, groups=y)
    with pytest.raises(TypeError, match="Dask array or DataFrame"):
        model.fit(dask.delayed(X), y)


def test_an_audit_asks_for_rows_in_memory(make):
    X, y = make("number")
    lazy = da.from_array(X, chunks=CHUNKS)
    model = sever(None, "number").fit(lazy, y)
    for method in (model.audit, model.screen):
        for table in (lazy, dd.from_dask_array(lazy)):
            with pytest.raises(TypeError, match="take rows in memory"):
                method(table, y)
    assert_array_equal(model.audit(X, y).to_frame()["suspect"], ~model.inlier_mask_)
