"""The public estimators with ``strategy="paper"`` and stock learners, on the paper's data."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sever import SeverClassifier, SeverRegressor, attacks, datasets, scores
from sever.experiments._cases import Scenario, clean_data, training_data
from sever.strategies import PaperFilter


def ridge_errors(data, penalty, scale):
    """The test errors without and with the filter, at eps 0.1."""
    X, y, _ = attacks.ridge_attack(
        data.X_train, data.y_train, 0.1, alpha=scale, standardize=False, random_state=0
    )
    plain = make_pipeline(StandardScaler(), Ridge(penalty))
    robust = SeverRegressor(plain, contamination=0.1, strategy="paper", random_state=0)
    return [np.mean((m.fit(X, y).predict(data.X_test) - data.y_test) ** 2) for m in (plain, robust)]


def svm_error(data, X, y, penalty, eps, strategy="paper"):
    svm = LinearSVC(loss="hinge", C=1 / (penalty * len(y)), intercept_scaling=10, tol=0.01)
    model = SeverClassifier(svm, contamination=eps, strategy=strategy, random_state=0)
    return 1 - model.fit(X, y).score(data.X_test, data.y_test)


def test_synthetic_ridge():
    undefended, defended = ridge_errors(
        datasets.make_gaussian_regression(random_state=0), 0.1, 3.17
    )
    assert undefended > 0.9
    assert defended < 0.013


@pytest.mark.parametrize("scale", [1, 3, 8])
def test_qsar(paper_data, scale):
    assert ridge_errors(datasets.fetch_qsar(), 5650, scale)[1] <= 1.45


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_enron(paper_data):
    data, errors = datasets.fetch_enron(), []
    for attack in datasets.list_enron_attacks(0.01):
        X_bad, y_bad = datasets.fetch_enron_attack(attack)
        X, y = sparse.vstack([data.X_train, X_bad]), np.append(data.y_train, y_bad)
        errors.append(svm_error(data, X, y, 0.09, 0.01))
    assert np.median(errors) <= 0.045


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_planted_rows_on_the_svms_margin_are_found():
    data = clean_data("svm-synthetic")
    X, y = training_data(Scenario("svm-synthetic", 0.015, "kkt-20-0.25"))
    assert svm_error(data, X, y, 0.01, 0.015, PaperFilter(score=scores.loss)) > 0.2
    assert svm_error(data, X, y, 0.01, 0.015) < 0.1
