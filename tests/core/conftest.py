import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge

from sever import SeverClassifier, SeverRegressor


class Case:
    """A learner, and rows of which the first twentieth is a tight group with wrong targets."""

    def __init__(self, n_classes, n=300, d=5):
        rng = np.random.default_rng(0)
        self.planted = np.arange(n) < n // 20
        self.X = rng.standard_normal((n, d))
        if n_classes:
            self.learner = LogisticRegression(tol=1e-9, solver="newton-cholesky")
            self.y = np.arange(n) % n_classes
            self.X += 3 * np.eye(d)[self.y]
            self.y[self.planted] = 1
        else:
            self.learner = Ridge(tol=1e-12)
            self.y = self.X @ np.linspace(1, 0, d) + 0.3 * rng.standard_normal(n)
            self.y[self.planted] = -10
        self.X[self.planted] = 6 * np.eye(d)[0] + 0.1 * rng.standard_normal((n // 20, d))

    def model(self, learner=None, **settings):
        face = SeverClassifier if is_classifier(self.learner) else SeverRegressor
        return face(self.learner if learner is None else learner, **{"random_state": 0} | settings)


@pytest.fixture(params=[0, 2, 3], ids=["regression", "two classes", "three classes"])
def case(request):
    return Case(request.param)


@pytest.fixture
def regression():
    return Case(0)


@pytest.fixture
def classification():
    return Case(3)


@pytest.fixture(params=[{}, {"strategy": "paper", "contamination": 0.06}], ids=["default", "paper"])
def settings(request):
    return request.param
