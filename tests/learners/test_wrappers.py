"""Learners inside pipelines, target transforms and searches, and learners that users register."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LassoCV, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, PredefinedSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler, TargetEncoder

from sever import SeverRegressor, outlier_scores
from sever.learners import Training, _registry, describe, problem_of, register
from sever.problem import Fit

PAPER = {"strategy": "paper", "contamination": 0.05, "random_state": 0}


def data(n=100):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 3))
    y = X @ [1.0, -1.0, 0.5] + 0.1 * rng.standard_normal(n)
    y[:4] += 6
    return X, y, rng.uniform(0.5, 2, n)


def test_nested_wrappers_remove_what_the_bare_learner_would():
    X, y, weights = data()
    inner = make_pipeline(PolynomialFeatures(2), GridSearchCV(Ridge(), {"alpha": [3.0]}, cv=2))
    learner = TransformedTargetRegressor(
        Pipeline([("scale", StandardScaler()), ("skip", "passthrough"), ("inner", inner)]),
        func=np.log,
        inverse_func=np.exp,
    )
    nested = SeverRegressor(learner, **PAPER).fit(X, np.exp(y), weights)
    features = PolynomialFeatures(2).fit_transform(StandardScaler().fit_transform(X))
    bare = SeverRegressor(Ridge(3.0), **PAPER).fit(features, y, weights)
    np.testing.assert_array_equal(nested.inlier_mask_, bare.inlier_mask_)
    assert nested.gradient_kind_ == "exact"

    kept = nested.inlier_mask_
    params = {"inner__gridsearchcv__sample_weight": weights[kept]}
    refit = clone(learner).fit(X[kept], np.exp(y[kept]), **params)
    np.testing.assert_allclose(nested.predict(X), refit.predict(X))
    np.testing.assert_allclose(
        outlier_scores(learner.fit(X, np.exp(y)), X, np.exp(y)),
        outlier_scores(Ridge(3.0).fit(features, y), features, y),
        atol=1e-6,
    )


def test_a_search_runs_once_for_the_rounds_and_once_for_the_final_fit():
    sizes = []

    class Counted(GridSearchCV):
        def fit(self, X, y, **params):
            sizes.append(len(params["groups"]))
            return super().fit(X, y, **params)

    X, y, _ = data()
    search = Counted(Ridge(), {"alpha": [0.1, 10.0]}, cv=GroupKFold(2))
    model = SeverRegressor(search, **PAPER).fit(X, y, groups=np.arange(100) % 5)
    assert sizes == [100, model.inlier_mask_.sum()]
    assert model.estimator_.best_params_ == {"alpha": 0.1}


def test_routed_weights_reach_the_learner_in_every_round():
    X, y, weights = data()
    expected = SeverRegressor(Ridge(3.0), **PAPER).fit(X, y, weights)
    with config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        learner = TransformedTargetRegressor(GridSearchCV(ridge, {"alpha": [3.0]}, cv=2))
        routed = SeverRegressor(learner, **PAPER).fit(X, y, weights)
    np.testing.assert_allclose(routed.outlier_scores_, expected.outlier_scores_)


@pytest.mark.parametrize("form", [PredefinedSplit, lambda f: list(PredefinedSplit(f).split())])
def test_splits_given_by_position_follow_their_rows(form):
    X, y, _ = data()
    folds = np.random.default_rng(1).integers(3, size=100)
    model = SeverRegressor(LassoCV(alphas=3, cv=form(folds)), **PAPER).fit(X, y)
    kept = model.inlier_mask_
    expected = LassoCV(alphas=3, cv=PredefinedSplit(folds[kept])).fit(X[kept], y[kept])
    np.testing.assert_allclose(model.estimator_.mse_path_, expected.mse_path_)


@pytest.mark.parametrize("routed", [False, True])
def test_a_target_encoder_keeps_each_rows_target_out_of_its_features(routed):
    X, y, weights = data()
    X = np.column_stack([X, np.arange(100) // 3])
    with config_context(enable_metadata_routing=routed):
        scaler, ridge = StandardScaler(), Ridge()
        if routed:
            scaler.set_fit_request(sample_weight=True)
            ridge.set_fit_request(sample_weight=True)
        encoder = TargetEncoder(cv=GroupKFold(5) if routed else KFold(5))
        columns = make_column_transformer((encoder, [3]), remainder="passthrough")
        pipeline = make_pipeline(columns, scaler, ridge)
        names = ["standardscaler__sample_weight", "ridge__sample_weight"]
        params = dict.fromkeys(["sample_weight"] if routed else names, weights)
        groups = {"groups": np.arange(100) % 5} if routed else {}
        problem = problem_of(
            Training(pipeline, X, y, params | groups), weights, np.zeros(100, dtype=bool)
        )
        residuals = problem.fit(np.ones(100, dtype=bool)).residuals[:, 0]
        encoded = columns.fit_transform(X, y, **groups)
    features = StandardScaler().fit_transform(encoded, sample_weight=weights)
    np.testing.assert_allclose(residuals, Ridge().fit(features, y, weights).predict(features) - y)


def test_a_search_without_a_refit_is_refused():
    search = GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=KFold(2), refit=False)
    with pytest.raises(ValueError, match="refit=True"):
        SeverRegressor(search, **PAPER).fit(*data())


def test_scores_see_through_frozen_and_hardened_models_in_a_pipeline():
    X, y, _ = data()
    pipeline = make_pipeline(StandardScaler(), SeverRegressor(Ridge(), **PAPER)).fit(X, y)
    np.testing.assert_allclose(
        outlier_scores(FrozenEstimator(pipeline), X, y),
        outlier_scores(pipeline[-1].estimator_, pipeline[0].transform(X), y),
    )


def test_a_subclass_that_predicts_otherwise_does_not_inherit_exact_gradients():
    class Renamed(Ridge):
        pass

    class Clipped(Ridge):
        def predict(self, X):
            return np.maximum(super().predict(X), 0)

    X, y, _ = data()
    assert describe(Renamed().fit(X, y), X, y).kind == "exact"
    model = Clipped().fit(X, y)
    fit = describe(model, X, y)
    assert fit.kind == "fallback"
    np.testing.assert_allclose(fit.residuals[:, 0], model.predict(X) - y)


class LeastSquares(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.w_ = np.linalg.lstsq(X, y)[0]
        return self

    def predict(self, X):
        return X @ self.w_


def least_squares(model, X, y):
    return Fit.from_deltas(model, X, model.predict(X) - y, intercept=False, kind="mine")


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    monkeypatch.setattr(_registry, "_FAMILIES", dict(_registry._FAMILIES))


def test_a_registered_learner_is_hardened_like_a_known_one():
    X, y, _ = data()
    register(LeastSquares)(least_squares)
    mine = SeverRegressor(LeastSquares(), **PAPER).fit(X, y)
    known = SeverRegressor(Ridge(1e-9, fit_intercept=False), **PAPER).fit(X, y)
    assert mine.gradient_kind_ == "mine"
    np.testing.assert_array_equal(mine.inlier_mask_, known.inlier_mask_)


def test_a_registration_by_name_replaces_a_built_in_one_and_can_ask_for_folds():
    register("sklearn.Ridge", memorizes=True)(least_squares)
    assert SeverRegressor(Ridge(), **PAPER).fit(*data()).gradient_kind_ == "mine, out-of-fold"


@pytest.mark.parametrize(
    ("adapter", "error", "message"),
    [
        (lambda model, X, y: X, TypeError, "must return a sever.problem.Fit"),
        (lambda model, X, y: least_squares(model, X[:5], y[:5]), ValueError, "for 5 rows"),
    ],
)
def test_a_faulty_adapter_is_named(adapter, error, message):
    register(LeastSquares)(adapter)
    with pytest.raises(error, match=message):
        SeverRegressor(LeastSquares(), **PAPER).fit(*data()[:2])


def test_register_needs_classes():
    with pytest.raises(TypeError, match="classes"):
        register(least_squares)
