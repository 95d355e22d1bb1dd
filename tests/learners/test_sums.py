"""Fits from sums, against scikit-learn's own solvers run to high precision."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.linear_model import (
    Lasso,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegressor,
    Ridge,
)

from sever.gradients import Matrix
from sever.learners import describe
from sever.solvers import SumsLearner, _curvature, losses, obstacle

N = 240
EVERYTHING = np.ones(N, dtype=bool)
TIGHT = {"solver": "newton-cg", "tol": 1e-10}
# scikit-learn 1.10 replaces C by its inverse.
STRONG = {"alpha": 4.0} if hasattr(LogisticRegression(), "alpha") else {"C": 0.25}
CASES = [
    (Ridge(3.0, tol=1e-9), "number"),
    (Ridge(fit_intercept=False, tol=1e-9), "number"),
    (Ridge(tol=1e-9), "numbers"),
    (Ridge(tol=1e-9), "column"),
    (LinearRegression(tol=1e-9), "number"),
    (PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-10), "count"),
    (PoissonRegressor(alpha=0, fit_intercept=False, tol=1e-10), "count"),
    (LogisticRegression(**STRONG, **TIGHT), "two"),
    (LogisticRegression(C=np.inf, class_weight={"a": 3}, **TIGHT), "two"),
    (LogisticRegression(class_weight="balanced", **TIGHT), "three"),
    (LogisticRegression(fit_intercept=False, **TIGHT), "three"),
]


def make(target):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N, 5)) @ rng.standard_normal((5, 5)) + 1
    signal = (X - 1) @ rng.standard_normal((5, 3)) / 4 + [1, 0, 0]
    noisy = signal + rng.gumbel(size=(N, 3))
    return X, {
        "number": noisy[:, 0],
        "numbers": noisy,
        "column": noisy[:, :1],
        "count": rng.poisson(np.exp(signal[:, 0] / 2)),
        "two": np.array(list("ab"))[noisy[:, :2].argmax(axis=1)],
        "three": np.array(list("abc"))[noisy.argmax(axis=1)],
    }[target]


class Counting(Matrix):
    """Counts the passes over all the rows; a subset is a plain matrix."""

    def __init__(self, X):
        super().__init__(X)
        self.passes = Counter()

    def __getattribute__(self, name):
        if name in ("matmat", "rmatmat", "gram"):
            self.passes[name] += 1
        return super().__getattribute__(name)


@pytest.mark.parametrize("layout", ["dense", "sparse", "wide"])
@pytest.mark.parametrize(("learner", "target"), CASES, ids=str)
def test_each_subset_gets_the_learners_own_fit(learner, target, layout, monkeypatch):
    if layout == "wide":
        monkeypatch.setattr(_curvature, "NARROW", 0)
    X, y = make(target)
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.5, 2, N)
    sums = SumsLearner(learner, Matrix(sp.csr_array(X) if layout == "sparse" else X), y, weights)
    for share in (1, 0.95, 0.9, 0.5):
        mask = rng.random(N) < share
        fit = sums.fit(mask)
        model = fit.model
        expected = clone(learner).fit(X[mask], y[mask], sample_weight=weights[mask])
        assert np.shape(model.coef_) == np.shape(expected.coef_)
        assert np.shape(model.intercept_) == np.shape(expected.intercept_)
        assert_allclose(model.coef_, expected.coef_, atol=1e-5)
        method = "predict_proba" if is_classifier(learner) else "predict"
        assert_allclose(getattr(model, method)(X), getattr(expected, method)(X), atol=1e-5)

    on_kept = describe(expected, X[mask], y[mask], sample_weight=weights[mask])
    assert_allclose(fit.deltas[mask], on_kept.deltas, atol=1e-4)
    assert fit.penalty == pytest.approx(on_kept.penalty)


def test_a_ridge_refit_reads_all_the_rows_twice():
    X, y = make("number")
    features = Counting(X)
    sums = SumsLearner(Ridge(), features, y)
    sums.fit(EVERYTHING)
    features.passes.clear()
    sums.fit(np.arange(N) >= 10)
    assert features.passes == {"matmat": 1, "rmatmat": 1}


def test_several_classes_keep_their_hessian_for_longer():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 10))
    features = Counting(X)
    y = np.argmax(X[:, :4] + 0.2 * rng.standard_normal((2000, 4)), axis=1)
    SumsLearner(LogisticRegression(), features, y).fit(np.ones(2000, dtype=bool))
    assert features.passes["gram"] <= 2


def test_a_warm_start_saves_steps():
    X, y = make("three")
    sums = SumsLearner(LogisticRegression(), Matrix(X), y)
    cold = sums.fit(EVERYTHING).model.n_iter_
    assert sums.fit(np.arange(N) >= 3).model.n_iter_ < cold < 20


def test_a_fit_starts_from_the_nearest_recent_one():
    X, y = make("three")
    sums = SumsLearner(LogisticRegression(), Matrix(X), y)
    sums.fit(EVERYTHING)
    for n_out in (30, 60, 90):
        sums.fit(np.arange(N) >= n_out)
        assert sums.fit(EVERYTHING, rough=True).model.n_iter_ == 1


def test_the_log_loss_of_any_margin():
    margins = np.array([-1e300, -800, -41, -39, -1, 0, 1, 39, 800, 1e300])
    values, slopes = losses.logistic(margins, np.ones(10))
    assert_allclose(values, np.logaddexp(0, -margins), atol=1e-15)
    assert_allclose(slopes, -expit(-margins))


@pytest.mark.parametrize(("learner", "target"), [CASES[0], CASES[5], CASES[7]], ids=str)
def test_huge_rows_leave_no_trace_once_removed(learner, target):
    X, y = make(target)
    X[:3] *= 1e8
    sums = SumsLearner(clone(learner).set_params(max_iter=300), Matrix(X), y)
    sums.fit(EVERYTHING)
    expected = clone(learner).fit(X[3:], y[3:])
    assert_allclose(sums.fit(np.arange(N) >= 3).model.coef_, expected.coef_, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_and_repeated_columns_without_a_penalty(dtype):
    X, y = make("number")
    awkward = np.column_stack([X, X[:, 0], np.full(N, 0.1), np.zeros(N)]).astype(dtype)
    model = SumsLearner(LinearRegression(), Matrix(awkward), y, dtype=dtype).fit(EVERYTHING).model
    assert model.coef_.dtype == dtype
    assert_allclose(model.coef_[-2:], 0, atol=1e-12)
    assert_allclose(model.predict(awkward), LinearRegression().fit(X, y).predict(X), atol=1e-3)


def test_columns_in_any_units_and_far_from_zero():
    X, y = make("two")
    learner = LogisticRegression(C=np.inf, **TIGHT)
    moved = X * [1e-6, 1, 1e6, 1, 1] + [0, 1e7, 0, 0, 0]
    model = SumsLearner(clone(learner).set_params(tol=1e-5), Matrix(moved), y).fit(EVERYTHING).model
    assert_allclose(model.predict_proba(moved), learner.fit(X, y).predict_proba(X), atol=1e-5)


def test_separable_classes_and_constant_targets_converge():
    X, _ = make("number")
    y = X[:, 0] > 1
    separated = SumsLearner(LogisticRegression(C=np.inf), Matrix(X), y).fit(EVERYTHING).model
    assert separated.score(X, y) == 1
    for learner, level in [(Ridge(), 2.0), (PoissonRegressor(), 2.0), (PoissonRegressor(), 0.0)]:
        model = SumsLearner(learner, Matrix(X), np.full(N, level)).fit(EVERYTHING).model
        assert_allclose(model.predict(X), level, atol=1e-9)


def test_too_few_steps_are_reported():
    X, y = make("three")
    sums = SumsLearner(LogisticRegression(max_iter=2), Matrix(X), y)
    sums.fit(EVERYTHING)
    assert not sums.converged


def test_the_learner_judges_its_settings_and_targets():
    X, y = make("number")
    with pytest.raises(ValueError, match="'alpha' parameter"):
        SumsLearner(Ridge(-1), Matrix(X), y)
    with pytest.raises(ValueError, match="out of the valid range"):
        SumsLearner(PoissonRegressor(), Matrix(X), y)


@pytest.mark.parametrize(
    ("learner", "words"),
    [
        (Lasso(), "Lasso"),
        (LogisticRegressionCV(), "LogisticRegressionCV"),
        (Ridge(positive=True), "positive"),
        (Ridge([1.0, 2.0]), "each target"),
        (LogisticRegression(l1_ratio=0.5, solver="saga"), "L1"),
        (LogisticRegression(solver="liblinear"), "liblinear"),
    ],
)
def test_other_objectives_are_named(learner, words):
    assert words in obstacle(learner)
    assert not any(obstacle(supported) for supported, _ in CASES)


@pytest.mark.parametrize("columns", ["multiple", "one-hot", "nearly equal", "tiny units"])
def test_collinear_columns_get_the_shortest_solution(columns):
    X, y = make("number")
    more = {
        "multiple": 1000 * X[:, :1] + X[:, 1:2],
        "one-hot": np.eye(3)[np.digitize(np.arange(N), [5, 50])],
        "nearly equal": X[:, :1] + 1e-8 * y[:, None],
        "tiny units": 1e-9 * y[:, None],
    }[columns]
    X = np.hstack([X, more])
    sums = SumsLearner(LinearRegression(), Matrix(X), y)
    for mask in (EVERYTHING, np.arange(N) >= 5):
        model, expected = sums.fit(mask).model, LinearRegression().fit(X[mask], y[mask])
        assert_allclose(model.coef_, expected.coef_, atol=1e-7)
        assert_allclose(model.intercept_, expected.intercept_, atol=1e-7)


@pytest.mark.parametrize("narrow", [0, 100])
@pytest.mark.parametrize("usual", [0, 1])
@pytest.mark.parametrize(("learner", "target"), [CASES[0], CASES[5], CASES[7]], ids=str)
def test_a_column_of_removed_rows_is_forgotten(learner, target, usual, narrow, monkeypatch):
    monkeypatch.setattr(_curvature, "NARROW", narrow)
    X, y = make(target)
    marked = np.isin(np.arange(N), np.argsort(y)[-12:])
    X = np.column_stack([X, usual + marked])
    sums = SumsLearner(learner, Matrix(X), y)
    assert abs(sums.fit(EVERYTHING).model.coef_.ravel()[-1]) > 0.01
    expected = clone(learner).fit(X[~marked], y[~marked])
    assert_allclose(sums.fit(~marked).model.coef_, expected.coef_, atol=1e-5)
