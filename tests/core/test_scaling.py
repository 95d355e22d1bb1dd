"""A scaler that far rows inflated, against one that never saw them."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sever import SeverRegressor
from sever.learners import _fast
from sever.learners._training import Training

FILLED = make_pipeline(StandardScaler(), SimpleImputer(keep_empty_features=True))
FAR = np.arange(500) < 10


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 3))
    y = X @ [1, 1, 3] + 0.1 * rng.standard_normal(500)
    X[FAR, 2] = rng.uniform(3000, 3300, 10)
    return X, y


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    ("scaler", "storage"),
    [
        (StandardScaler(), np.asarray),
        (StandardScaler(with_mean=False), sp.csr_array),
        (make_column_transformer(("passthrough", [0, 1]), (FILLED, [2])), np.asarray),
    ],
    ids=["dense", "sparse", "one column"],
)
def test_a_round_fits_as_the_whole_pipeline_would(rows, scaler, storage, large, monkeypatch):
    if large:
        monkeypatch.setattr(_fast, "_LARGE", 0)
    X, y = storage(rows[0]), rows[1]
    pipeline = make_pipeline(scaler, Ridge(tol=1e-12))
    problem = _fast.problem_of(Training(pipeline, X, y), None, np.zeros(500, dtype=bool))
    # The far rows leave, and come back.
    for mask in (~FAR, np.arange(500) < 495):
        expected = clone(pipeline).fit(X[mask], y[mask]).predict(X) - y
        assert_allclose(problem.fit(mask).residuals[~FAR, 0], expected[~FAR], atol=1e-3)


def test_far_rows_do_not_hide_smaller_errors(rows):
    X, y = rows
    y[10:25] += 2
    kept = SeverRegressor(random_state=0).fit(X, y).inlier_mask_
    assert not kept[:25].any()
    assert kept[25:].mean() > 0.99
