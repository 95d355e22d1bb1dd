"""What must hold for any data, under the default strategy and the paper's."""

import warnings
from itertools import count

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever import SeverClassifier, SeverRegressor
from sever.scores import spectral
from sever.strategies import PaperFilter, SeverWarning

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::sever.strategies.SeverWarning"
)


@pytest.fixture(params=range(6))
def drawn(request, settings):
    """A model, rows and weights of a random size, with a random share planted."""
    rng = np.random.default_rng(request.param)
    n, d, n_classes = rng.integers(60, 300), rng.integers(2, 12), [0, 2, 4][request.param % 3]
    X = rng.standard_t(6, (n, d)) * (rng.random((n, d)) < 0.8)
    signal = X @ rng.standard_normal((d, 4)) + 0.3 * rng.standard_normal((n, 4))
    y = signal[:, :n_classes].argmax(axis=1) if n_classes else signal[:, 0]
    bad = rng.choice(n, int(rng.uniform(0.04, 0.15) * n), replace=False)
    if request.param % 2:
        X[bad] = 3 * X[bad[0]] + 0.1 * X[bad]
    y[bad] = (y[bad[0]] + 1) % n_classes if n_classes else y[bad[0]] + 30
    if n_classes:
        model = SeverClassifier(LogisticRegression(solver="newton-cholesky", tol=1e-10))
    else:
        model = SeverRegressor(Ridge(tol=1e-12))
    return model.set_params(random_state=0, **settings), X, y, rng.uniform(0.5, 2, n)


def assert_same(model, expected, rows=slice(None)):
    assert_array_equal(model.inlier_mask_[rows], expected.inlier_mask_)
    assert_array_equal(model.outlier_groups_[rows], expected.outlier_groups_)
    assert_allclose(model.outlier_scores_[rows], expected.outlier_scores_, rtol=1e-4, atol=1e-5)
    assert_allclose(model.estimator_.coef_, expected.estimator_.coef_, atol=1e-6)


def test_a_seed_fixes_the_result_and_no_global_state_is_used(drawn):
    model, X, y, weights = drawn
    before = np.random.get_bit_generator().state["state"]
    first, second = (clone(model).fit(X, y, weights) for _ in range(2))
    assert_array_equal(first.outlier_scores_, second.outlier_scores_)
    assert_same(first, second)
    np.testing.assert_equal(np.random.get_bit_generator().state["state"], before)


def test_sparse_equals_dense(drawn):
    model, X, y, weights = drawn
    assert_same(clone(model).fit(sp.csc_matrix(X), y, weights), model.fit(X, y, weights))


def test_row_order_does_not_matter(drawn):
    model, X, y, weights = drawn
    order = np.random.default_rng(0).permutation(len(y))
    assert_same(
        clone(model).fit(X, y, weights), model.fit(X[order], y[order], weights[order]), order
    )


def test_a_row_of_weight_zero_is_absent(drawn):
    model, X, y, weights = drawn
    present = np.arange(len(y)) % 7 > 0
    X[0] = 1e150
    found = clone(model).fit(X, y, weights * present)
    assert_same(found, model.fit(X[present], y[present], weights[present]), present)
    assert found.inlier_mask_[~present].all()
    assert not found.outlier_scores_[~present].any()


def test_the_model_is_a_plain_fit_on_the_kept_rows(drawn):
    model, X, y, weights = drawn
    kept = model.fit(X, y, weights).inlier_mask_
    plain = clone(model.estimator).fit(X[kept], y[kept], weights[kept])
    assert_array_equal(model.estimator_.coef_, plain.coef_)
    assert_array_equal(model.estimator_.intercept_, plain.intercept_)


def test_trusted_rows_stay_even_if_they_look_worst(drawn):
    model, X, y, _ = drawn
    X[0, 0] = 1e150
    worst = np.argsort(-model.fit(X, y).outlier_scores_)[1:9:2]
    assert model.fit(X, y, trusted=worst).inlier_mask_[worst].all()
    assert model.fit(X[1:], y[1:], trusted=np.ones(len(y) - 1, dtype=bool)).inlier_mask_.all()


def test_inputs_are_unchanged_even_by_a_learner_that_may_overwrite_them(drawn):
    model, X, y, weights = drawn
    given = X, y, weights, np.arange(len(y)) < 3
    copies = [values.copy() for values in given]
    model.set_params(estimator=make_pipeline(StandardScaler(copy=False), model.estimator))
    model.fit(*given[:3], trusted=given[3])
    np.testing.assert_equal(given, copies)


@pytest.mark.parametrize("contamination", [0.001, 0.02, "auto"])
def test_the_default_never_passes_its_cap(case, contamination):
    X, y = case.X, case.y
    X[20:24, 1] = 1e150
    if contamination == "auto":
        y[-100:] = (y[-100:] + 1) % (y.max() + 1) if is_classifier(case.learner) else 1e3
    model = case.model(contamination=contamination).set_params(estimator=None).fit(X, y)
    assert (~model.inlier_mask_).sum() <= 300 * (0.25 if contamination == "auto" else contamination)


def test_reaching_the_cap_is_said(regression):
    with pytest.warns(SeverWarning, match="raise `contamination`"):
        model = regression.model(contamination=0.02).fit(regression.X, regression.y)
    assert model.termination_condition_ == "cap"
    assert (~model.inlier_mask_[regression.planted]).sum() == 6


@pytest.mark.parametrize(
    "strategy", ["adaptive", PaperFilter(score=spectral, center=False)], ids=["default", "paper"]
)
def test_constant_columns_change_nothing(case, strategy):
    model = case.model(strategy=strategy, contamination=0.06).set_params(estimator=None)
    padded = np.column_stack([case.X, np.zeros(300), np.full(300, 0.1), np.full(300, 1e9)])
    expected = clone(model).fit(case.X, case.y).inlier_mask_
    assert_array_equal(model.fit(padded, case.y).inlier_mask_, expected)


@pytest.mark.parametrize("value", [0.0, 0.1, 1e12])
def test_a_constant_target_removes_nothing(regression, settings, value):
    model = regression.model(**settings).fit(regression.X, np.full(300, value))
    assert model.inlier_mask_.all()
    assert_allclose(model.predict(regression.X), value)


def test_features_that_are_all_constant(case, settings):
    model = case.model(**settings).fit(np.ones((300, 2)), case.y)
    assert np.isfinite(model.outlier_scores_).all()
    assert model.inlier_mask_.mean() > 0.8


def test_honest_rows_are_not_suspect_for_being_repeated(case):
    X, y = (np.repeat(values[15:135], 5, axis=0) for values in (case.X, case.y))
    assert case.model().fit(X, y).inlier_mask_.mean() > 0.97


@pytest.mark.parametrize("size", [1, 3])
def test_a_tiny_class_stays_whole(classification, settings, size):
    X, y = classification.X, classification.y
    y[20 : 20 + size], X[20, 0] = 7, 1e6
    model = classification.model(**settings).set_params(estimator=None).fit(X, y)
    assert model.inlier_mask_[y == 7].all()
    assert all(model.inlier_mask_[y == label].mean() >= 0.5 for label in range(3))


def test_a_class_at_its_floor_is_named_once(classification):
    X, y = classification.X, np.array(["a", "b", "c"])[classification.y]
    y[20:24] = "r"
    with pytest.warns(SeverWarning, match="Class .*'r' would have been left") as caught:
        classification.model(strategy="paper", contamination=0.05).fit(X, y)
    assert len(caught) == 1


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, pd.DataFrame])
def test_a_row_of_1e150_is_as_good_as_absent(case, settings, storage):
    X, y = case.X, case.y
    X[-1] = 1e150
    model = case.model(**settings).fit(storage(X), y)
    assert not model.inlier_mask_[-1]
    assert model.outlier_scores_.argmax() == 299
    assert_same(model, clone(model).fit(storage(X[:-1]), y[:-1]), slice(-1))


def test_a_target_of_1e150_is_as_good_as_absent(regression, settings):
    X, y = regression.X, regression.y
    y[-1] = -1e150
    model = regression.model(**settings).fit(X, y)
    assert_same(model, clone(model).fit(X[:-1], y[:-1]), slice(-1))


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, bool])
def test_whole_numbers_equal_their_floats(case, settings, dtype):
    X = np.clip(25 * case.X + 40, 0, 255).astype(dtype)
    model = case.model(**settings)
    assert_same(clone(model).fit(X, case.y), model.fit(X.astype(float), case.y))


def test_rows_go_by_position_whatever_the_index(case, settings):
    index = np.arange(300)[::-1] // 3
    X, y = pd.DataFrame(case.X, index, list("abcde")), pd.Series(case.y, index)
    weights = pd.Series(np.linspace(1, 2, 300), index)
    model = case.model(**settings)
    found = clone(model).fit(X, y, weights, trusted=pd.Series(index == 99, index))
    assert_same(found, model.fit(case.X, case.y, weights.to_numpy(), trusted=[0, 1, 2]))


def test_polars_equals_numpy(case, settings):
    pl = pytest.importorskip("polars")
    case.X[-1, 2] = 1e150
    model = case.model(**settings)
    found = clone(model).fit(pl.DataFrame(case.X, list("abcde")), pl.Series(case.y))
    assert_same(found, model.fit(case.X, case.y))
    assert list(found.estimator_.feature_names_in_) == list("abcde")


@pytest.mark.parametrize("face", [SeverRegressor, SeverClassifier])
def test_forty_rows_of_five_thousand_columns(face, settings):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).standard_normal((40, 5000)) + 0.3 * y[:, None]
    model = face(random_state=0, **settings).fit(X, y)
    assert model.inlier_mask_.sum() >= (36 if settings else 39)
    assert model.score(X, y) > 0.9


def test_a_million_empty_sparse_columns(regression, settings):
    X = sp.hstack([sp.csr_array(regression.X), sp.csr_array((300, 10**6))], format="csr")
    model = regression.model(Ridge(), **settings).fit(X, regression.y)
    assert not model.inlier_mask_[regression.planted].any()
    assert model.estimator_.coef_.shape == (X.shape[1],)
    assert_array_equal(model.inlier_mask_, clone(model).fit(X[:, :5], regression.y).inlier_mask_)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_read_only_inputs_are_enough(case, settings, storage):
    X, y, weights = storage(case.X), case.y, np.linspace(1, 2, 300)
    parts = [X.data, X.indices, X.indptr] if sp.issparse(X) else [X]
    for values in (*parts, y, weights):
        values.flags.writeable = False
    assert not case.model(**settings).fit(X, y, weights).inlier_mask_[case.planted].any()


def test_a_learner_that_fails_midway_leaves_the_model_unfitted(regression, settings, monkeypatch):
    calls, fit = count(), Ridge.fit

    def fail_the_second_time(*args, **kwargs):
        if next(calls):
            raise MemoryError("no room")
        return fit(*args, **kwargs)

    monkeypatch.setattr(Ridge, "fit", fail_the_second_time)
    model = regression.model(**settings)
    with pytest.raises(MemoryError, match="no room"):
        model.fit(regression.X, regression.y)
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(regression.X)


def test_a_learner_that_does_not_converge_says_so_and_still_gives_a_model(classification, settings):
    X, y, learner = classification.X, classification.y, LogisticRegression(max_iter=2)
    with pytest.warns(ConvergenceWarning):
        model = classification.model(learner, **settings).fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        plain = learner.fit(X[model.inlier_mask_], y[model.inlier_mask_])
    assert_array_equal(model.estimator_.coef_, plain.coef_)
    assert np.isfinite(model.outlier_scores_).all()
