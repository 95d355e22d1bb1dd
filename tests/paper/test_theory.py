"""Algorithm 1 and Appendix D on the three learners of Appendix E, under attack."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

from sever import SeverClassifier, SeverRegressor, attacks, datasets, robust_gradient_descent
from sever.strategies import RandomizedFilter


class Task(NamedTuple):
    learner: Any
    slope: Callable  # The loss's derivative by the output.
    penalty: float
    sigma: float  # A bound on the slope's root mean square near the optimum.


SVM = LinearSVC(loss="hinge", C=0.05, tol=0.01, max_iter=10_000)
TASKS = {
    "regression": Task(LinearRegression(), lambda f, y: f - y, 0.0, 0.15),
    "svm": Task(SVM, lambda f, y: -y * (y * f < 1), 0.01, 1.0),
    "logistic": Task(LogisticRegression(C=0.05), lambda f, y: -y * expit(-y * f), 0.01, 0.5),
}


class Setting:
    def __init__(self, task):
        self.task = task
        if is_classifier(task.learner):
            self.face, self.slack = SeverClassifier, 0.015
            self.clean = datasets.make_gaussian_classification(2000, 40, random_state=0)
            X, _, y, _ = self.clean
            self.attacked = attacks.kkt_attack(X, y, 0.1, decoy_share=0.2, random_state=0)
        else:
            self.face, self.slack = SeverRegressor, 0.001
            self.clean = datasets.make_gaussian_regression(2000, 40, random_state=0)
            X, _, y, _ = self.clean
            self.attacked = attacks.ridge_attack(X, y, 0.1, random_state=0)
        self.clean_error = self.error(clone(task.learner).fit(X, y).coef_)

    def error(self, coef):
        outputs, y = self.clean.X_test @ coef.ravel(), self.clean.y_test
        return np.mean(outputs * y <= 0 if self.face is SeverClassifier else (outputs - y) ** 2)

    def filter(self, X, y, seed):
        strategy = RandomizedFilter(self.task.sigma)
        return self.face(self.task.learner, strategy=strategy, random_state=seed).fit(X, y)

    def descend(self, **settings):
        X, y, _ = self.attacked

        def gradients(w):
            return self.task.slope(X @ w, y)[:, None] * X + self.task.penalty * w

        return robust_gradient_descent(gradients, np.zeros(40), random_state=0, **settings)


@pytest.fixture(scope="module", params=TASKS)
def setting(request):
    return Setting(TASKS[request.param])


def test_the_attack_breaks_the_plain_learner(setting):
    plain = clone(setting.task.learner).fit(*setting.attacked[:2])
    assert setting.error(plain.coef_) > setting.clean_error + 0.1


@pytest.mark.parametrize("seed", range(3))
def test_algorithm_1_recovers_the_clean_error(setting, seed):
    X, y, planted = setting.attacked
    model = setting.filter(X, y, seed)
    assert setting.error(model.estimator_.coef_) < setting.clean_error + setting.slack
    assert model.termination_condition_ == "converged"
    assert model.inlier_mask_[planted].mean() < 0.2


def test_algorithm_1_removes_nothing_from_clean_rows(setting):
    assert setting.filter(setting.clean.X_train, setting.clean.y_train, 0).inlier_mask_.all()


def test_appendix_d_recovers_the_clean_error(setting):
    # Here sigma has to hold from the start, where a regression's residuals are its targets.
    result = setting.descend(sigma=1.5 if setting.face is SeverRegressor else setting.task.sigma)
    assert result.success
    assert setting.error(result.x) < setting.clean_error + setting.slack


def test_appendix_d_comes_close_without_sigma(setting):
    result = setting.descend(contamination=0.1, tol=0.01)
    assert setting.error(result.x) < setting.clean_error + 3 * setting.slack
