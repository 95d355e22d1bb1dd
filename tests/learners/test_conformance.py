"""Every family of learners: right gradients, no harm on clean data, and attacks undone."""

from functools import cache

import numpy as np
import pytest
from sklearn import ensemble
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR
from sklearn.tree import DecisionTreeRegressor

from sever import SeverClassifier, SeverRegressor, outlier_scores
from sever.learners import describe

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.*reproduces every target"
)

N, PLANTED = 500, 30
NETWORK = {"hidden_layer_sizes": (12,), "solver": "lbfgs", "alpha": 1.0, "max_iter": 60}
BOOSTING = {"learning_rate": 0.3, "max_depth": 3}


def lightgbm(name):
    learner = getattr(pytest.importorskip("lightgbm"), name)
    return learner(n_estimators=20, n_jobs=1, verbose=-1, **BOOSTING)


def xgboost(name):
    return getattr(pytest.importorskip("xgboost"), name)(n_estimators=20, n_jobs=1, **BOOSTING)


# A name for each: the learner, its target, and the kind of gradient that it must report.
FAMILIES = {
    "ridge": (lm.RidgeCV(), "real", "exact"),
    "lasso": (lm.Lasso(0.01), "real", "exact"),
    "two targets": (lm.MultiTaskElasticNet(0.01), "two targets", "exact"),
    "sgd": (lm.SGDRegressor(), "real", "exact"),
    "linear svr": (LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1), "real", "exact"),
    "poisson": (lm.PoissonRegressor(alpha=0.01), "counts", "exact"),
    "logistic": (lm.LogisticRegression(class_weight="balanced"), "three", "exact"),
    "ridge classifier": (lm.RidgeClassifier(), "binary", "exact"),
    "linear svc": (LinearSVC(), "binary", "exact"),
    "mlp regressor": (MLPRegressor(**NETWORK), "real", "exact"),
    "mlp classifier": (MLPClassifier(**NETWORK), "three", "exact"),
    "kernel ridge": (KernelRidge(kernel="rbf", gamma=0.1), "real", "kernel"),
    "svr": (SVR(C=3), "real", "kernel"),
    "svc": (SVC(C=3, gamma=0.5), "three", "kernel"),
    "forest regressor": (ensemble.RandomForestRegressor(25), "real", "leaves, out-of-bag"),
    "forest classifier": (ensemble.RandomForestClassifier(25), "binary", "leaves, out-of-bag"),
    "extra trees": (ensemble.ExtraTreesRegressor(10), "real", "leaves, out-of-fold"),
    "boosting": (ensemble.GradientBoostingRegressor(n_estimators=20, **BOOSTING), "real", "leaves"),
    "histogram": (
        ensemble.HistGradientBoostingClassifier(max_iter=20, **BOOSTING),
        "binary",
        "leaves",
    ),
    "lightgbm regressor": (lambda: lightgbm("LGBMRegressor"), "real", "leaves, out-of-fold"),
    "lightgbm classifier": (lambda: lightgbm("LGBMClassifier"), "three", "leaves, out-of-fold"),
    "xgboost regressor": (lambda: xgboost("XGBRegressor"), "real", "leaves, out-of-fold"),
    "xgboost classifier": (lambda: xgboost("XGBClassifier"), "binary", "leaves, out-of-fold"),
    "neighbours regressor": (KNeighborsRegressor(), "real", "fallback, out-of-fold"),
    "neighbours classifier": (KNeighborsClassifier(), "binary", "fallback, out-of-fold"),
    "tree": (DecisionTreeRegressor(), "real", "fallback, out-of-fold"),
    "pls": (PLSRegression(), "two targets", "fallback, out-of-fold"),
    "qda": (QuadraticDiscriminantAnalysis(), "three", "fallback, out-of-fold"),
    "wrapped": (
        TransformedTargetRegressor(
            make_pipeline(StandardScaler(), GridSearchCV(lm.Ridge(), {"alpha": [1, 10]}, cv=2)),
            transformer=StandardScaler(),
        ),
        "real",
        "exact",
    ),
}
# One row more or less moves these learners' error by a fifth of the damage, so it is averaged.
JUMPY = {"forest classifier", "histogram", "lightgbm classifier", "xgboost classifier", "tree"}
JUMPY |= {"boosting", "mlp regressor"}


def sample(target, n, rng):
    X = rng.standard_normal((n, 4))
    signal = X[:, :2] + 0.3 * X[:, 2:]
    noisy = signal + 0.3 * rng.standard_normal((n, 2))
    if target in ("binary", "three"):
        y = rng.integers(2 if target == "binary" else 3, size=n)
        return X + 3.3 * np.eye(4)[y], y
    counts = rng.poisson(np.exp(2 + signal[:, 0] / 2))
    return X, {"real": noisy[:, 0], "two targets": noisy, "counts": counts}[target]


@cache
def task(target, seed=0):
    """Clean rows, the same with planted rows after them, and test rows.

    The planted rows come from one side of the data, where they contradict their neighbours.
    """
    rng = np.random.default_rng(seed)
    (X, y), (X_bad, y_bad) = sample(target, N, rng), sample(target, N * 2, rng)
    if target in ("binary", "three"):
        rows = np.argsort(np.linalg.norm(X_bad - [4, -0.5, 0, 0], axis=1))[:PLANTED]
        y_bad = np.ones_like(y_bad)
    else:
        rows = np.flatnonzero(X_bad[:, 0] < -0.7)[:PLANTED]
        y_bad = y_bad + (30 if target == "counts" else 6)
    attacked = np.vstack([X, X_bad[rows]]), np.concatenate([y, y_bad[rows]])
    return (X, y), attacked, sample(target, 3000, rng)


def error(model, X, y):
    predicted = model.predict(X)
    return np.mean(predicted != y if is_classifier(model) else (predicted - y) ** 2)


def seeded(name):
    learner = FAMILIES[name][0]
    learner = learner() if callable(learner) else clone(learner)
    return learner.set_params(**{key: 0 for key in learner.get_params() if key == "random_state"})


def harden(learner, X, y):
    face = SeverClassifier if is_classifier(learner) else SeverRegressor
    return face(learner, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    "name", [name for name, row in FAMILIES.items() if row[2] == "exact" and name != "wrapped"]
)
def test_exact_gradients_are_derivatives(name, finite_differences):
    clean, _, (X, y) = task(FAMILIES[name][1])
    model, X, y = seeded(name).fit(*clean), X[:20], y[:20]
    gradients = describe(model, X, y).gradients
    np.testing.assert_allclose(
        gradients.matmat(np.eye(gradients.shape[1])), finite_differences(model, X, y), atol=1e-5
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_clean_data_comes_to_no_harm(name):
    learner, (_, target, kind) = seeded(name), FAMILIES[name]
    clean, _, test = task(target)
    model = harden(learner, *clean)
    assert model.gradient_kind_.startswith(kind)
    assert model.inlier_mask_.mean() >= 0.98
    assert error(model, *test) <= 1.1 * error(learner.fit(*clean), *test)


@pytest.mark.parametrize("name", FAMILIES)
def test_most_of_the_damage_is_undone(name):
    learner, errors = seeded(name), []
    for seed in range(5 if name in JUMPY else 1):
        clean, attacked, test = task(FAMILIES[name][1], seed)
        plain = [clone(learner).fit(*rows) for rows in (clean, attacked)]
        errors.append([error(model, *test) for model in (*plain, harden(learner, *attacked))])
    best, undefended, hardened = np.mean(errors, axis=0)
    assert undefended > 1.2 * best
    assert hardened - best <= (0.5 if name in JUMPY else 0.2) * (undefended - best)


# An SVR's slope is 0 or 1 however wrong the target, so the paper's score sees no more in a planted
# row than in any other outside the tube.
@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "svr"])
def test_a_clean_model_scores_planted_rows_highest(name):
    clean, attacked, _ = task(FAMILIES[name][1])
    scores = outlier_scores(seeded(name).fit(*clean), *attacked)
    # Each class is scored on its own.
    peers = clean[1] == 1 if FAMILIES[name][1] in ("binary", "three") else slice(None)
    assert np.median(scores[N:]) > np.quantile(scores[:N][peers], 0.9)
