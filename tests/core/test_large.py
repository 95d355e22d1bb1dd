"""The path that large tables take, against the general one."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever import SeverClassifier, SeverRegressor
from sever.gradients import _matrix
from sever.learners import _fast


@pytest.fixture
def as_if_large(monkeypatch):
    return lambda: monkeypatch.setattr(_fast, "_LARGE", 0)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, pd.DataFrame])
def test_the_same_rows_go_and_the_same_model_results(case, settings, storage, scaled, as_if_large):
    scaler = StandardScaler(with_mean=storage is not sp.csr_array)
    model = case.model(make_pipeline(scaler, case.learner) if scaled else None, **settings)
    X, weights = storage(case.X), np.linspace(1, 2, 300)
    expected = clone(model).fit(X, case.y, weights)
    as_if_large()
    model.fit(X, case.y, weights)
    assert_array_equal(model.outlier_groups_, expected.outlier_groups_)
    assert_allclose(model.outlier_scores_, expected.outlier_scores_, rtol=1e-4, atol=1e-5)
    found, plain = (m.estimator_[-1] if scaled else m.estimator_ for m in (model, expected))
    assert_allclose(found.coef_, plain.coef_, atol=1e-7)
    assert vars(found).keys() == vars(plain).keys()


def test_a_read_only_memory_map_of_float32(regression, settings, tmp_path, as_if_large):
    np.save(tmp_path / "X.npy", regression.X.astype(np.float32))
    as_if_large()
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = regression.model(**settings).fit(mapped, regression.y)
    assert not model.inlier_mask_[regression.planted].any()
    assert model.estimator_.coef_.dtype == np.float32


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_number_that_is_not_finite_is_refused(storage, value, as_if_large):
    X = np.random.default_rng(0).standard_normal((60, 3))
    X[7, 1] = value
    as_if_large()
    with pytest.raises(ValueError, match=r"contains (NaN|infinity)"):
        SeverClassifier(LogisticRegression()).fit(storage(X), X[:, 0] > 0)


def peak_of(model, X, y):
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    ("learner", "copies"), [(Ridge(), 0), (make_pipeline(StandardScaler(), Ridge()), 1)], ids=str
)
def test_memory_beyond_a_plain_fits(learner, copies, monkeypatch):
    monkeypatch.setattr(_matrix, "_COPY_ENTRIES", 2**18)
    X = np.random.default_rng(0).standard_normal((20_000, 200))
    y = X[:, 0] + X[:, 1] ** 2
    model = SeverRegressor(learner, strategy="paper", contamination=0.05)
    assert peak_of(model, X, y) < peak_of(clone(learner), X, y) + copies * X.nbytes
