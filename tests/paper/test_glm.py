import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor, Ridge
from sklearn.utils.estimator_checks import estimator_checks_generator

from sever import GLMClassifier, GLMRegressor, SeverRegressor, outlier_scores
from sever.attacks import gross_error_attack
from sever.datasets import make_gaussian_regression

X, _, y, _ = make_gaussian_regression(300, 4, n_test=0, random_state=0)
COUNTS = np.random.default_rng(0).poisson(np.exp(y / 2 + 1))
LABELS = np.where(y > 0.3, "yes", "no")


def squared(f, y):
    return (f - y) ** 2 / 2


def logistic(f, y):
    return np.logaddexp(0, -y * f)


def logistic_slope(f, y):
    return -y * expit(-y * f)


POISSON = GLMRegressor(lambda f, y: np.exp(f) - y * f, lambda f, y: np.exp(f) - y, alpha=0.1)


GLMS = [
    GLMRegressor(squared, np.subtract, tol=1e-15),
    GLMClassifier(logistic, logistic_slope, alpha=0.01, tol=1e-15),
]


# parametrize_with_checks would put the functions' addresses, which vary by process, in the ids.
@pytest.mark.parametrize(
    ("estimator", "check"), [pair for glm in GLMS for pair in estimator_checks_generator(glm)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "theirs", "target"),
    [
        (GLMRegressor(squared, np.subtract, alpha=0.1), Ridge(30), 1e6 * y),
        (
            GLMRegressor(squared, np.subtract, alpha=0.1, fit_intercept=False),
            Ridge(30, fit_intercept=False),
            y + 1,
        ),
        (POISSON, PoissonRegressor(alpha=0.1, tol=1e-8), COUNTS),
        (GLMClassifier(logistic, logistic_slope, alpha=0.1), LogisticRegression(C=1 / 30), LABELS),
    ],
    ids=["ridge", "no intercept", "poisson", "logistic"],
)
def test_a_known_loss_gives_scikit_learns_fit_and_scores(ours, theirs, target):
    ours.fit(X, target), theirs.fit(X, target)
    assert_allclose(ours.coef_, theirs.coef_.ravel(), rtol=0.005)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=0.005)
    expected = outlier_scores(theirs, X, target)
    assert_allclose(outlier_scores(ours, X, target), expected, atol=0.01 * expected.max())


@pytest.mark.parametrize("radius", [0.01, 0.5, 10])
def test_the_fit_in_a_ball_matches_a_constrained_solver(radius):
    skewed = X * [1, 3, 0.5, 1] + 1
    expected = optimize.minimize(
        lambda w: squared(skewed @ w[:4] + w[4], y).mean(),
        np.zeros(5),
        constraints={"type": "ineq", "fun": lambda w: 1 - w[:4] @ w[:4] / radius**2},
        tol=1e-12,
    ).x
    model = GLMRegressor(squared, np.subtract, alpha=0, radius=radius).fit(skewed, y)
    assert_allclose([*model.coef_, model.intercept_], expected, atol=1e-3)


@pytest.mark.parametrize("settings", [{}, {"strategy": "paper", "contamination": 0.05}], ids=str)
def test_sever_hardens_a_users_loss(settings):
    attacked = gross_error_attack(X, COUNTS, 0.05, magnitude=30, random_state=0)
    model = SeverRegressor(POISSON, random_state=0, **settings).fit(attacked.X, attacked.y)
    assert model.gradient_kind_ == "exact"
    assert not model.inlier_mask_[attacked.planted].any()
    assert_allclose(model.estimator_.coef_, POISSON.fit(X, COUNTS).coef_, atol=0.07)


def test_a_loss_that_is_not_per_row_is_named():
    with pytest.raises(ValueError, match=r"loss\(f, y\) must return a finite number for each"):
        GLMRegressor(lambda f, y: squared(f, y).sum(), np.subtract).fit(X, y)


@pytest.mark.parametrize("factor", [-1, 0.5, 2])
def test_a_derivative_of_another_loss_is_named(factor):
    with pytest.raises(ValueError, match="is not the derivative"):
        GLMRegressor(squared, lambda f, y: factor * (f - y)).fit(X, y)


def test_a_loss_with_a_kink_gives_scikit_learns_fit():
    targets = y.round()  # Many rows start on the kink.
    ours = GLMRegressor(lambda f, y: np.abs(f - y), lambda f, y: np.sign(f - y), alpha=0)
    expected = QuantileRegressor(alpha=0).fit(X, targets).coef_
    assert_allclose(ours.fit(X, targets).coef_, expected, atol=0.01)


def test_stopping_early_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        GLMRegressor(squared, np.subtract, max_iter=1).fit(X, y)
