"""The experiments' learners against scikit-learn, and their results against the authors'."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sever import datasets
from sever.experiments._cases import Scenario
from sever.experiments._defences import Trial
from sever.experiments._problems import RidgeProblem, SvmProblem

KEPT = np.arange(400) % 7 > 0


def test_the_downdated_ridge_is_scikit_learns():
    X, _, y, _ = datasets.make_gaussian_regression(400, 6, random_state=0)
    X = X * [1, 2, 5, 0.1, 0, 1] + 3
    expected = make_pipeline(StandardScaler(), Ridge(50)).fit(X[KEPT], y[KEPT]).predict(X)
    assert_allclose(RidgeProblem(X, y, 50).model(KEPT)(X), expected, atol=1e-8)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_svm_and_its_active_rows_are_libsvms(storage):
    X, _, y, _ = datasets.make_gaussian_classification(400, 20, random_state=0)
    exact = SVC(kernel="linear", C=1 / (0.09 * KEPT.sum()), tol=1e-6).fit(X[KEPT], y[KEPT])
    fit = SvmProblem(storage(X), y, 0.09).fit(KEPT)
    assert_allclose(fit.model.coef, exact.coef_[0], atol=0.02)
    active = exact.support_[np.abs(exact.dual_coef_[0]) > exact.C / 2]
    assert len(set(np.flatnonzero(fit.deltas[KEPT])) ^ set(active)) <= 4


def test_qsar_errors_are_the_authors(reported):
    table = reported("ridge", "qsar")
    assert Trial(Scenario("ridge-qsar", 0.0, "none")).error("sever") == pytest.approx(
        1.231, abs=1e-3
    )
    for row in table[table["eps"].isin([0.02, 0.05, 0.1])].itertuples():
        trial = Trial(Scenario("ridge-qsar", row.eps, f"s{row.attack_scale:g}"))
        for defence in ["noDefense", "loss", "gradient", "gradientCentered", "sever"]:
            assert trial.error(defence) == pytest.approx(getattr(row, defence), abs=0.06)
        # Near its breaking point, l2's error depends on the draw of the attack's noise.
        assert trial.error("l2") == pytest.approx(row.l2, abs=0.2)


def test_enron_errors_are_the_authors_on_every_third_attack(reported):
    theirs = reported("svm", "enron").set_index("eps")[::3]
    errors = []
    for row in theirs.itertuples():
        name = f"{'grad' if '_grad_' in row.suite else 'plain'}-{row.attack}"
        trial = Trial(Scenario("svm-enron", row.Index, name))
        errors.append({defence: trial.error(defence) for defence in ["noDefense", "sever"]})
    ours = pd.DataFrame(errors, theirs.index)
    assert (ours["noDefense"] - theirs["noDefense"]).abs().mean() < 0.002
    medians = [table["sever"].groupby("eps").median() for table in (ours, theirs)]
    assert_allclose(*medians, atol=0.007)


def test_synthetic_svm_defeats_the_loss_baseline_and_not_sever():
    trial = Trial(Scenario("svm-synthetic", 0.015, "kkt-20-3"))
    assert trial.error("loss") > 0.25
    assert trial.error("sever") < 0.1
