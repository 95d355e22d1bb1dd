"""Leaves as features, and each library's own loss."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever import SeverClassifier, SeverRegressor, outlier_scores
from sever.learners import describe, family_of
from sever.learners._problem import EstimatorProblem
from sever.learners._registry import Rows
from sever.learners._training import Training


def booster(library, task, **settings):
    if library == "classic":
        return getattr(ensemble, f"GradientBoosting{task}")(n_estimators=5, **settings)
    if library == "histogram":
        return getattr(ensemble, f"HistGradientBoosting{task}")(max_iter=5, **settings)
    prefix, quiet = (
        ("LGBM", {"verbose": -1}) if library == "lightgbm" else ("XGB", {"max_depth": 3})
    )
    learner = getattr(pytest.importorskip(library), prefix + task)
    return learner(n_estimators=5, n_jobs=1, **quiet, **settings)


def regression(n=200):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 3))
    return X, np.exp(X[:, 0] / 2 + 0.2 * rng.standard_normal(n))


def dense(operator):
    return operator.matmat(np.eye(operator.shape[1]))


def assert_linear_in(features, outputs):
    exact = LinearRegression().fit(features, outputs).predict(features)
    np.testing.assert_allclose(exact, outputs, atol=1e-4)


LIBRARIES = ["classic", "histogram", "lightgbm", "xgboost"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_boosted_regressor_is_linear_in_its_features(library):
    X, y = regression()
    model = booster(library, "Regressor").fit(X, y)
    fit = describe(model, X, y)
    assert fit.kind == "leaves"
    assert fit.features.shape[1] < len(y) / 2
    np.testing.assert_allclose(fit.features.row_squares(), 1)
    assert_linear_in(dense(fit.features), model.predict(X))
    np.testing.assert_allclose(fit.deltas[:, 0], model.predict(X) - y)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_boosted_classifier_has_its_error_in_probability(library, n_classes):
    X, y = make_classification(300, 5, n_informative=3, n_classes=n_classes, random_state=0)
    model = booster(library, "Classifier").fit(X, y)
    fit = describe(model, X, y)
    errors = model.predict_proba(X) - np.eye(n_classes)[y]
    np.testing.assert_allclose(fit.deltas, errors[:, int(n_classes == 2) :], atol=1e-5)
    assert_linear_in(dense(fit.features), fit.logits[:, 1] - fit.logits[:, 0])


@pytest.mark.parametrize(
    ("library", "settings", "slope"),
    [
        ("classic", {"loss": "quantile", "alpha": 0.8}, lambda f, y: np.where(f > y, 0.2, -0.8)),
        ("classic", {"loss": "absolute_error"}, lambda f, y: np.sign(f - y)),
        ("histogram", {"loss": "gamma"}, lambda f, y: 1 - y / f),
        ("lightgbm", {"objective": "huber", "alpha": 0.3}, lambda f, y: np.clip(f - y, -0.3, 0.3)),
        ("lightgbm", {"objective": "tweedie"}, lambda f, y: (f - y) / np.sqrt(f)),
        ("xgboost", {"objective": "count:poisson"}, lambda f, y: f - y),
        ("xgboost", {"objective": "reg:absoluteerror"}, lambda f, y: np.sign(f - y)),
    ],
)
def test_a_booster_has_the_loss_that_it_was_given(library, settings, slope):
    X, y = regression()
    model = booster(library, "Regressor", **settings).fit(X[:150], y[:150])
    deltas = describe(model, X[150:], y[150:]).deltas[:, 0]
    np.testing.assert_allclose(deltas, slope(model.predict(X[150:]), y[150:]), atol=1e-6)


@pytest.mark.parametrize("library", LIBRARIES[1:])
def test_categories_and_gaps_reach_the_right_leaves(library):
    X, y = regression()
    frame = pd.DataFrame({"size": np.where(X[:, 0] > 1, np.nan, X[:, 0])})
    frame["shop"] = pd.Categorical(np.array(["a", "b", "c"])[np.arange(200) % 3])
    y = y + 2 * (frame["shop"] == "b").to_numpy()
    settings = {"enable_categorical": True} if library == "xgboost" else {}
    learner = booster(library, "Regressor", **settings)
    fit = EstimatorProblem(Training(learner, frame, y)).fit(np.arange(200) > 10)
    assert fit.kind == "leaves, out-of-fold"
    assert_linear_in(dense(fit.features), learner.fit(frame, y).predict(frame))


def test_optional_libraries_are_not_imported():
    code = "import sys, sever.learners; print({'lightgbm', 'xgboost', 'torch'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"


@pytest.mark.parametrize(
    "forest", [ensemble.RandomForestRegressor, ensemble.RandomForestClassifier]
)
def test_a_forest_judges_training_rows_out_of_bag_and_others_by_all_trees(forest):
    X, y = regression()
    learner = forest(30, oob_score=True, random_state=0)
    y = y > 1 if is_classifier(learner) else y
    mask = np.arange(200) % 7 > 0
    fit = EstimatorProblem(Training(learner, X, y)).fit(mask)
    assert fit.kind == "leaves, out-of-bag"
    if is_classifier(learner):
        outputs = np.exp(fit.logits) - 0.01
        unseen, removed = fit.model.oob_decision_function_, fit.model.predict_proba(X[~mask])
    else:
        outputs = fit.residuals[:, 0] + y
        unseen, removed = fit.model.oob_prediction_, fit.model.predict(X[~mask])
    np.testing.assert_allclose(outputs[mask], unseen, atol=1e-9)
    np.testing.assert_allclose(outputs[~mask], removed, atol=1e-9)


def test_a_fitted_forest_knows_its_training_rows_from_others():
    X, y = regression()
    y[0] += 20
    model = ensemble.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    np.testing.assert_allclose(describe(model, X, y).residuals[:, 0], model.oob_prediction_ - y)
    for other in (slice(None, None, -1), slice(50)):
        residuals = describe(model, X[other], y[other]).residuals[:, 0]
        np.testing.assert_allclose(residuals, model.predict(X[other]) - y[other], atol=1e-9)
    assert outlier_scores(model, X, y).argmax() == 0


def test_the_features_of_a_forest_do_not_widen_with_the_rows():
    X, y = regression(4000)
    model = ensemble.ExtraTreesRegressor(3, random_state=0).fit(X, y)
    assert describe(model, X, y).features.shape[1] < 3 * 200


def targets(kind, n=400):
    X, y = regression(n)
    kinds = {"number": y, "share": y / (1 + y), "two": y > 1.5, "three": np.digitize(y, [0.6, 1.5])}
    return X, kinds[kind] * 1


@pytest.mark.parametrize(
    ("library", "kind", "settings"),
    [
        ("lightgbm", "number", {}),
        ("lightgbm", "number", {"reg_sqrt": True}),
        ("lightgbm", "number", {"objective": "fair", "fair_c": 0.5}),
        ("lightgbm", "number", {"objective": "poisson"}),
        ("lightgbm", "share", {"objective": "xentropy"}),
        ("lightgbm", "two", {"is_unbalance": True}),
        ("lightgbm", "two", {"unbalance": True, "class_weight": {0: 2, 1: 1}}),
        ("lightgbm", "two", {"scale_pos_weight": 3}),
        ("lightgbm", "three", {"class_weight": "balanced", "is_unbalance": True}),
        ("lightgbm", "three", {"objective": "ova", "is_unbalance": True}),
        ("xgboost", "number", {}),
        ("xgboost", "number", {"objective": "reg:pseudohubererror", "huber_slope": 0.5}),
        ("xgboost", "number", {"objective": "reg:gamma"}),
        ("xgboost", "share", {"objective": "reg:logistic"}),
        ("xgboost", "two", {"objective": "binary:logitraw", "scale_pos_weight": 3}),
        ("xgboost", "two", {"objective": "binary:hinge"}),
        ("xgboost", "three", {}),
    ],
    ids=str,
)
def test_gradients_with_an_offset_are_the_librarys_own(library, kind, settings):
    """Under a huge L2 penalty, a leaf's value is minus its rows' gradients over the penalty."""
    X, y = targets(kind)
    penalty, is_light = 1e7, library == "lightgbm"
    offset = np.random.default_rng(1).uniform(-0.5, 0.5, (400, 3) if kind == "three" else 400)
    offset += X if kind == "three" else X[:, 1]
    learner = booster(
        library, "Classifier" if kind in ("two", "three") else "Regressor", **settings
    )
    learner.set_params(n_estimators=1, learning_rate=1, reg_lambda=penalty)
    model = learner.fit(X, y, **{"init_score" if is_light else "base_margin": offset})
    if is_light:
        leaves, values = model.predict(X, pred_leaf=True), model.predict(X, raw_score=True)
    else:
        leaves, values = (
            model.apply(X),
            model.predict(X, output_margin=True, base_margin=0 * offset),
        )
    rows = Rows(X, y, y, np.ones(400), offset=offset.reshape(400, -1))
    deltas = family_of(model).adapter(model, rows).deltas
    leaves, values = leaves.reshape(400, -1).astype(int), values.reshape(400, -1)
    for leaf, value, delta in zip(leaves.T, values.T, deltas.T, strict=True):
        np.testing.assert_allclose(np.bincount(leaf, delta)[leaf], -penalty * value, atol=0.02)


@pytest.mark.parametrize(
    "settings", [{"boosting_type": "rf", "colsample_bytree": 0.7}, {"sigmoid": 2}], ids=str
)
def test_lightgbms_logits_give_its_probabilities(settings):
    X, y = targets("two")
    model = booster("lightgbm", "Classifier", **settings).fit(X, y)
    np.testing.assert_allclose(softmax(describe(model, X, y).logits, 1), model.predict_proba(X))


@pytest.mark.parametrize(
    ("library", "name"), [("lightgbm", "init_score"), ("xgboost", "base_margin")]
)
def test_offsets_follow_their_rows_into_the_folds(library, name):
    X, y = regression()
    offset = 1e6 * (np.arange(200) % 20 == 3)
    learner = make_pipeline(StandardScaler(), booster(library, "Regressor", learning_rate=0.5))
    model = SeverRegressor(learner, random_state=0)
    y[0] += 20
    model.fit(X, y + offset, **{f"{learner.steps[-1][0]}__{name}": offset})
    assert model.inlier_mask_[offset > 0].all()
    assert not model.inlier_mask_[0]


def test_offsets_that_cannot_follow_their_rows_are_refused():
    X, y = targets("three")
    with pytest.raises(ValueError, match="a column for each"):
        SeverClassifier(booster("lightgbm", "Classifier")).fit(X, y, init_score=np.zeros(1200))


def test_an_offset_that_cannot_be_added_is_named():
    class Shifted(Ridge):
        def fit(self, X, y, init_score):
            return super().fit(X, y - init_score)

    X, y = regression()
    with pytest.warns(UserWarning, match="cannot add an offset"):
        EstimatorProblem(Training(Shifted(), X, y, {"init_score": y / 2}))
