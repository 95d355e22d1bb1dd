import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.svm import LinearSVC

from sever.attacks import kkt_attack, label_flip_attack, minmax_attack
from sever.attacks._feasible import FeasibleSet
from sever.datasets import make_gaussian_classification

both_attacks = pytest.mark.parametrize("attack", [kkt_attack, minmax_attack])
X, X_test, y, y_test = make_gaussian_classification(600, 60, n_test=2000, random_state=0)


def fit_svm(X, y):
    C = 1 / (0.01 * len(y))
    return LinearSVC(loss="hinge", C=C, tol=0.01, max_iter=20_000, random_state=0).fit(X, y)


@both_attacks
def test_hurts_more_than_flips_with_losses_inside_the_clean_range(attack):
    flips = label_flip_attack(X, y, 0.05, selection="confident")
    result = attack(X, y, 0.05, decoy_share=0.1, max_loss=0.25, random_state=0)
    model = fit_svm(result.X, result.y)
    assert model.score(X_test, y_test) < fit_svm(flips.X, flips.y).score(X_test, y_test) - 0.04
    margins = result.y * model.decision_function(result.X)
    assert np.median(margins[result.planted]) > np.quantile(margins[~result.planted], 0.1)


@both_attacks
def test_rows_are_feasible(attack):
    result = attack(X + 7, y, 0.05, quantile=0.8, slab=True, random_state=0)
    axis = X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0)
    for row, label in zip(result.X[600:] - 7, result.y[600:], strict=True):
        center = X[y == label].mean(axis=0)
        own, offset = X[y == label] - center, row - center
        assert np.linalg.norm(offset) <= np.quantile(np.linalg.norm(own, axis=1), 0.8) + 1e-6
        assert abs(offset @ axis) <= np.quantile(np.abs(own @ axis), 0.8) + 1e-6
        assert np.all((X.min(axis=0) - 1e-9 <= row) & (row <= X.max(axis=0) + 1e-9))


@both_attacks
def test_counts_stay_counts_and_only_the_chosen_classes_are_planted(attack):
    labels = np.arange(150) % 3
    counts = np.random.default_rng(0).poisson(0.3 + (labels[:, None] == np.arange(12) % 3))
    result = attack(sparse.csr_array(counts), labels, 0.2, classes=(1, 2), random_state=0)
    rows = result.X[150:].toarray()
    np.testing.assert_array_equal(rows, np.clip(rows.round(), 0, counts.max(axis=0)))
    assert set(result.y[150:]) <= {1, 2}


def test_projection_matches_a_general_solver():
    region = FeasibleSet(X[:, :5], y > 0, 0.9, slab=True)
    goal, cut = np.array([9.0, -3, 2, 0, 1]), (np.array([1.0, 0, 1, 0, 0]), 2.0)

    def slack(x):
        sphere = region.radius**2 - np.sum((x - region.center) ** 2)
        return [sphere, *(b - a @ x for a, b in [*region.slab, cut])]

    expected = minimize(
        lambda x: np.sum((x - goal) ** 2),
        region.center,
        method="SLSQP",
        bounds=list(zip(region.lower, region.upper, strict=True)),
        constraints={"type": "ineq", "fun": slack},
    )
    np.testing.assert_allclose(region.project(goal, [cut]), expected.x, atol=2e-3)
