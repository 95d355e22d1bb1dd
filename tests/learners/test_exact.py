"""Exact gradients, against finite differences and against each solver's own optimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVR

from sever.learners import describe
from sever.learners._problem import EstimatorProblem
from sever.learners._training import Training

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)

TIGHT = {"tol": 1e-10, "max_iter": 20_000}
SLOW_SGD = {"alpha": 0.05, "tol": None, "max_iter": 1500, "random_state": 0}
BALANCED = {"class_weight": "balanced"}


def data(target, n=90):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 4))
    signal = X @ rng.standard_normal((4, 2)) / 2 + 0.5 * rng.standard_normal((n, 2)) + 0.3
    y = {
        "real": signal[:, 0],
        "two targets": signal,
        "positive": np.exp(signal[:, 0]),
        "counts": rng.poisson(np.exp(signal[:, 0])),
        "binary": np.where(signal[:, 0] > 0.8, "yes", "no"),
        "three": np.column_stack([signal, np.zeros(n)]).argmax(axis=1) * 10,
    }[target]
    return X, y, rng.uniform(0.5, 2, n) * np.where(signal[:, 0] > 0.8, 2, 1)


def dense(operator):
    return operator.matmat(np.eye(operator.shape[1]))


def fit_without_some_rows(learner, X, y, weights):
    """The rows' summed gradient after a refit on four fifths of them, and that refit."""
    params = {} if weights is None else {"sample_weight": weights}
    problem = EstimatorProblem(Training(learner, X, y, params), weights)
    mask = np.arange(len(y)) % 5 > 0
    fit = problem._refit(mask)
    weights = problem.weights * mask
    gradients = dense(fit.gradients)
    return weights @ gradients, weights @ np.abs(gradients), fit


def cases(table):
    return [
        pytest.param(*row, id=f"{' '.join(repr(row[0]).split())[:70]}-{row[1]}") for row in table
    ]


# Learners whose objective has no L1 term, with how closely their solver reaches its optimum.
SMOOTH = [
    (lm.LinearRegression(), "two targets", 1e-9),
    (lm.Ridge(5.0), "real", 1e-9),
    (lm.Ridge(5.0, fit_intercept=False), "two targets", 1e-9),
    (lm.RidgeCV([3.0, 30.0]), "real", 1e-9),
    (lm.BayesianRidge(), "real", 1e-6),
    (lm.HuberRegressor(alpha=3.0, **TIGHT), "real", 1e-4),
    (lm.PoissonRegressor(alpha=0.1, **TIGHT), "counts", 1e-6),
    (lm.GammaRegressor(alpha=0.1, **TIGHT), "positive", 1e-6),
    (lm.TweedieRegressor(power=1.5, alpha=0.1, **TIGHT), "counts", 1e-6),
    (lm.TweedieRegressor(power=0, alpha=0.1, **TIGHT), "real", 1e-6),
    (lm.TweedieRegressor(power=0, link="log", alpha=0.1, **TIGHT), "positive", 1e-6),
    (LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.2, C=0.1, **TIGHT), "real", 1e-5),
    (lm.SGDRegressor(**SLOW_SGD), "real", 0.02),
    (lm.SGDRegressor(loss="huber", epsilon=0.5, **SLOW_SGD), "real", 0.02),
    (lm.SGDRegressor(loss="squared_epsilon_insensitive", **SLOW_SGD), "real", 0.02),
    (lm.RidgeClassifier(5.0, **BALANCED), "binary", 1e-9),
    (lm.RidgeClassifierCV([3.0, 30.0], **BALANCED), "three", 1e-9),
    (lm.LogisticRegression(C=0.3, **BALANCED, **TIGHT), "binary", 1e-6),
    (lm.LogisticRegression(C=0.3, class_weight={10: 3}, **TIGHT), "three", 1e-6),
    (lm.LogisticRegression(C=np.inf, **TIGHT), "binary", 1e-6),
    (lm.LogisticRegressionCV(Cs=[0.1, 0.3], cv=2, **BALANCED, **TIGHT), "three", 1e-6),
    (LinearSVC(C=0.1, **BALANCED, **TIGHT), "binary", 1e-5),
    (LinearSVC(C=0.1, **BALANCED, **TIGHT), "three", 1e-5),
    (lm.SGDClassifier("log_loss", **BALANCED, **SLOW_SGD), "three", 0.02),
    (lm.SGDClassifier("modified_huber", **BALANCED, **SLOW_SGD), "binary", 0.02),
    (SVC(kernel="linear", C=0.3, tol=1e-8, **BALANCED), "binary", 1e-6),
    (SVC(kernel="linear", C=0.3, tol=1e-8, **BALANCED), "three", 1e-6),
    (SVR(kernel="linear", C=0.3, tol=1e-8), "real", 1e-6),
    (NuSVR(kernel="linear", C=0.3, tol=1e-8), "real", 1e-6),
]
SPARSE = [
    (lm.Lasso(0.1, **TIGHT), "real"),
    (lm.ElasticNet(0.1, **TIGHT), "two targets"),
    (lm.LassoCV(alphas=[0.05, 0.1], cv=2, **TIGHT), "real"),
    (lm.ElasticNetCV(alphas=[0.05, 0.1], l1_ratio=[0.3, 0.6], cv=2, **TIGHT), "real"),
    (lm.LassoLars(0.1), "real"),
    (lm.LassoLarsCV(cv=2), "real"),
]
KINKED = [
    (lm.QuantileRegressor(quantile=0.3, alpha=0), "real"),
    (LinearSVR(epsilon=0.2, C=0.1, **TIGHT), "real"),
    (LinearSVC(loss="hinge", C=0.1, **BALANCED, **TIGHT), "three"),
    (LinearSVC(multi_class="crammer_singer", C=0.1, tol=1e-5), "three"),
    (LinearSVC(multi_class="crammer_singer", C=0.1, tol=1e-5), "binary"),
    (lm.SGDClassifier(**BALANCED, **SLOW_SGD), "binary"),
]
for learner, _ in KINKED[1:]:
    learner.set_params(random_state=0)
OTHERS = [
    (lm.MultiTaskLasso(0.1), "two targets"),
    (lm.MultiTaskElasticNetCV(alphas=3, cv=2), "two targets"),
    (lm.OrthogonalMatchingPursuit(n_nonzero_coefs=2), "real"),
    (lm.ARDRegression(), "real"),
    (lm.Perceptron(), "three"),
    (lm.SGDClassifier("huber"), "binary"),
    (lm.TweedieRegressor(power=3), "positive"),
]
NETWORKS = [
    (MLPRegressor(hidden_layer_sizes=(4, 3), activation="tanh"), "two targets"),
    (MLPRegressor(hidden_layer_sizes=(3,), activation="logistic", loss="poisson"), "counts"),
    (MLPRegressor(hidden_layer_sizes=()), "real"),
    (MLPClassifier((4,), activation="relu"), "binary"),
    (MLPClassifier((3, 3), activation="identity"), "three"),
]
for network, _ in NETWORKS:
    network.set_params(solver="lbfgs", alpha=2.0, tol=1e-9, max_iter=2000, random_state=0)
SMOOTH_NETWORKS = [(*row, 0.01) for row in NETWORKS if row[0].activation != "relu"]


def penalised(model, parameters):
    """The weights, with zeros for the intercepts unless liblinear penalises them too."""
    if isinstance(model, SVC | SVR | NuSVR):
        return np.append(model.coef_, 0 * model.intercept_)
    free = 1.0 if isinstance(model, LinearSVC | LinearSVR) else 0.0
    return np.concatenate(
        [v.ravel() * (free if i % 2 else 1) for i, v in enumerate(parameters(model))]
    )


@pytest.mark.parametrize(
    ("learner", "target"),
    cases(
        [row[:2] for row in SMOOTH if not hasattr(row[0], "kernel")]
        + SPARSE
        + KINKED
        + OTHERS
        + NETWORKS
    ),
)
def test_gradients_are_the_derivatives_of_the_losses(learner, target, finite_differences):
    X, y, _ = data(target)
    # New rows, since training rows can sit exactly on a kink.
    model = clone(learner).fit(X[:60], y[:60])
    X, y = X[60:], y[60:]
    if getattr(model, "loss", None) == "hinge":
        # The hinge's kink is taken to reach to a margin of 1.02.
        margins = np.abs(model.decision_function(X)).reshape(len(X), -1)
        clear = ((margins < 1) | (margins > 1.02)).all(axis=1)
        X, y = X[clear], y[clear]
    fit = describe(model, X, y)
    numeric = finite_differences(model, X, y)
    np.testing.assert_allclose(dense(fit.gradients), numeric, atol=1e-5, rtol=1e-5)
    assert fit.kind == "exact"
    if is_classifier(model):
        np.testing.assert_array_equal(model.classes_[fit.logits.argmax(axis=1)], model.predict(X))
    else:
        errors = (model.predict(X) - y).reshape(fit.residuals.shape)
        np.testing.assert_array_equal(np.sign(fit.residuals), np.sign(errors))


@pytest.mark.parametrize(("learner", "target", "tolerance"), cases(SMOOTH + SMOOTH_NETWORKS))
def test_gradients_and_penalty_cancel_at_a_weighted_refit(learner, target, tolerance, parameters):
    total, scale, fit = fit_without_some_rows(learner, *data(target))
    assert (
        np.abs(total + fit.penalty * penalised(fit.model, parameters)).max()
        < tolerance * scale.max()
    )


@pytest.mark.parametrize(("learner", "target"), cases(SPARSE))
def test_an_l1_penalty_balances_what_is_left(learner, target, parameters):
    X, y, weights = data(target)
    weights = None if isinstance(learner, lm.Lars) else weights
    total, _, fit = fit_without_some_rows(learner, X, y, weights)
    model, w = fit.model, penalised(fit.model, parameters)
    size = 72 if weights is None else weights[np.arange(90) % 5 > 0].sum()
    share = getattr(model, "l1_ratio_", getattr(model, "l1_ratio", 1))
    bound = size * share * (model.alpha_ if hasattr(model, "alpha_") else model.alpha)
    left = total + fit.penalty * w
    np.testing.assert_allclose(left[w != 0], -bound * np.sign(w[w != 0]), atol=1e-5)
    assert np.abs(left).max() <= bound + 1e-5


@pytest.mark.parametrize(("learner", "target"), cases(KINKED))
def test_subgradients_cancel_but_for_the_few_rows_on_a_kink(learner, target, parameters):
    total, scale, fit = fit_without_some_rows(learner, *data(target, n=1500))
    assert np.abs(total + fit.penalty * penalised(fit.model, parameters)).max() < 0.05 * scale.max()


@pytest.mark.parametrize(
    ("learner", "target"),
    cases(
        [
            (KernelRidge(alpha=0.5, kernel="rbf", gamma=0.2), "two targets"),
            (SVR(C=2, gamma=0.2, tol=1e-8), "real"),
            (SVC(C=2, gamma=0.2, tol=1e-8, **BALANCED), "binary"),
        ]
    ),
)
def test_kernel_gradients_rebuild_the_fitted_function(learner, target):
    X, y, weights = data(target)
    total, _, fit = fit_without_some_rows(learner, X, y, weights)
    features = dense(fit.features)
    np.testing.assert_allclose(features @ features.T, rbf_kernel(X, gamma=0.2), atol=1e-6)
    w = -total[: fit.deltas.shape[1] * features.shape[1]] / fit.penalty
    outputs = features @ w.reshape(-1, features.shape[1]).T + getattr(fit.model, "intercept_", 0)
    expected = getattr(fit.model, "decision_function", fit.model.predict)(X)
    np.testing.assert_allclose(outputs.squeeze(), expected, atol=1e-5)


def test_pearson_residuals_have_the_same_spread_at_every_mean():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 4, (4000, 1))
    y = rng.poisson(np.exp(X[:, 0]))
    residuals = describe(lm.PoissonRegressor(alpha=0).fit(X, y), X, y).residuals
    assert residuals[X < 1].std() == pytest.approx(1, abs=0.1)
    assert residuals[X > 3].std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "learner", [lm.LogisticRegression(), SVC(), MLPClassifier((4,), max_iter=20)], ids=repr
)
def test_sparse_rows_give_the_same_gradients(learner):
    X, y, _ = data("three")
    model = clone(learner).fit(sp.csr_matrix(X), y)
    one, other = (dense(describe(model, rows, y).gradients) for rows in (X, sp.csc_matrix(X)))
    np.testing.assert_allclose(one @ one.T, other @ other.T, atol=1e-6)


def test_a_sparsified_model_gives_the_same_gradients():
    X, y, _ = data("three")
    model = lm.SGDClassifier(penalty="l1", random_state=0).fit(X, y)
    expected = describe(model, X, y).deltas
    np.testing.assert_array_equal(describe(model.sparsify(), X, y).deltas, expected)
