"""Numbers that are far too large: which of them reach the learner, and what they do to it."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_selector
from sklearn.compose import make_column_transformer as columns
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    StandardScaler,
)

from sever import SeverRegressor
from sever.estimators._screen import extreme_features
from sever.learners import Training, _fast, problem_of

N, MARK = 200, -9999999
NOBODY = np.zeros(N, dtype=bool)
FILLER = SimpleImputer(missing_values=MARK)
FIRST_TWO = columns((StandardScaler(), [0, 1]))


def screened(learner, storage=np.asarray):
    """Row 0 has an absurd number in the first column, and row 1 the mark in the last."""
    X = np.random.default_rng(0).standard_normal((N, 3))
    X[0, 0], X[1, 2] = 1e9, MARK
    return np.flatnonzero(extreme_features(Training(learner, storage(X), X[:, 1]))).tolist()


@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        pytest.param([StandardScaler()], [0, 1], id="scaled"),
        pytest.param([KBinsDiscretizer(strategy="uniform")], [0, 1], id="would flatten the bins"),
        pytest.param(["passthrough", FIRST_TWO], [0], id="dropped"),
        pytest.param([columns(("drop", [2]), remainder="passthrough")], [0], id="dropped by name"),
        pytest.param(
            [columns(("drop", [0]), ("passthrough", []), remainder=StandardScaler())],
            [1],
            id="remainder",
        ),
        pytest.param([FunctionTransformer(lambda X: X[:, :2])], [0], id="dropped by a function"),
        pytest.param(
            [make_union(FIRST_TWO, StandardScaler())], [0, 1], id="kept by another branch"
        ),
        pytest.param([columns((OneHotEncoder(), [2]), remainder="passthrough")], [0], id="a code"),
        pytest.param([FILLER], [0], id="filled"),
        pytest.param([columns(("passthrough", [0, 2])), FILLER], [0], id="filled later"),
        pytest.param([columns((FILLER, [0]), ("passthrough", [2]))], [0, 1], id="filled elsewhere"),
    ],
)
def test_only_numbers_that_reach_a_fit_are_screened(steps, rows):
    pipeline = make_pipeline(*steps, Ridge())
    assert screened(pipeline) == rows
    assert screened(TransformedTargetRegressor(GridSearchCV(pipeline, {}))) == rows


def test_columns_of_a_frame_are_chosen_by_name_or_selector():
    learner = make_pipeline(columns(("passthrough", make_column_selector("a|b"))), Ridge())
    assert screened(learner, lambda X: pd.DataFrame(X, columns=list("abc"))) == [0]


@pytest.mark.parametrize("storage", [np.float32, sp.csr_array, pd.DataFrame])
def test_xgboosts_mark_for_a_gap_is_no_number(storage):
    assert screened(pytest.importorskip("xgboost").XGBRegressor(missing=MARK), storage) == [0]


def counts():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N, 2))
    return X, 1 + rng.poisson(np.exp(2 + X[:, 0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_removed_row_cannot_overflow_the_last_fit(monkeypatch):
    monkeypatch.setattr(_fast, "_LARGE", 0)
    X, y = counts()
    X[0, 0] = 5000
    learner = PoissonRegressor(alpha=1e-4)
    model = problem_of(Training(learner, X, y), None, NOBODY).model(np.arange(N) > 0)
    np.testing.assert_allclose(model.coef_, clone(learner).fit(X[1:], y[1:]).coef_)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("family", [PoissonRegressor, GammaRegressor])
def test_a_solver_that_stalls_judges_no_row_and_is_named(family):
    X, y = counts()
    large, learner = X * 1e4, family(alpha=0)
    if clone(learner).fit(large, y).coef_.any():
        pytest.skip("This scikit-learn's L-BFGS survives the overflow.")
    found, expected = (problem_of(Training(learner, A, y), None, NOBODY) for A in (large, X))
    np.testing.assert_allclose(
        found.fit(~NOBODY).residuals, expected.fit(~NOBODY).residuals, atol=0.01
    )
    with pytest.warns(ConvergenceWarning, match="StandardScaler"):
        model = SeverRegressor(learner, random_state=0).fit(large, y)
    assert model.estimator_.solver == "lbfgs"
